#include "harness/triage/cause.h"

#include <algorithm>
#include <utility>

#include "backends/core/backend_info.h"
#include "harness/execute/confirm.h"
#include "harness/triage/subject.h"
#include "kernel/case_file/case_file.h"
#include "oracles/signature.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

// A limitation is one cause, whichever op meets it.
Cause interpreter_bf16() {
  return {
      .id = {},
      .title = "bf16 is computed on as if its bits were the number",
      .patterns = {{{"type:bf16",
                     "family:arithmetic|family:compare|family:reduction|family:scan|family:atomic|family:sort|op:dot"}},
                   {{"op:cast", "to:bf16", "type:signed|type:unsigned|type:bool|type:fp64"}}},
      .limitation = "Triton's debugging guide says that the interpreter does not support operations on bfloat16."};
}

std::string symptom_of(const Failure& failure) {
  if (!failure.signature.empty()) return failure.signature;
  if (failure.kind == FailureKind::StrayWrite) return "stray write";
  return failure.kind == FailureKind::AtomicOrder ? "no serial order" : "wrong result";
}

// With several CTAs, data may have to move between them, and whichever op would move it is refused.
std::string crash_key(const Case& c, const Failure& failure) {
  const bool moves = failure.signature.starts_with("failed to legalize operation 'ttg.local_") ||
                     failure.signature.starts_with("failed to legalize operation 'ttg.convert_layout'");
  return moves && c.options.num_ctas != 1 ? "failed to legalize a move between CTAs" : failure.signature;
}

// One wrong op raises one exception or another, by what is done with its result. A missing attribute
// is a slip in one line, whichever op comes to it.
std::string exception_key(const Subject& subject, const Failure& failure) {
  if (failure.signature.starts_with("AttributeError")) return failure.signature;
  const bool compares = Pattern{{"family:compare|op:cast", "to:bool"}}.matches(subject.traits);
  return (compares ? "compare" : subject.clauses.front()) + " raises";
}

// The clause "type:int8" as "type:signed".
std::string by_class(const std::string& clause) {
  const std::size_t colon = clause.find(':');
  return fmt::format("{}:{}", clause.substr(0, colon), class_name(parse_dtype(clause.substr(colon + 1))));
}

std::string id_of(std::string_view backend, std::string_view name) {
  return fmt::format("{}-{:.8}", implementation_of(backend), stable_hash(name));
}

}  // namespace

bool has_specific_signature(const Failure& failure) {
  const std::string& text = failure.signature;
  const bool says_nothing = text.starts_with("the process ended") || text.starts_with("a crash in ") ||
                            text.starts_with("an error in ") || text == "hang while compiling";
  return failure.is_in_compiler() && !says_nothing;
}

FailureKind symptom_class(FailureKind kind) {
  return kind == FailureKind::StrayWrite || kind == FailureKind::AtomicOrder ? FailureKind::WrongResult : kind;
}

bool is_alike(const Failure& a, const Failure& b) {
  if (a.kind == FailureKind::Hang) return is_same_symptom(a, b);
  return symptom_class(a.kind) == symptom_class(b.kind) && a.signature == b.signature;
}

bool Cause::can_show_as(const Failure& failure) const {
  // A compilation that is only slow is stopped in whichever pass it has come to.
  if (kind == FailureKind::Hang && signature.empty() && !symptom.empty()) return failure.signature.starts_with(symptom);
  if (has_specific_signature(failure) || !signature.empty()) return failure.signature == signature;
  const bool is_own_kind = symptom_class(failure.kind) == symptom_class(kind);
  // A GPU reports such an access only if no page is mapped there.
  const std::string_view message = failure.signature == kStrayAccess ? "an illegal memory access was encountered"
                                                                     : std::string_view(failure.signature);
  if (is_own_kind && (symptom == failure.signature || symptom == message)) return true;
  if (!(is_own_kind && symptom.empty()) && std::ranges::count(also, symptom_class(failure.kind), symptom_class) == 0)
    return false;
  return messages.empty() || message.empty() ||
         std::ranges::any_of(messages, [&](const std::string& start) { return message.starts_with(start); });
}

bool Cause::describes_result() const { return !deviations.empty() && !contains(deviations, Deviation::RowOverrun); }

bool Cause::may_be_its_overrun(const Case& c, const Failure& failure) const {
  if (!contains(deviations, Deviation::RowOverrun)) return true;
  return failure.mismatch ? is_row_overrun(c, *failure.mismatch) : failure.kind == kind;
}

bool Cause::matches_any(const std::vector<Traits>& statements) const {
  return std::ranges::any_of(statements, [&](const Traits& each) { return matches(each); });
}

bool Cause::matches(const Traits& traits) const {
  return std::ranges::any_of(patterns, [&](const Pattern& pattern) { return pattern.matches(traits); });
}

