#include "kernel/targets/pattern.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <span>

#include "kernel/model/memo.h"
#include "kernel/model/model.h"
#include "kernel/ops/layouts.h"
#include "kernel/program/gluon.h"
#include "kernel/program/host_descriptors.h"
#include "kernel/program/op.h"
#include "support/text.h"

namespace tridiff {
namespace {

// Kinds of element that an operand may hold, as bits of a mask.
constexpr std::array<std::string_view, 6> kValueKinds{"negative",  "zero",     "negative-zero",
                                                      "subnormal", "infinite", "nan"};

unsigned kinds_of(DType type, const Allowed& allowed) {
  if (allowed.is_unknown()) return 0;
  const Bits bits = example_of(type, allowed);
  if (!is_float(type)) return (to_int(type, bits) < 0 ? 1U : 0U) | (bits == 0 ? 2U : 0U);
  if (is_nan(type, bits)) return 32U;
  return (bits > sign_bit(type) ? 1U : 0U) | (bits == 0 ? 2U : 0U) | (bits == sign_bit(type) ? 4U : 0U) |
         (is_subnormal(type, bits) ? 8U : 0U) | (magnitude(type, bits) > max_finite(type) ? 16U : 0U);
}

std::vector<std::string_view> kind_names(unsigned kinds) {
  std::vector<std::string_view> names;
  for (std::size_t k = 0; k < kValueKinds.size(); ++k) {
    if (((kinds >> k) & 1U) != 0) names.push_back(kValueKinds[k]);
  }
  return names;
}

bool is_value_trait(std::string_view trait) {
  return std::ranges::find(kValueKinds, trait.substr(0, trait.find(':'))) != kValueKinds.end();
}

void add_type(Traits& traits, std::string_view key, DType type) {
  traits.insert(fmt::format("{}:{}", key, name_of(type)));
  traits.insert(fmt::format("{}:{}", key, class_name(type)));
}

// The generator asks this of every statement, so it does without split()'s list.
bool holds(std::string_view clause, const Traits& traits) {
  const bool negated = clause.starts_with('!');
  std::size_t start = 0;
  for (std::size_t end = 0; end <= clause.size(); ++end) {
    if (end < clause.size() && clause[end] != '!' && clause[end] != '|' && clause[end] != ' ') continue;
    if (end > start && traits.contains(clause.substr(start, end - start))) return !negated;
    start = end + 1;
  }
  return negated;
}

void add_argument_traits(const Case& c, const Statement& statement, Traits& traits) {
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    const Type& type = c.program.type(c.params()[i]);
    if (type.pointer || std::ranges::count(statement.operands, c.params()[i]) == 0) continue;
    for (const InputSet& input : c.inputs) {
      for (const std::string_view kind : kind_names(kinds_of(type.dtype, Allowed::exact(input.scalars[i]))))
        traits.insert(fmt::format("argument:{}", kind));
    }
  }
}

// Such a loop may start past its stop.
bool has_loop_off_zero(const Program& program, const Statement& statement) {
  if (statement.op->is_loop && program.values[statement.operands[0]].constant != Bits{0}) return true;
  return std::ranges::any_of(statement.regions, [&](const Region& region) {
    return std::ranges::any_of(region.body, [&](const Statement& inner) { return has_loop_off_zero(program, inner); });
  });
}

void collect(const Program& program, const Region& region, const std::vector<const Op*>& makers, bool in_loop,
             std::vector<Traits>& traits) {
  for (const Statement& statement : region.body) {
    traits.push_back(static_traits(program, statement, makers, in_loop));
    for (const Region& inner : statement.regions)
      collect(program, inner, makers, in_loop || statement.op->is_loop, traits);
  }
}

// The op's name, and its family's.
void add_op(Traits& traits, std::string_view key, const Op& op) {
  traits.insert(fmt::format("{}:{}", key, op.name));
  if (op.family != Family::None) traits.insert(fmt::format("{}:{}", key, name_of(op.family)));
}

// Which values each value is computed from, through branches, calls and the trips of loops, but not through memory.
class DataFlow {
 public:
  explicit DataFlow(const Program& program) : inputs_(program.values.size()) {
    walk(program.kernel, [&](const Statement& statement) {
      for (std::size_t i = 0; i < statement.results.size(); ++i) {
        std::vector<ValueId>& inputs = inputs_[statement.results[i]];
        if (statement.regions.empty()) inputs = statement.operands;
        for (const Region& region : statement.regions) {
          if (i < region.yields.size()) inputs.push_back(region.yields[i]);
        }
        if (!statement.op->is_loop) continue;
        inputs.push_back(statement.operands[kLoopBounds + i]);
        inputs_[statement.regions[0].params[i + 1]] = inputs;
      }
    });
  }

