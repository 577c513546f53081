// A case as Triton source, written the way a person would.
#pragma once

#include <cstdint>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/printing/layouts.h"
#include "kernel/program/case.h"

namespace tridiff {

// A Python module that defines `kernel`. It holds no code taken from the case file, unless the case's own
// source is trusted. Throws BadInput for a case that has only its own, untrusted.
std::string kernel_source(const Case& c);

// The same, followed by a comment that shows how its first input set is launched.
std::string annotated_source(const Case& c);

// The same in two parts.
std::string kernel_imports(const Case& c);
std::string kernel_functions(const Case& c);

// "kernel[(2,)](in0, out0, 7, num_warps=4)", with only the options that differ from Triton's defaults. An argument
// that is the base of a descriptor from the host gets that descriptor of the first input set around it.
std::string launch_source(const Case& c, const std::vector<std::string>& arguments);

// A number as a Python expression.
std::string python_literal(DType type, Bits bits);

// "(4, 8)", "(4,)" or "()".
std::string python_tuple(const Shape& shape);

// `, name="text"` if the statement has this attribute, whose text its type rule has checked.
std::string text_keyword(const Statement& statement, std::string_view name);
// `, name=True` if the statement has this flag, or `, name=3` if it has this number.
std::string flag_keyword(const Statement& statement, std::string_view name);
std::string number_keyword(const Statement& statement, std::string_view name);

// `.to(tl.int8)` for a type of fewer than 32 bits, which Triton widens in some of its functions.
std::string narrowing(DType type);

// How Triton types a Python number in some position.
enum class Literals : std::uint8_t {
  None,     // it needs a tensor
  Natural,  // as an int32, an fp32 or an int1, whatever stands beside it
  Weak,     // like the tensor beside it
};

// Ops print themselves through this.
class Printer {
 public:
  explicit Printer(const Case& c);

  const Program& program() const { return case_.program; }
  const Type& type(ValueId id) const { return program().type(id); }

  bool is_gluon() const { return layouts_.has_value(); }
  // Only for a kernel in Gluon.
  KernelLayouts& layouts() { return layouts_.value(); }
  // As argument(), and converted if the value is a tile of another layout.
  std::string in_layout(ValueId id, const Layout& layout);
  // A call of the function that makes the statement's result, to which Gluon needs a layout added.
  std::string new_tile(std::string_view function, std::string_view arguments, const Statement& statement);

  // An expression for the value, which is a tensor of exactly its type unless `literals` lets a
  // plain number stand for it. It is in brackets where needed to be an operand.
  std::string operand(ValueId id, Literals literals = Literals::None) const;
  // The same, for a place where it stands alone.
  std::string argument(ValueId id, Literals literals = Literals::None) const;
  // The same for several, separated by commas.
  std::string arguments(std::span<const ValueId> ids, Literals literals = Literals::None) const;
  // The same, for a place where Triton converts to the value's type by itself.
  std::string converted_argument(ValueId id) const;
  // Fills {0}, {1}, ... with operands of one type, of which at least one stays a tensor.
  std::string fill(std::string_view spelling, const std::vector<ValueId>& operands, Literals literals) const;

  // Gives the statement's results this expression: folded into the only use of one, or assigned. With
  // the attribute "implicit", that use takes the operand in its place if Triton then does the same.
  void define(const Statement& statement, std::string expression);
  // Gives the value a variable, a new one if `name` is empty, and returns that.
  std::string name(ValueId id, std::string name = {});
  // Names a loop's induction value, which Triton's interpreter keeps as a Python number.
  std::string name_counter(ValueId id);
  // Makes the value a constexpr parameter of the kernel, with this default.
  void name_constexpr(ValueId id, std::int64_t value);
  std::string fresh_name(std::string_view stem);
  void line(std::string_view text);
  // Prints `header` and the region under it. What the region yields is assigned to `targets`.
  void block(std::string_view header, const Region& region, const std::vector<std::string>& targets,
             std::string_view last_line = {});
  // Makes a function of the region, and returns a call that passes the values which it uses.
  std::string call(const Region& region, bool noinline);
  // Adds a jitted function, given from its `def` on, before the kernel.
  void helper(const std::string& function) { helpers_.insert(decorator() + "\n" + function); }
  // Adds a line such as "from triton.language.extra import libdevice".
  void import(std::string line) { imports_.insert(std::move(line)); }

  // The functions, and once that has been called, the imports that they need.
  std::string finish();
  std::string imports() const;

 private:
  struct Text {
    std::string code;
    bool is_number = false;                // a Python number or a constexpr at run time, not a tensor
    std::optional<ValueId> implicit = {};  // it only casts this value, or gives it a leading axis
  };

  std::string decorator() const { return is_gluon() ? "@gluon.jit" : "@triton.jit"; }
  void print(const Statement& statement);
  void print(const Region& region);
  void print_function(const Region& region, bool must_return);
  bool is_promoted(ValueId id, ValueId beside, std::string_view spelling) const;
  bool takes_literal(ValueId id, Literals literals) const;

  const Case& case_;
  std::optional<KernelLayouts> layouts_;
  std::vector<Text> texts_;
  std::vector<int> uses_;
  std::vector<bool> used_in_region_;  // inside a region deeper than the one that makes it
  std::set<std::string> helpers_;
  std::set<std::string> imports_;
  std::vector<std::string> constexprs_;
  std::map<std::string, int, std::less<>> counts_;
  std::string body_;
  int depth_ = 1;
};

}  // namespace tridiff
