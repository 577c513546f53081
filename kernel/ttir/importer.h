// What the files that import ops share. All of it throws BadInput.
//
// TTIR's integers have no sign, and it spells out each broadcast. Here a value keeps the type and the shape that it was
// made with, and is cast or broadcast only where an op needs that. So the program reads like the kernel's source.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>

#include "kernel/program/case.h"
#include "kernel/program/op.h"
#include "kernel/ttir/import.h"
#include "kernel/ttir/syntax.h"

namespace tridiff::ttir {

using Ids = std::vector<ValueId>;

struct Imported {
  enum class Kind : std::uint8_t {
    Plain,
    Shuffled,  // its elements are in no defined order, so only a reduction may take it
    Address,   // the pointer as an integer, plus `bytes`
    Poison,
  };

  ValueId id = 0;
  Kind kind = Kind::Plain;
  std::optional<ValueId> bytes = {};
};

template <typename Item>
const Item& item(const std::vector<Item>& items, std::size_t i) {
  require(i < items.size(), "it lacks an operand, a result or a region");
  return items[i];
}

DType with_sign(DType integer, bool is_signed);

class Importer {
 public:
  // With an `order`, the IR has been through passes. `launched` takes what import_launched() returns beside the
  // program.
  Importer(const Module& module, Case& c, std::optional<OpenOrder> order, LaunchedProgram* launched = nullptr)
      : module_(module), case_(c), order_(order), launched_(launched) {}

  bool is_of_launch() const { return launched_ != nullptr; }
  // It imports what the compiler has made of a case.
  bool is_of_case() const { return order_ && !is_of_launch(); }
  // Otherwise mbarriers are left out. Between CTAs they have other counts than the IR's.
  bool follows_mbarriers() const { return is_of_case() && case_.options.num_ctas == 1; }
  bool is_in_partition() const { return is_in_partition_; }
  void assume_order(std::string_view what) const { launched_->assumed_order = what; }

  const std::optional<OpenOrder>& order() const { return order_; }

  // `from_host` has the sizes and strides of the parameters that are passed as descriptors.
  void import_kernel(const std::vector<std::size_t>& passed, const std::map<std::size_t, Ids>& from_host);

  const Program& program() const { return case_.program; }
  Type type(ValueId id) const { return program().type(id); }
  DType dtype(ValueId id) const { return program().type(id).dtype; }
  bool is_literal(ValueId id, Bits bits) const { return program().values[id].constant == bits; }
  bool checks_overflow() const { return case_.options.debug && case_.options.sanitize_overflow; }
  std::size_t buffer_count() const { return case_.buffers.size(); }
  // The statement that made it, without its regions; null for a literal or a parameter.
  const Statement* maker(ValueId id) const;

  ValueId literal(DType type, Bits bits) { return case_.program.add_constant(type, bits); }
  Ids emit(Statement statement);
  Ids emit(Statement statement, const Types& results);
  ValueId emit(std::string_view op, Ids operands, Attrs attrs = {});
  // The same bits in another type.
  ValueId as(ValueId id, DType to);
  // The same number in another type, as far as it fits.
  ValueId converted(ValueId id, DType to);
  ValueId shaped(ValueId id, const Shape& shape);

  const Imported& imported(const Operation& op, std::size_t i) const;
  // With the bits of its TTIR type in any type, and perhaps a smaller shape.
  ValueId bits(const Operation& op, std::size_t i) const;
  // The same as a float of its TTIR type, or as an integer of either sign.
  ValueId operand(const Operation& op, std::size_t i);
  // The same in its full shape.
  ValueId whole(const Operation& op, std::size_t i);
  void bind(const Operation& op, std::size_t result, Imported value);
  void bind(const Operation& op, const Ids& results);

  // A tile of offsets to fresh elements of this program's own, in the buffer for that type.
  ValueId allocate(DType type, const Shape& shape);
  // The pointers for such offsets.
  ValueId own_memory(DType type, ValueId offsets);
  // Runs `fill` only if the scalar holds.
  void only_if(ValueId condition, const std::function<void()>& fill);
  // The operands of the descriptors that have been written to memory, by the name of their address.
  std::map<std::string_view, Ids> stored_descriptors;

  // The region as one of ours, whose parameters have these types.
  Region import_region(const Blocks& blocks, const Types& params);
  // Applies a region that takes scalars to each element of tiles of this shape.
  Ids for_each_element(const Blocks& blocks, const Ids& tiles, const Shape& shape);
  // If `import` throws BadInput, this takes back what it did and returns false. `error` then gets the reason.
  bool attempt(const std::function<void()>& import, std::string* error = nullptr);

 private:
  using Values = std::vector<Imported>;

  void pass_numbers(const Ids& numbers, const Block& entry, Values& arguments);
  using Scope = std::map<std::string, Imported, std::less<>>;

  ValueId plain_id(const Imported& value) const;
  int line_of(const Operation& op);
  Values run(const Blocks& blocks, const Block& block, const Values& arguments, Words* types = nullptr);
  Values leave(const Blocks& blocks, const Operation& terminator, Words* types);
  Ids settle(const Values& values, const Words& types, const Types& wanted = {});
  Region nested(const Types& params, const std::function<Ids(const Values&)>& fill);
  Values branch(ValueId condition, Words* types, const std::function<Values(std::size_t arm, Words*)>& take);
  void translate(const Operation& op);
  bool import_control(const Operation& op);
  void import_for(const Operation& op);
  void import_while(const Operation& op);
  void import_call(const Operation& op);
  void import_partitions(const Operation& op);
  void import_hints(const Operation& op);
  ValueId in_type(ValueId id, const Type& wanted);

  const Module& module_;
  Case& case_;
  std::optional<OpenOrder> order_;
  LaunchedProgram* launched_;
  Shape each_element_of_;                                         // during for_each_element()
  std::map<DType, std::pair<std::size_t, ValueId>> own_buffers_;  // and the parameters that point to them
  Scope scope_;
  std::vector<Statement>* body_ = nullptr;
  std::map<ValueId, Statement> makers_;
  int line_ = 0;
  int depth_ = 0;
  int steps_ = 0;
  bool is_in_partition_ = false;
};

// Each returns whether the op is one of its own.
bool import_arithmetic(Importer& importer, const Operation& op);
// The attributes of the descriptor_store that stands for the op.
Attrs descriptor_update(const Operation& op);
bool import_access(Importer& importer, const Operation& op);
bool import_tile_op(Importer& importer, const Operation& op);
bool import_gpu_op(Importer& importer, const Operation& op);
bool import_launch_op(Importer& importer, const Operation& op);
// For an op of a launch that all of those refuse. Returns whether it has no effect, and so could be imported.
bool import_without_meaning(Importer& importer, const Operation& op, std::string why);

// The scalar in a tile of one element.
ValueId only_element(Importer& importer, ValueId tile);
// A dot of these operands, with the attributes of `op`. The accumulator has the result's type.
ValueId import_dot(Importer& importer, const Operation& op, ValueId a, ValueId b, ValueId accumulator);
// `first` and the operands from `from` up to `to`, as int32.
Ids window_operands(Importer& importer, const Operation& op, ValueId first, std::size_t from, std::size_t to);

}  // namespace tridiff::ttir
