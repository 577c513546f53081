#include "harness/triage/match_evidence.h"

#include <algorithm>

#include "harness/execute/trial.h"
#include "harness/triage/ladder.h"
#include "support/lists.h"

namespace tridiff {
namespace {

using Stage = Blame::Stage;

// Nothing unless the evidence names a pass that can be left out.
std::optional<Trial> try_without_pass(Backend& backend, const FailingCase& failing, const Evidence& evidence) {
  if (evidence.stage != Stage::Pass || !contains(backend.passes(), evidence.place)) return {};
  const Job job = rerun_of(failing.c, failing.failure, {.skipped_passes = {evidence.place}});
  return try_case(backend, job, expect_all(failing.c));
}

bool fails_alike(const std::optional<Trial>& trial, const Failure& failure) {
  return trial && trial->failure && is_alike(failure, *trial->failure);
}

}  // namespace

std::optional<Evidence> climb_towards(Backend& backend, const FailingCase& failing, const Evidence& claimed) {
  auto* const compiling = dynamic_cast<CompilingBackend*>(&backend);
  if (compiling == nullptr) return {};
  const bool needs_op = claimed.stage == Stage::Lowering && (!claimed.place.empty() || claimed.flaw != Flaw::Unknown);
  const LadderResult ladder = climb_ladder(compiling->compiler(), failing, needs_op ? Depth::Culprit : Depth::Stage);
  if (!ladder.has_steps) return {};
  if (ladder.is_ptx_right && ladder.is_ptx_determined)
    return Evidence{claimed.stage == Stage::Launcher ? Stage::Launcher : Stage::Ptxas};
  Evidence found = evidence_of(backend, failing, ladder.blame, ladder.proof);
  // A wrong fact is not always proved, and then shows in some later op.
  if (!ladder.op.empty() && claimed.flaw != Flaw::WrongFact && found.flaw == Flaw::Unknown) found.place = ladder.op;
  return found;
}

bool fails_without_pass(Backend& backend, const FailingCase& failing, const Evidence& evidence) {
  return fails_alike(try_without_pass(backend, failing, evidence), failing.failure);
}

std::optional<std::size_t> match_evidence(Backend& backend, const FailingCase& failing, const Cause& own,
                                          std::span<const Cause> causes) {
  const auto is_same = [&](const Cause& cause) {
    if (own.key.empty() || cause.key != own.key || !cause.can_show_as(failing.failure)) return false;
    return cause.deviations.empty() || (!cause.describes_result() && cause.matches_any(traits_of(failing.c)) &&
                                        cause.may_be_its_overrun(failing.c, failing.failure));
  };
  const auto found = std::ranges::find_if(causes, is_same);
  if (found == causes.end()) return {};
  const auto position = static_cast<std::size_t>(found - causes.begin());
  if (failing.failure.is_in_compiler()) return position;
  // Reduction may have slipped from a new bug to the known one.
  const std::optional<Trial> without = try_without_pass(backend, failing, own.evidence);
  if (fails_alike(without, failing.failure)) return {};
  // All bugs of one pass go away without it, so that does not tell its flaws apart.
  const bool is_cured = without && without->passed() && own.evidence.flaw == Flaw::Unknown;
  if (!is_cured && !own.evidence.may_agree_with(climb_towards(backend, failing, own.evidence).value_or(Evidence())))
    return {};
  return position;
}

}  // namespace tridiff
