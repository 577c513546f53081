#include "harness/triage/evidence.h"

#include <algorithm>
#include <array>

#include "harness/execute/trial.h"
#include "harness/triage/subject.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Stage = Blame::Stage;

// Its lowering moves elements between threads, and is the same for every type.
bool has_shared_lowering(std::string_view op) {
  constexpr std::array<std::string_view, 9> kOps{"tt.reduce",  "tt.scan", "tt.gather", "tt.histogram", "tt.dot",
                                                 "tt.reshape", "tt.join", "tt.split",  "tt.trans"};
  return op.starts_with("ttg.") || op.starts_with("ttng.") || contains(kOps, op);
}

std::size_t count_folds(std::string_view module) {
  std::size_t count = 0;
  for (const std::string_view line : split(module, "\n"))
    count += line.find("\"tt.reduce\"") != std::string::npos || line.find("\"tt.scan\"") != std::string::npos ? 1U : 0U;
  return count;
}

// Then all that the kernel stores is right, so nothing that was deleted had a use.
bool is_right_without_checks(Backend& backend, const FailingCase& failing) try {
  Case c = failing.c;
  c.options.sanitize_overflow = false;
  return try_case(backend, rerun_of(c, failing.failure), expect_all(c)).passed();
} catch (const BadInput&) {
  return false;
}

constexpr std::string_view kCall = "a call";

// One pass, or the lowering of one op, can have several bugs. They differ in what it takes to meet them, which is what
// reduction could not remove from the kernel. The first that applies decides. Ids depend on these names.
std::string_view trigger_of(const Case& reduced) {
  static const std::vector<std::pair<std::string_view, Pattern>> kTriggers{
      {"a loop that must not run", {{"bounds:inverted"}}},
      {kCall, {{"op:call", "attr:noinline"}}},
      {"an explicit layout", {{"kernel:gluon"}}},
      {"several CTAs", {{"option:num_ctas"}}},
      {"a total that its loop reads", {{"in:loop", "family:arithmetic", "from1:sum", "shared:0"}}},
      {"a total that its loop reads", {{"in:loop", "family:arithmetic", "from0:sum", "shared:1"}}},
      {"a rearranged tile",
       {{"family:reduction", "!in:loop", "after0:reshape|after0:interleave|after0:cat|after0:flip"}}},
      {"a negative dividend", {{"op:div|op:rem", "type:signed", "negative:0"}}},
      {"a column", {{"family:scan", "shape:unit-axis"}}},
      {"a carried value", {{"op:for", "attr:flatten|attr:loop_unroll_factor", "!operands:3"}}},
      {"a loop in a specialized loop", {{"op:for|op:while", "within:warp_specialize"}}},
      {"a specialized loop", {{"op:for", "attr:warp_specialize"}}}};
  const std::vector<Traits> traits = traits_of(reduced);
  for (const auto& trigger : kTriggers) {
    if (std::ranges::any_of(traits, [&](const Traits& each) { return trigger.second.matches(each); }))
      return trigger.first;
  }
  return {};
}

// An op that is wrong on loaded values has a bug of its own. Any other relies on a wrong fact about its operand.
bool needs_computed_operand(const Subject& subject) {
  return std::ranges::any_of(subject.clauses, [&](const std::string& clause) {
    const bool is_mask = clause.starts_with("from1") && subject.traits.contains("op:load");
    return clause.starts_with("from") && !is_mask && !clause.ends_with(":broadcast") && !clause.ends_with(":literal");
  });
}

Evidence named_in(const Blame& blame) {
  const auto after = [&](std::string_view prefix) {
    const bool names_one = blame.culprit.starts_with(prefix) && blame.culprit.find(" or ") == std::string::npos;
    return names_one ? blame.culprit.substr(prefix.size()) : "";
  };
  if (blame.stage == Stage::Pass) return {blame.stage, after("pass ")};
  if (blame.stage == Stage::Llvm) return {blame.stage, after("LLVM's ")};
  if (std::string op = after("axis analysis of "); !op.empty()) return {blame.stage, std::move(op)};
  const std::string op = after("lowering of ");
  return {blame.stage, has_shared_lowering(op) ? op : ""};
}

}  // namespace

bool Evidence::may_agree_with(const Evidence& other) const {
  if (stage == Stage::Unknown || other.stage == Stage::Unknown) return true;
  // An op that has been proved wrong by itself rules out a flaw that lies in no op.
  const auto rules_out = [](const Evidence& one, const Evidence& another) {
    return one.flaw != Flaw::Unknown || (another.flaw == Flaw::CtaRace && !one.place.empty());
  };
  if (flaw != other.flaw && rules_out(*this, other) && rules_out(other, *this)) return false;
  return stage == other.stage && (place.empty() || other.place.empty() || place == other.place);
}

Evidence evidence_of(Backend& backend, const FailingCase& failing, const Blame& blame, const Proof& proof) {
  const bool is_dead_fold = blame.stage == Stage::Pass && failing.failure.signature == "missed trap" &&
                            count_folds(proof.after) < count_folds(proof.before) &&
                            is_right_without_checks(backend, failing);
  Evidence evidence = named_in(blame);
  evidence.flaw = is_dead_fold ? Flaw::DeadFold : proof.flaw;
  if (evidence.is_placeless()) evidence.place.clear();
  return evidence;
}

EvidenceKey key_of(const Evidence& evidence, const Case& reduced, FailureKind kind) {
  // A crash's evidence is its symptom, which has the message or the pass.
  if (kind == FailureKind::CompileCrash) {
    const auto [op, has_several_ctas, has_host_descriptor] = CrashTieBreak(reduced);
    return {fmt::format("crash: {}, {}, {}", op, has_several_ctas, has_host_descriptor), true};
  }
  const std::string where = fmt::format("{} {} {}", name_of(evidence.stage), evidence.place,
                                        kFlawNames.at(static_cast<std::size_t>(evidence.flaw)));
  if (evidence.is_placeless()) return {where, true};
  const bool is_lowering = evidence.stage == Stage::Lowering;
  const std::string_view trigger = trigger_of(reduced);
  // The op is right once its function is inlined, so it only meets what the call does to shared memory.
  if (is_lowering && trigger == kCall) return {"lowering of a call", true};
  const Subject subject =
      subject_of(reduced, kind, evidence.stage != Stage::Llvm && evidence.stage != Stage::Ptxas, false);
  if (evidence.place.empty() || (!is_lowering && evidence.stage != Stage::Pass)) {
    const bool is_misled = is_lowering && needs_computed_operand(subject);
    return {fmt::format("{}: {}{}", where, subject.text, is_misled ? ", computed" : ""), false};
  }
  if (is_lowering || kind == FailureKind::Race) return {fmt::format("{}: {}", where, trigger), true};
  // A pass has a rewrite for each kind of op.
  const bool is_arithmetic = subject.traits.contains("family:arithmetic");
  return {fmt::format("{}: {}, {}", where, is_arithmetic ? "arithmetic" : subject.clauses.front(), trigger), true};
}

}  // namespace tridiff
