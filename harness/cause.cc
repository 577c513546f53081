#include "harness/cause.h"

#include <algorithm>

#include "harness/reduce/reducer.h"
#include "kernel/edit_values.h"
#include "kernel/op.h"
#include "kernel/text.h"

namespace tridiff {
namespace {

// What the reduced kernel is about.
struct Subject {
  std::string text;
  std::optional<Pattern> pattern = {};
  bool distinct = false;
  Traits traits = {};
};

std::optional<Subject> float_literal(const Program& program, const Statement& statement, const Traits& traits) {
  for (const ValueId id : statement.operands) {
    const DType dtype = program.type(id).dtype;
    if (!program.is_constant(id) || !is_float(dtype)) continue;
    if (traits.contains("literal:negative-zero"))
      return Subject{"the literal -0.0", {{{"literal:negative-zero"}}}, true};
    return Subject{fmt::format("a {} literal", name_of(dtype)), {{{fmt::format("literal:{}", name_of(dtype))}}}, true};
  }
  return {};
}

// Reduction has cut off all after the first wrong value, so the last of the most distinct
// statements is the one. A loop or a branch counts only if there is nothing else.
Subject subject_of(const Case& c) {
  const std::vector<const Statement*> statements = list_statements(c.program);
  const std::vector<Traits> traits = traits_of(c);
  const auto weight = [&](std::size_t n) {
    const Statement& statement = *statements[n];
    if (!statement.regions.empty()) return 4;
    const int distinct = distinctness(c.program, statement);
    if (distinct == 2) return statement.op->name == "where" ? 6 : 7;
    if (float_literal(c.program, statement, traits[n]) && statement.op->name != "load") return 5;
    if (traits[n].contains("op:load") && traits[n].contains("operands:3")) return 3;
    return distinct == 1 ? 2 : traits[n].contains("op:load") ? 1 : 0;
  };
  if (statements.empty()) return {"an empty kernel"};
  std::size_t best = 0;
  for (std::size_t n = 0; n < statements.size(); ++n) best = weight(n) >= weight(best) ? n : best;
  const Statement& statement = *statements[best];
  if (weight(best) == 5) return *float_literal(c.program, statement, traits[best]);
  const std::string_view op = statement.op->name;
  if (statement.operands.empty() || !statement.regions.empty()) return {std::string(op)};

  const std::string_view type = name_of(c.program.type(statement.operands[0]).dtype);
  Subject subject{fmt::format("{} on {}", op, type),
                  {{{fmt::format("op:{}", op), fmt::format("type:{}", type)}}},
                  weight(best) > 5,
                  traits[best]};
  std::vector<std::string>& clauses = subject.pattern->clauses;
  if (statement.attrs.has("to")) {
    subject.text = fmt::format("{} from {} to {}", op, type, statement.attrs.text("to"));
    clauses.push_back("to:" + statement.attrs.text("to"));
    clauses.emplace_back(statement.attrs.has("rounding") ? "attr:rounding" : "!attr:rounding");
    if (statement.attrs.has("rounding")) subject.text += " toward zero";
  }
  if (weight(best) == 3) subject.text = fmt::format("a masked load of {}", type);
  // An everyday op is suspect only with operands like these.
  for (const std::string& trait : traits[best]) {
    if (!subject.distinct && (trait.starts_with("from") || trait.starts_with("operands:"))) clauses.push_back(trait);
  }
  return subject;
}

// A limitation is one cause, whichever op meets it.
Cause interpreter_bf16() {
  return {.id = {},
          .title = "bf16 is computed on as if its bits were the number",
          .patterns = {{{"type:bf16", "family:arithmetic|family:compare|family:reduction|family:scan|family:atomic"}},
                       {{"op:cast", "to:bf16", "type:signed|type:unsigned|type:bool|type:fp64"}}},
          .limitation = "Triton's debugging guide says that the interpreter does not support operations on bfloat16."};
}

std::string symptom_of(const Failure& failure) {
  if (!failure.signature.empty()) return failure.signature;
  if (failure.kind == FailureKind::StrayWrite) return "stray write";
  return failure.kind == FailureKind::AtomicOrder ? "no serial order" : "wrong result";
}

// The numbers of the statements that the cause matches.
std::vector<std::size_t> matched(const Cause& cause, const std::vector<Traits>& traits) {
  std::vector<std::size_t> numbers;
  for (std::size_t n = 0; n < traits.size() && cause.signature.empty(); ++n) {
    if (cause.matches(traits[n])) numbers.push_back(n);
  }
  return numbers;
}

struct Retrial {
  Case c;
  Trial trial;
};

std::optional<Retrial> try_without(Backend& backend, const Case& c, const std::vector<std::size_t>& numbers) {
  try {
    Case changed = without_statements(c, numbers);
    Trial trial = try_case(backend, {changed, {0}}, expect_all(changed));
    return Retrial{std::move(changed), std::move(trial)};
  } catch (const BadInput&) {
    return {};
  }
}

}  // namespace

bool speaks_for_itself(const Failure& failure) {
  return failure.is_in_compiler() && !failure.signature.starts_with("the process ended") &&
         failure.signature != "hang while compiling";
}

bool Cause::matches(const Traits& traits) const {
  return std::ranges::any_of(patterns, [&](const Pattern& pattern) { return pattern.matches(traits); });
}

Cause cause_of(const Case& reduced, std::string_view backend, const Failure& failure) {
  const auto id = [&](std::string_view key) { return fmt::format("{}-{:.8}", side_of(backend), stable_hash(key)); };
  if (speaks_for_itself(failure)) return {id(failure.signature), failure.signature, failure.signature};
  const Subject subject = subject_of(reduced);
  if (Cause documented = interpreter_bf16();
      backend == "interpreter" && failure.kind != FailureKind::Fault && documented.matches(subject.traits)) {
    documented.id = id(documented.title);
    return documented;
  }
  Cause cause{{}, fmt::format("{}: {}", subject.text, symptom_of(failure))};
  // One wrong op may show as a wrong value, a stray write or a fault, by what is done with it.
  cause.id = id(subject.distinct && failure.kind != FailureKind::OverflowCheck ? subject.text : cause.title);
  if (subject.pattern) cause.patterns.push_back(*subject.pattern);
  return cause;
}

Specimen Specimen::of(const Case& c, Failure failure) {
  Case one = c.with_input(failure.set);
  failure.set = 0;
  return {std::move(one), std::move(failure)};
}

Attribution attribute(Backend& backend, const Specimen& specimen, std::span<const Cause> causes) {
  if (speaks_for_itself(specimen.failure)) {
    const auto same = std::ranges::find(causes, specimen.failure.signature, &Cause::signature);
    return same == causes.end() ? Attribution{.rest = specimen}
                                : Attribution{static_cast<std::size_t>(same - causes.begin())};
  }
  const std::vector<Traits> traits = traits_of(specimen.c);
  std::vector<std::size_t> suspects;
  std::set<std::size_t> numbers;
  for (std::size_t i = 0; i < causes.size(); ++i) {
    const std::vector<std::size_t> own = matched(causes[i], traits);
    if (!own.empty()) suspects.push_back(i);
    numbers.insert(own.begin(), own.end());
  }
  if (suspects.empty()) return {.rest = specimen};
  std::optional<Retrial> retrial = try_without(backend, specimen.c, {numbers.begin(), numbers.end()});
  if (!retrial || !retrial->trial.passed()) {
    const bool remains = retrial && retrial->trial.failure && !speaks_for_itself(*retrial->trial.failure);
    return {.rest = remains ? Specimen{std::move(retrial->c), *retrial->trial.failure} : specimen};
  }
  // It is the first suspect that still fails when all the others are taken out.
  for (std::size_t s = 0; s + 1 < suspects.size(); ++s) {
    std::set<std::size_t> others = numbers;
    for (const std::size_t own : matched(causes[suspects[s]], traits)) others.erase(own);
    retrial = try_without(backend, specimen.c, {others.begin(), others.end()});
    if (retrial && retrial->trial.failure) return {suspects[s]};
  }
  return {suspects.back()};
}

}  // namespace tridiff
