#include "kernel/program/own_source.h"

#include <algorithm>
#include <iterator>

#include "kernel/program/op.h"
#include "support/text.h"

namespace tridiff {
namespace {

void spell(const Program& program, const Region& region, std::string& text) {
  const auto values = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) {
      const Value& value = program.values[id];
      fmt::format_to(std::back_inserter(text), "{} {} {},", id, type_text(value.type), value.constant.value_or(0));
    }
    text += ';';
  };
  values(region.params);
  for (const Statement& statement : region.body) {
    text += statement.op->name;
    values(statement.operands);
    values(statement.results);
    for (const auto& [name, value] : statement.attrs.items)
      text += name + std::visit([](const auto& each) { return fmt::format("={} ", each); }, value);
    for (const Region& inner : statement.regions) spell(program, inner, text);
  }
  values(region.yields);
}

// Triton's front end also looks at the checks that are asked for, and at what the JIT knows about integers.
std::string meaning_of(const Case& c) {
  std::string text = fmt::format("{} {} ", c.options.debug, c.options.sanitize_overflow);
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    const Type& type = c.program.type(c.params()[i]);
    if (!type.is(kIntegers)) continue;
    const IntegerClass passed = class_of(to_int(type.dtype, c.inputs.front().scalars[i]));
    text += fmt::format("{} {} ", passed.is_one, name_of(passed.passed_as));
  }
  spell(c.program, c.program.kernel, text);
  return stable_hash(text);
}

}  // namespace

void attach(Case& c, OwnSource source) {
  source.meaning = meaning_of(c);
  c.source = std::make_shared<const OwnSource>(std::move(source));
}

const OwnSource* own_source(const Case& c) {
  return c.source && c.source->meaning == meaning_of(c) ? c.source.get() : nullptr;
}

void trust_source(Case& c) {
  if (own_source(c) == nullptr) return;
  OwnSource source = *c.source;
  source.trusted = true;
  attach(c, std::move(source));
}

void trust_as_before(Case& c, const Case& before) {
  if (own_source(c) != nullptr && before.source && before.source->text == c.source->text) attach(c, *before.source);
}

bool runs_own_source(const Case& c) { return c.source && c.source->trusted && own_source(c) != nullptr; }

bool is_unjudged(const Case& c) { return c.source && !c.source->unjudged.empty() && own_source(c) != nullptr; }

Case without_source(Case c) {
  c.source.reset();
  return c;
}

std::string describe_line(const OwnSource& source, int line) {
  const OwnSource::Location* from = nullptr;
  for (const OwnSource::Location& place : source.locations) {
    if (place.line <= line && (from == nullptr || place.line > from->line)) from = &place;
  }
  if (from == nullptr || from->file.empty()) return {};
  std::string_view rest = source.text;
  for (int skipped = 1; skipped < line && !rest.empty(); ++skipped)
    rest.remove_prefix(std::min(rest.find('\n'), rest.size() - 1) + 1);
  return fmt::format("{}:{} ({:.120})", from->file, std::int64_t{from->file_line} + line - from->line,
                     trim(rest.substr(0, rest.find('\n'))));
}

std::string shown_name(const Case& c, std::size_t buffer) {
  const OwnSource* const source = own_source(c);
  for (std::size_t i = 0; source != nullptr && i < c.params().size(); ++i) {
    if (c.program.type(c.params()[i]).pointer && c.bindings[i].buffer == buffer) return source->params[i];
  }
  return buffer_name(c, buffer);
}

}  // namespace tridiff
