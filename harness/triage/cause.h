// What a group of failures has in common.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "harness/triage/deviation.h"
#include "harness/triage/evidence.h"
#include "kernel/targets/pattern.h"
#include "reports/store/finding.h"

namespace tridiff {

struct Optimizer {
  std::string_view name;
  std::string_view off;  // the environment variable that switches it off
  Blame::Stage stage;
};

// From the last one backwards.
inline constexpr std::array<Optimizer, 2> kOptimizers{{{"ptxas's optimizer", "DISABLE_PTXAS_OPT", Blame::Stage::Ptxas},
                                                       {"LLVM's optimizer", "DISABLE_LLVM_OPT", Blame::Stage::Llvm}}};

// A compiler's crash or hang whose text is enough to tell it from others.
bool has_specific_signature(const Failure& failure);

// The kind itself, or WrongResult for every way in which memory can be wrong after a launch.
FailureKind symptom_class(FailureKind kind);

// The same class of symptom and the same signature. A hang is alike in whichever pass it ended.
bool is_alike(const Failure& a, const Failure& b);

struct Cause {
  std::string id;
  std::string title;
  FailureKind kind = FailureKind::WrongResult;
  std::string signature = {};  // of a crash or a hang whose signature is specific
  // The statements that it is about. With a signature: what the kernel must have, and empty for any kernel.
  std::vector<Pattern> patterns = {};
  std::string symptom = {};            // if set, the signature that its failures of that kind have
  std::vector<FailureKind> also = {};  // other kinds of failure that it shows as
  // If set, one of kOptimizers. Its failures pass without that optimizer, and one that does not is another bug.
  const Optimizer* goes_away_with = nullptr;
  std::string limitation = {};             // where Triton documents that this does not work, if it does
  std::vector<std::string> messages = {};  // if any, each signature but `symptom` must start with one of them
  std::vector<Deviation> deviations = {};  // if any, the only ways in which its statements go wrong
  bool varies = false;                     // it reads stray memory, so one case fails differently from run to run
  bool needs_setting = false;              // its statements are right in_plain_setting()
  Evidence evidence = {};                  // a failure that is proved to be elsewhere is another bug
  // The key_of() its evidence and its reduced case, if that is decisive.
  std::string key = {};
  // If its id comes from its evidence, the one that its source gave it before. Waivers and histories may have that one.
  std::string former_id = {};

  // By the failure's kind and signature alone.
  bool can_show_as(const Failure& failure) const;
  // It is about the value that a statement computes, and says how that value is wrong.
  bool describes_result() const;
  // False if it overruns rows, and the failure is something else.
  bool may_be_its_overrun(const Case& c, const Failure& failure) const;
  bool matches(const Traits& traits) const;
  bool matches_any(const std::vector<Traits>& statements) const;
  // Makes the cause of a case in normal form also match what that case was before.
  void also_cover(const Cause& as_found);
  // Takes on what was proved of its reduced case, and the id that follows from that. The evidence has a stage.
  void rest_on(Evidence proved, const FailingCase& reduced);
};

// Names the cause of a failure by its message if that is specific, and otherwise by its reduced source. `cure` is the
// optimizer without which it passes, if there is one.
Cause cause_of(const Case& reduced, std::string_view backend, const Failure& failure, const Optimizer* cure = nullptr);

// The finding for a failure that is not triaged. Each case gets its own, unless the signature is specific.
Finding raw_finding(const Case& c, std::string_view backend, const Failure& failure);

}  // namespace tridiff
