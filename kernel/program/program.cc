#include "kernel/program/program.h"

#include "support/error.h"

namespace tridiff {
namespace {

template <typename Wanted>
const Wanted& get(const Attrs& attrs, std::string_view name, std::string_view kind) {
  const auto found = attrs.items.find(name);
  const Wanted* value = found == attrs.items.end() ? nullptr : std::get_if<Wanted>(&found->second);
  if (value == nullptr) throw BadInput("needs \"{}\", {}", name, kind);
  return *value;
}

}  // namespace

std::int64_t Attrs::number(std::string_view name) const { return get<std::int64_t>(*this, name, "an integer"); }
const Shape& Attrs::list(std::string_view name) const { return get<Shape>(*this, name, "a list of integers"); }
const std::string& Attrs::text(std::string_view name) const { return get<std::string>(*this, name, "a string"); }

std::vector<Type> Program::types(const std::vector<ValueId>& ids) const {
  std::vector<Type> result;
  result.reserve(ids.size());
  for (const ValueId id : ids) result.push_back(type(id));
  return result;
}

ValueId Program::add_value(Type type) {
  values.push_back({std::move(type)});
  return static_cast<ValueId>(values.size() - 1);
}

ValueId Program::add_constant(DType type, Bits bits) {
  const ValueId id = add_value({type});
  values[id].constant = bits;
  return id;
}

int count_statements(const Program& program) {
  int count = 0;
  walk(program.kernel, [&](const Statement&) { ++count; });
  return count;
}

std::vector<int> count_uses(const Program& program) {
  std::vector<int> uses(program.values.size());
  walk_uses(program.kernel, [&](ValueId id) { ++uses[id]; });
  return uses;
}

std::vector<const Op*> find_makers(const Program& program) {
  std::vector<const Op*> makers(program.values.size());
  walk(program.kernel, [&](const Statement& statement) {
    for (const ValueId id : statement.results) makers[id] = statement.op;
  });
  return makers;
}

}  // namespace tridiff