  // The value itself is among them.
  std::vector<ValueId> sources(ValueId id) const {
    std::vector<ValueId> found{id};
    std::vector<bool> seen(inputs_.size());
    seen[id] = true;
    for (std::size_t i = 0; i < found.size(); ++i) {
      for (const ValueId input : inputs_[found[i]]) {
        if (!seen[input]) found.push_back(input);
        seen[input] = true;
      }
    }
    return found;
  }

 private:
  std::vector<std::vector<ValueId>> inputs_;
};

using Numbers = std::map<const Statement*, std::size_t>;

// "after0:", "after1:", "after2:" and "feeds:". Plumbing is most of a kernel, and gets none.
void add_flow_traits(const Program& program, const DataFlow& flow, const Numbers& numbers,
                     std::vector<Traits>& traits) {
  std::vector<const Statement*> makers(program.values.size());
  for (const auto& [statement, number] : numbers) {
    for (const ValueId id : statement->results) makers[id] = statement;
  }
  std::set<std::pair<const Statement*, const Op*>> feeds;
  for (const auto& [statement, number] : numbers) {
    for (std::size_t i = 0; i < statement->operands.size(); ++i) {
      std::set<const Op*> earlier;
      for (const ValueId id : flow.sources(statement->operands[i])) {
        if (makers[id] == nullptr) continue;
        earlier.insert(makers[id]->op);
        if (!makers[id]->op->is_plumbing) feeds.emplace(makers[id], statement->op);
      }
      if (i > 2 || statement->op->is_plumbing) continue;
      for (const Op* op : earlier) add_op(traits[number], fmt::format("after{}", i), *op);
    }
  }
  for (const auto& [statement, op] : feeds) add_op(traits[numbers.at(statement)], "feeds", *op);
}

// What a statement with regions and the statements in them say about each other.
void add_nesting_traits(const Program& program, const DataFlow& flow, const Numbers& numbers, const Statement& outer,
                        std::vector<Traits>& traits) {
  Traits& own = traits[numbers.at(&outer)];
  for (const Region& region : outer.regions) {
    walk(region, [&](const Statement& inner) {
      Traits& others = traits[numbers.at(&inner)];
      add_op(own, "holds", *inner.op);
      add_op(others, "within", *outer.op);
      for (const auto& [name, value] : outer.attrs.items) others.insert("within:" + name);
      const auto is_carried = [&](ValueId id) {
        return std::ranges::count(std::span(region.params).subspan(1), id) != 0;
      };
      if (outer.op->is_loop && std::ranges::any_of(inner.operands, is_carried)) others.insert("operand:carried");
      if (others.contains("bounds:inverted")) own.insert("bounds:inverted");
      if (!outer.op->is_loop || !inner.op->is_loop) return;
      for (const ValueId first : std::span(inner.operands).subspan(kLoopBounds)) {
        if (program.type(first).shape.empty() && std::ranges::count(flow.sources(first), region.params[0]) != 0)
          own.insert("carries:counter-inward");
      }
    });
  }
}

// What a loop carries unchanged is the same value after it, since the printed loop never assigns it.
void add_alias_traits(const Program& program, const Numbers& numbers, std::vector<Traits>& traits) {
  std::map<ValueId, ValueId> first_name;
  const auto named = [&](ValueId id) { return first_name.contains(id) ? first_name.at(id) : id; };
  walk(program.kernel, [&](const Statement& statement) {
    if (!statement.op->is_loop) return;
    const Region& body = statement.regions.front();
    std::set<ValueId> starts;
    for (std::size_t i = 0; i < statement.results.size(); ++i) {
      const ValueId start = named(statement.operands[kLoopBounds + i]);
      if (!starts.insert(start).second) traits[numbers.at(&statement)].insert("operands:repeated");
      if (body.yields[i] == body.params[1 + i]) first_name[statement.results[i]] = start;
    }
  });
}

// Whether the row at which a descriptor is accessed is also the column of that access, or of a store, or
// `with_loads` of any other access.
bool reuses_row_offset(const Program& program, const Numbers& numbers, bool with_loads) {
  std::vector<const Statement*> accesses;
  for (const auto& [statement, number] : numbers) {
    if (is_op<"descriptor_load", "descriptor_store">(statement->op) &&
        program.type(statement->operands[0]).shape.size() > 1)
      accesses.push_back(statement);
  }
  return std::ranges::any_of(accesses, [&](const Statement* access) {
    const ValueId row = access->operands[access->operands.size() - 2];
    const std::optional<Bits>& literal = program.values[row].constant;
    return std::ranges::any_of(accesses, [&](const Statement* other) {
      const ValueId column = other->operands.back();
      return (with_loads || other == access || other->op->has_effect) &&
             (row == column || (literal && literal == program.values[column].constant));
    });
  });
}

// "kernel:" and "option:", which every statement has alike.
Traits kernel_traits(const Program& program, const Options& options, const Numbers& numbers,
                     const std::vector<Traits>& traits) {
  const auto stores_plainly = [&](const Statement& statement) {
    return Pattern{{"op:store", "operands:2"}}.matches(traits[numbers.at(&statement)]);
  };
  const auto is_bf16 = [](const Value& each) { return each.type.dtype == DType::BF16; };
  Traits all;
  add_option_traits(options, all);
  if (std::ranges::any_of(program.kernel.body, stores_plainly)) all.insert("kernel:stores");
  if (!host_descriptors(program).empty()) all.insert("kernel:host-descriptor");
  if (is_gluon(program)) all.insert("kernel:gluon");
  walk(program.kernel, [&](const Statement& statement) {
    if (repeats_in_registers(program, statement)) all.insert("kernel:repeats-in-registers");
  });
  if (std::ranges::any_of(program.values, is_bf16)) all.insert("kernel:bf16");
  if (reuses_row_offset(program, numbers, false)) all.insert("kernel:equal-offsets");
  if (reuses_row_offset(program, numbers, true)) all.insert("kernel:any-equal-offsets");
  return all;
}

void add_operand_traits(const Program& program, const Statement& statement, Traits& traits) {
  if (statement.op->is_plumbing) return;
  for (const ValueId id : statement.operands) {
    const Type& type = program.type(id);
    add_type(traits, "operand", type.dtype);
    if (type.pointer) traits.insert(type.window == Window::Block ? "operand:block" : "operand:pointer");
    if (!type.shape.empty()) traits.insert("operand:tile");
  }
}

// "bounds:" of a loop and "edge:" of a descriptor's load or store that has just run.
void add_extent_traits(const Frame& frame, const Statement& statement, Traits& traits) {
  const auto number = [&](ValueId id) { return to_int(frame.type(id).dtype, frame.get(id)->bits()[0]); };
  const std::vector<ValueId>& operands = statement.operands;
  if (statement.op->is_loop) {
    const Int distance = number(operands[1]) - number(operands[0]);
    if (distance != 0 && (distance < 0) != (number(operands[2]) < 0)) traits.insert("bounds:inverted");
    return;
  }
  if (operands.empty() || frame.type(operands[0]).window != Window::Descriptor) return;
  const Type& window = frame.type(operands[0]);
  const std::size_t rank = window.shape.size();
  if (operands.size() <= rank) return;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    // The model holds a descriptor as its base and then its sizes. The offsets are the last operands.
    const auto size = static_cast<std::int64_t>(frame.get(operands[0])->bits()[1 + axis]);
    const Int offset = number(operands[operands.size() - rank + axis]);
    if (offset < 0 || offset + window.shape[axis] > size) traits.insert("edge:crossed");
    if (axis + 1 == rank && offset + window.shape[axis] > size && size * size_of(window.dtype) % 16 != 0)
      traits.insert("edge:ragged");
  }
}

}  // namespace

