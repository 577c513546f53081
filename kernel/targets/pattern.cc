#include "kernel/targets/pattern.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>

#include "kernel/model/memo.h"
#include "kernel/model/model.h"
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
  constexpr std::array<std::string_view, 19> kKeys{
      "beside", "start", "shared", "argument", "elements", "option", "result", "op",      "family",  "type",
      "to",     "from0", "from1",  "from2",    "attr",     "in",     "shape",  "literal", "operands"};
  require(!clauses.empty(), "a pattern needs a clause");
  for (const std::string& clause : clauses) {
    require(!split(clause, "!| ").empty(), "a pattern has an empty clause");
    for (const std::string_view trait : split(clause, "!| ")) {
      const std::size_t colon = trait.find(':');
      const std::string_view key = trait.substr(0, colon);
      if (colon == std::string_view::npos || (!is_value_trait(trait) && std::ranges::find(kKeys, key) == kKeys.end())) {
        throw BadInput("unknown trait '{}'", trait);
      }
      if (key == "op" || key == "beside") find_op(trait.substr(colon + 1));
    }
  }
}

Traits static_traits(const Program& program, const Statement& statement, const std::vector<const Op*>& makers,
                     bool in_loop) {
  Traits traits{fmt::format("op:{}", statement.op->name), fmt::format("operands:{}", statement.operands.size())};
  if (!statement.op->family.empty()) traits.insert(fmt::format("family:{}", statement.op->family));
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
  return traits;
}

void add_option_traits(const Options& options, Traits& traits) {
  if (options.debug) traits.insert("option:debug");
  if (options.num_ctas != 1) traits.insert("option:num_ctas");
  if (options.maxnreg != 0) traits.insert("option:maxnreg");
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

std::vector<Traits> traits_of(const Case& c) {
  std::vector<Traits> traits;
  collect(c.program, c.program.kernel, find_makers(c.program), false, traits);
  std::map<const Statement*, std::size_t> numbers;
  walk(c.program.kernel, [&](const Statement& statement) { numbers.emplace(&statement, numbers.size()); });
  const std::vector<int> uses = count_uses(c.program);
  std::map<std::string_view, int> ops;
  for (const auto& [statement, number] : numbers) ++ops[statement->op->name];
  for (const auto& [statement, number] : numbers) {
    for (const auto& [name, count] : ops) {
      if (count > 1 || name != statement->op->name) traits[number].insert(fmt::format("beside:{}", name));
    }
    if (statement->results.size() == 1 && uses[statement->results[0]] == 0) traits[number].insert("result:unused");
    for (std::size_t i = 0; i < statement->operands.size(); ++i) {
      if (uses[statement->operands[i]] > 1) traits[number].insert(fmt::format("shared:{}", i));
    }
    add_option_traits(c.options, traits[number]);
    add_argument_traits(c, *statement, traits[number]);
  }
  Memo memo;
  for (std::size_t set = 0; set < c.inputs.size(); ++set) {
    expect(c, set, &memo, [&](const Frame& frame, const Statement& statement) {
      add_value_traits(frame, statement, traits[numbers.at(&statement)]);
    });
  }
  return traits;
}

}  // namespace tridiff
