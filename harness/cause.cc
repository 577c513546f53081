#include "harness/cause.h"

#include <algorithm>

#include "harness/reduce/reducer.h"
#include "kernel/edit.h"
#include "kernel/op.h"
#include "kernel/text.h"

namespace tridiff {
namespace {

// How likely a statement is to be what a reduced kernel is about.
enum class Weight : std::uint8_t { Plumbing, Load, Everyday, MaskedLoad, Region, Literal, Where, Distinct };

struct Subject {
  std::string text;
  std::vector<std::string> clauses = {};
  Traits traits = {};
  bool is_distinct = false;
};

std::optional<DType> float_literal(const Program& program, const Statement& statement) {
  for (const ValueId id : statement.operands) {
    if (program.is_constant(id) && is_float(program.type(id).dtype)) return program.type(id).dtype;
  }
  return {};
}

Weight weight_of(const Program& program, const Statement& statement, const Traits& traits) {
  if (!statement.regions.empty()) return Weight::Region;
  const int distinct = distinctness(program, statement);
  if (distinct == 2) return statement.op->name == "where" ? Weight::Where : Weight::Distinct;
  if (statement.op->name == "load" && statement.operands.size() == 3 && !traits.contains("from2:literal"))
    return Weight::Distinct;
  if (float_literal(program, statement)) return Weight::Literal;
  if (statement.op->name == "load") return statement.operands.size() > 1 ? Weight::MaskedLoad : Weight::Load;
  return distinct == 1 ? Weight::Everyday : Weight::Plumbing;
}

// Adds what sets the statement apart from others of its op.
void qualify(Subject& subject, const Program& program, const Statement& statement, FailureKind kind) {
  const auto whether = [&](const std::string& trait, std::string_view words) {
    const bool has = subject.traits.contains(trait);
    subject.clauses.push_back(has ? trait : "!" + trait);
    if (has) subject.text += words;
  };
  const DType dtype = program.type(statement.operands[0]).dtype;
  if (kind == FailureKind::OverflowCheck) {
    // A type cannot be made more ordinary without losing the overflow, so it says nothing.
    subject.clauses.emplace_back("option:debug");
    whether("result:unused", " whose result is unused");
  } else if (statement.op->is_plumbing) {
    subject.clauses.push_back(fmt::format("operands:{}", statement.operands.size()));
    if (statement.operands.size() == 3 && statement.op->name == "load") {
      subject.text = "masked load";
      whether("from2:literal", " with a literal for other");
    }
  } else if (statement.attrs.has("to")) {
    subject.text += fmt::format(" from {} to {}", name_of(dtype), statement.attrs.text("to"));
    subject.clauses.insert(subject.clauses.end(),
                           {fmt::format("type:{}", name_of(dtype)), "to:" + statement.attrs.text("to")});
    whether("attr:rounding", " toward zero");
  } else {
    subject.text += fmt::format(" on {}", name_of(dtype));
    subject.clauses.push_back(fmt::format("type:{}", name_of(dtype)));
    if (is_signed(dtype) && statement.op->family == "arithmetic" && subject.is_distinct)
      whether("negative:0", " below zero");
  }
  // An everyday op is suspect only with operands like these.
  for (const std::string& trait : subject.traits) {
    if (!subject.is_distinct && trait.starts_with("from")) subject.clauses.push_back(trait);
  }
}

// Reduction has cut off all after the first wrong value, so it is the last of the weightiest statements.
Subject subject_of(const Case& c, FailureKind kind) {
  const std::vector<const Statement*> statements = list_statements(c.program);
  if (statements.empty()) return {"an empty kernel"};
  const std::vector<Traits> traits = traits_of(c);
  const auto weight = [&](std::size_t n) { return weight_of(c.program, *statements[n], traits[n]); };
  std::size_t best = 0;
  for (std::size_t n = 0; n < statements.size(); ++n) best = weight(n) >= weight(best) ? n : best;
  const Statement& statement = *statements[best];
  if (weight(best) == Weight::Literal) {
    if (traits[best].contains("literal:negative-zero"))
      return {"the literal -0.0", {"literal:negative-zero"}, {}, true};
    const std::string_view type = name_of(float_literal(c.program, statement).value_or(DType::F32));
    return {fmt::format("a {} literal", type), {fmt::format("literal:{}", type)}, {}, true};
  }
  Subject subject{std::string(statement.op->name),
                  {fmt::format("op:{}", statement.op->name)},
                  traits[best],
                  weight(best) >= Weight::Where};
  if (!statement.operands.empty() && statement.regions.empty()) qualify(subject, c.program, statement, kind);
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

// The clause "type:int8" as "type:signed".
std::string by_class(const std::string& clause) {
  const std::size_t colon = clause.find(':');
  return fmt::format("{}:{}", clause.substr(0, colon), class_name(parse_dtype(clause.substr(colon + 1))));
}

}  // namespace

bool speaks_for_itself(const Failure& failure) {
  const std::string& text = failure.signature;
  const bool says_nothing =
      text.starts_with("the process ended") || text.starts_with("a crash in ") || text == "hang while compiling";
  return failure.is_in_compiler() && !says_nothing;
}

FailureKind symptom_class(FailureKind kind) {
  return kind == FailureKind::StrayWrite || kind == FailureKind::AtomicOrder ? FailureKind::WrongResult : kind;
}

bool Cause::matches(const Traits& traits) const {
  return std::ranges::any_of(patterns, [&](const Pattern& pattern) { return pattern.matches(traits); });
}

void Cause::also_cover(const Cause& as_found) {
  if (patterns.size() != 1 || as_found.patterns.size() != 1 || as_found.patterns == patterns) return;
  Pattern other = as_found.patterns.front();
  // A type that the normal form could replace does not matter, and neither do the others of its class.
  for (std::string& clause : other.clauses) {
    const bool replaced = (clause.starts_with("type:") || clause.starts_with("to:")) &&
                          std::ranges::count(patterns.front().clauses, clause) == 0;
    if (replaced) clause = by_class(clause);
  }
  patterns.push_back(std::move(other));
}

Cause cause_of(const Case& reduced, std::string_view backend, const Failure& failure) {
  const auto id = [&](std::string_view key) { return fmt::format("{}-{:.8}", side_of(backend), stable_hash(key)); };
  if (speaks_for_itself(failure)) return {id(failure.signature), failure.signature, failure.kind, failure.signature};
  const Subject subject = subject_of(reduced, failure.kind);
  const bool wrong_memory = symptom_class(failure.kind) == FailureKind::WrongResult;
  if (Cause documented = interpreter_bf16();
      backend == "interpreter" && wrong_memory && documented.matches(subject.traits)) {
    documented.id = id(documented.title);
    return documented;
  }
  Cause cause{{}, fmt::format("{}: {}", subject.text, symptom_of(failure)), failure.kind};
  // One wrong op may show as a wrong value or as a stray write, by what is done with it. An
  // exception in the interpreter names its cause itself.
  const bool raised =
      backend == "interpreter" && failure.kind == FailureKind::Fault && !failure.signature.starts_with("the process");
  cause.id = id(raised ? failure.signature : wrong_memory ? subject.text : cause.title);
  if (!subject.clauses.empty()) cause.patterns.push_back({subject.clauses});
  return cause;
}

}  // namespace tridiff
