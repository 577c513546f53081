// A kernel as a typed SSA program, close to Triton's own IR.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "kernel/program/type.h"

namespace tridiff {

struct Op;
struct Statement;

// An index into Program::values.
using ValueId = std::uint32_t;

struct Value {
  Type type;
  std::optional<Bits> constant = {};  // a scalar literal, visible everywhere and made by no statement

  bool operator==(const Value&) const = default;
};

// A statement's compile-time settings. Reading one that is absent or of another kind throws BadInput.
struct Attrs {
  using Attr = std::variant<std::int64_t, Shape, std::string>;
  using Items = std::map<std::string, Attr, std::less<>>;

  Attrs() = default;
  Attrs(std::initializer_list<Items::value_type> list) : items(list) {}

  bool has(std::string_view name) const { return items.contains(name); }
  bool flag(std::string_view name) const { return has(name) && number(name) != 0; }
  std::int64_t number(std::string_view name) const;
  const Shape& list(std::string_view name) const;
  Shape list_or(std::string_view name, const Shape& absent) const { return has(name) ? list(name) : absent; }
  const std::string& text(std::string_view name) const;
  DType dtype(std::string_view name) const { return parse_dtype(text(name)); }

  Items items;
};

// A kernel's or a loop's body, or one arm of a branch. It sees the values made before it outside.
struct Region {
  std::vector<ValueId> params;
  std::vector<Statement> body;
  std::vector<ValueId> yields;
};

struct Statement {
  const Op* op = nullptr;
  std::vector<ValueId> operands = {};
  Attrs attrs = {};
  std::vector<ValueId> results = {};
  std::vector<Region> regions = {};
  int line = 0;  // of the case's own source, from 1; 0 for none
};

struct Program {
  std::vector<Value> values;
  Region kernel;

  const Type& type(ValueId id) const { return values[id].type; }
  std::vector<Type> types(const std::vector<ValueId>& ids) const;
  bool is_constant(ValueId id) const { return values[id].constant.has_value(); }
  ValueId add_value(Type type);
  ValueId add_constant(DType type, Bits bits);
};

// Calls `visit` on every statement in source order, a statement before those in its regions.
template <typename SomeRegion, typename Visit>
void walk(SomeRegion& region, const Visit& visit) {
  for (auto& statement : region.body) {
    visit(statement);
    for (auto& inner : statement.regions) walk(inner, visit);
  }
}

// Calls `visit` on every operand and yielded value.
template <typename SomeRegion, typename Visit>
void walk_uses(SomeRegion& region, const Visit& visit) {
  for (auto& statement : region.body) {
    for (auto& operand : statement.operands) visit(operand);
    for (auto& inner : statement.regions) walk_uses(inner, visit);
  }
  for (auto& yielded : region.yields) visit(yielded);
}

// Nested ones included.
int count_statements(const Program& program);

// By value: how often it is used.
std::vector<int> count_uses(const Program& program);

// By value: the op that it is a result of, or null.
std::vector<const Op*> find_makers(const Program& program);

}  // namespace tridiff