std::string_view class_name(DType type) {
  if (is_float(type)) return kFp8.has(type) ? "fp8" : "float";
  if (type == DType::I1) return "bool";
  return is_signed(type) ? "signed" : "unsigned";
}

bool Pattern::matches(const Traits& traits) const {
  return std::ranges::all_of(clauses, [&](const std::string& clause) { return holds(clause, traits); });
}

bool Pattern::may_match(const Traits& static_traits) const {
  return std::ranges::all_of(clauses, [&](const std::string& clause) {
    return holds(clause, static_traits) ||
           (!clause.starts_with('!') && std::ranges::any_of(split(clause, "| "), is_value_trait));
  });
}

void Pattern::check() const {
  constexpr std::array<std::string_view, 25> kKeys{
      "start",    "shared", "argument", "elements", "option", "result",  "op",    "family", "type",
      "to",       "from0",  "from1",    "from2",    "from3",  "attr",    "in",    "shape",  "literal",
      "operands", "within", "operand",  "bounds",   "edge",   "carries", "kernel"};
  constexpr std::array<std::string_view, 6> kKeysOfOps{"beside", "after0", "after1", "after2", "feeds", "holds"};
  require(!clauses.empty(), "a pattern needs a clause");
  for (const std::string& clause : clauses) {
    require(!split(clause, "!| ").empty(), "a pattern has an empty clause");
    for (const std::string_view trait : split(clause, "!| ")) {
      const std::size_t colon = trait.find(':');
      const std::string_view key = trait.substr(0, colon);
      const bool names_op = std::ranges::count(kKeysOfOps, key) != 0;
      if (colon == std::string_view::npos ||
          (!names_op && !is_value_trait(trait) && std::ranges::count(kKeys, key) == 0))
        throw BadInput("unknown trait '{}'", trait);
      const std::string_view name = trait.substr(colon + 1);
      const bool is_family =
          !name.empty() && std::ranges::any_of(all_ops(), [&](const Op* op) { return name_of(op->family) == name; });
      if (key == "op" || (names_op && !is_family)) find_op(name);
    }
  }
}