void Cause::also_cover(const Cause& as_found) {
  if (patterns.size() != 1 || as_found.patterns.size() != 1 || as_found.patterns == patterns) return;
  Pattern other = as_found.patterns.front();
  if (std::ranges::count(other.clauses, "result:unused") != 0) return;  // it may have a second cause
  // A type that the normal form could replace does not matter, and neither do the others of its class, or of the class
  // that has replaced it.
  for (std::string& clause : other.clauses) {
    const bool replaced = (clause.starts_with("type:") || clause.starts_with("to:")) &&
                          std::ranges::count(patterns.front().clauses, clause) == 0;
    if (!replaced) continue;
    const std::string role = clause.substr(0, clause.find(':') + 1);
    clause = by_class(clause);
    for (const std::string& normal : patterns.front().clauses) {
      if (normal.starts_with(role) && by_class(normal) != clause) clause += "|" + by_class(normal);
    }
  }
  patterns.push_back(std::move(other));
}

void Cause::rest_on(Evidence proved, const FailingCase& reduced) {
  const Failure& failure = reduced.failure;
  evidence = std::move(proved);
  const EvidenceKey own = key_of(evidence, reduced.c, failure.kind);
  if (own.is_decisive) key = own.text;
  // The key tells a loop that must not run from one that must, so the cheap test must too.
  const auto is_inverted = [](const Traits& traits) { return traits.contains("bounds:inverted"); };
  const bool has_inverted = std::ranges::any_of(traits_of(reduced.c), is_inverted);
  for (Pattern& pattern : patterns) {
    if (pattern.clauses.front() == "op:for")
      pattern.clauses.emplace_back(has_inverted ? "bounds:inverted" : "!bounds:inverted");
  }
  // An approximation may be off in any way.
  if (goes_away_with == nullptr && !own.is_decisive && failure.mismatch && failure.mismatch->expected.is_tight())
    deviations = deviations_in(patterns, reduced.c, failure);
  const std::string name = fmt::format("{}: {} {} {}", own.text, name_of(symptom_class(failure.kind)),
                                       failure.signature, deviations.empty() ? "" : name_of(deviations.front()));
  former_id = std::exchange(id, id_of(reduced.backend, name));
}

Cause cause_of(const Case& reduced, std::string_view backend, const Failure& failure, const Optimizer* cure) {
  if (has_specific_signature(failure))
    return {id_of(backend, crash_key(reduced, failure)), failure.signature, failure.kind, failure.signature};
  const bool raised = is_interpreter(backend) && failure.kind == FailureKind::Fault;
  const Subject subject = subject_of(reduced, failure.kind, cure == nullptr, raised);
  const bool wrong_memory = symptom_class(failure.kind) == FailureKind::WrongResult;
  if (Cause documented = interpreter_bf16();
      is_interpreter(backend) && wrong_memory && documented.matches(subject.traits)) {
    documented.id = id_of(backend, documented.title);
    return documented;
  }
  Cause cause{{}, fmt::format("{}: {}", subject.text, symptom_of(failure)), failure.kind};
  // One wrong op may show as a wrong value or as a stray write, by what is done with it.
  std::string key = raised ? exception_key(subject, failure) : wrong_memory ? subject.text : cause.title;
  Pattern pattern{subject.clauses};
  if (failure.kind == FailureKind::CompileCrash) {
    const CrashTieBreak tie_break(reduced);
    key = fmt::format("{} {} {}", tie_break.op, tie_break.has_several_ctas, failure.signature);
    if (tie_break.has_host_descriptor) key += pattern.clauses.emplace_back("kernel:host-descriptor");
  }
  if (cure != nullptr) {
    key += fmt::format(" by {}", cure->name);
    cause.title += fmt::format(" under {}", cure->name);
    cause.goes_away_with = cure;
  }
  cause.id = id_of(backend, key);
  // A loop that goes astray raises whatever its body comes to, and passing without its option is proof enough.
  const bool loops = Pattern{{"op:for|op:while"}}.matches(subject.traits);
  const auto is_option = [](const std::string& clause) { return clause.starts_with("attr:"); };
  if (!raised || !loops || std::ranges::none_of(subject.clauses, is_option)) cause.symptom = failure.signature;
  cause.patterns.push_back(std::move(pattern));
  return cause;
}

Finding raw_finding(const Case& c, std::string_view backend, const Failure& failure) {
  return {.id = has_specific_signature(failure)
                    ? cause_of(c, backend, failure).id
                    : fmt::format("{}-raw-{:.8}", implementation_of(backend), stable_hash(case_text(c))),
          .title = failure.signature.empty() ? std::string(name_of(failure.kind)) : failure.signature,
          .kind = failure.kind,
          .backend = std::string(backend)};
}

}  // namespace tridiff