Traits static_traits(const Program& program, const Statement& statement, const std::vector<const Op*>& makers,
                     bool in_loop) {
  Traits traits{fmt::format("op:{}", statement.op->name), fmt::format("operands:{}", statement.operands.size())};
  if (statement.op->family != Family::None) traits.insert(fmt::format("family:{}", name_of(statement.op->family)));
  if (in_loop) traits.insert("in:loop");
  if (has_loop_off_zero(program, statement)) traits.insert("start:nonzero");
  for (const auto& [name, value] : statement.attrs.items) traits.insert("attr:" + name);
  if (!statement.results.empty()) add_type(traits, "to", program.type(statement.results[0]).dtype);
  for (std::size_t i = 0; i < statement.operands.size(); ++i) {
    const Value& operand = program.values[statement.operands[i]];
    const Op* maker = makers[statement.operands[i]];
    if (maker != nullptr) traits.insert(fmt::format("from{}:{}", i, maker->name));
    const Shape& shape = operand.type.shape;
    const bool repeats =
        (maker != nullptr && maker->name == "broadcast") || shape != program.type(statement.operands[0]).shape;
    if (repeats && !shape.empty()) traits.insert("shape:broadcasts");
    if (!operand.constant) continue;
    traits.insert(fmt::format("from{}:literal", i));
    add_type(traits, "literal", operand.type.dtype);
    if ((*operand.constant & sign_bit(operand.type.dtype)) != 0) traits.insert("literal:top-bit");
    const unsigned kinds = kinds_of(operand.type.dtype, Allowed::exact(*operand.constant));
    for (const std::string_view kind : kind_names(kinds)) traits.insert(fmt::format("literal:{}", kind));
  }
  if (std::set(statement.operands.begin(), statement.operands.end()).size() < statement.operands.size())
    traits.insert("operands:repeated");
  if (statement.operands.empty()) return traits;
  const Type& first = program.type(statement.operands[0]);
  add_type(traits, "type", first.dtype);
  traits.insert(fmt::format("shape:rank{}", first.shape.size()));
  traits.insert(fmt::format("elements:{}", count_of(first.shape)));
  if (std::ranges::count(first.shape, 1) != 0) traits.insert("shape:unit-axis");
  if (repeats_in_registers(program, statement)) traits.insert("shape:repeats-in-registers");
  return traits;
}

void add_option_traits(const Options& options, Traits& traits) {
  if (options.debug) traits.insert("option:debug");
  if (options.num_ctas != 1) traits.insert("option:num_ctas");
  if (options.maxnreg != 0) traits.insert("option:maxnreg");
  if (!options.tuning.empty()) traits.insert("option:tuning");
}

void add_value_traits(const Frame& frame, const Statement& statement, Traits& traits) {
  for (std::size_t i = 0; i < statement.operands.size(); ++i) {
    const Type& type = frame.type(statement.operands[i]);
    if (type.pointer) continue;
    const TileRef tile = frame.get(statement.operands[i]);
    unsigned kinds = 0;
    for (std::size_t e = 0; e < tile->size(); ++e) kinds |= kinds_of(type.dtype, tile->allowed(e));
    for (const std::string_view kind : kind_names(kinds)) traits.insert(fmt::format("{}:{}", kind, i));
  }
}

std::vector<Traits> traits_of(const Program& program, const Options& options,
                              const std::function<void(const Observer&)>& run) {
  std::vector<Traits> traits;
  collect(program, program.kernel, find_makers(program), false, traits);
  Numbers numbers;
  walk(program.kernel, [&](const Statement& statement) { numbers.emplace(&statement, numbers.size()); });
  const std::vector<int> uses = count_uses(program);
  std::map<const Op*, int> ops;
  for (const auto& [statement, number] : numbers) ++ops[statement->op];
  const Traits of_kernel = kernel_traits(program, options, numbers, traits);
  for (const auto& [statement, number] : numbers) {
    for (const auto& [op, count] : ops) {
      if (count > 1 || op != statement->op) add_op(traits[number], "beside", *op);
    }
    traits[number].insert(of_kernel.begin(), of_kernel.end());
    add_operand_traits(program, *statement, traits[number]);
    if (statement->results.size() == 1 && uses[statement->results[0]] == 0) traits[number].insert("result:unused");
    for (std::size_t i = 0; i < statement->operands.size(); ++i) {
      if (uses[statement->operands[i]] > 1) traits[number].insert(fmt::format("shared:{}", i));
    }
  }
  run([&](const Frame& frame, const Statement& statement) {
    add_value_traits(frame, statement, traits[numbers.at(&statement)]);
    add_extent_traits(frame, statement, traits[numbers.at(&statement)]);
  });
  add_alias_traits(program, numbers, traits);
  const DataFlow flow(program);
  add_flow_traits(program, flow, numbers, traits);
  for (const auto& [statement, number] : numbers) add_nesting_traits(program, flow, numbers, *statement, traits);
  return traits;
}

std::vector<Traits> traits_of(const Case& c) {
  std::vector<Traits> traits = traits_of(c.program, c.options, [&](const Observer& observer) {
    Memo memo;
    for (std::size_t set = 0; set < c.inputs.size(); ++set) expect(c, set, &memo, observer);
  });
  auto own = traits.begin();
  walk(c.program.kernel, [&](const Statement& statement) { add_argument_traits(c, statement, *own++); });
  return traits;
}

}  // namespace tridiff
