// What was proved of a failure, in the form in which two failures are compared.
#pragma once

#include <array>
#include <string>

#include "reports/finding/folder.h"

namespace tridiff {

struct Evidence {
  // What went wrong in that place, if more is known than the symptom.
  enum class Effect : std::uint8_t {
    Unknown,
    DeadFold,   // a pass deleted a sum or scan whose result does not matter, and its overflow check with it
    WrongFact,  // the axis analysis infers something false about the op's result, and the lowering relies on that
  };

  Blame::Stage stage = Blame::Stage::Unknown;
  // The pass of Triton or LLVM, or the op. It is empty if none was proved, and where one bug shows in several: a wrong
  // index spoils whichever elementwise op, load or store comes next, and any pass may delete dead code.
  std::string place = {};
  Effect effect = Effect::Unknown;
  Flaw flaw = Flaw::Unknown;

  // False if the two are proved to be in different places, or to be different flaws.
  bool may_agree_with(const Evidence& other) const;
  bool operator==(const Evidence&) const = default;
};

inline constexpr std::array<std::string_view, 3> kEffectNames{"unknown", "dead-fold", "wrong-fact"};

// For a case that fails at run time on `backend`, and the blame that it got.
Evidence evidence_of(Backend& backend, const FailingCase& failing, const Blame& blame, const Proof& proof);

// Two reduced cases have the same key if they have the same evidence, and their kernels do not break the tie.
struct EvidenceKey {
  std::string text;
  // It names one piece of Triton's code, which kernels with any ops and types go through. Otherwise it rests on the
  // op and the types in the source too.
  bool is_decisive;
};
EvidenceKey key_of(const Evidence& evidence, const Case& reduced, FailureKind kind);

}  // namespace tridiff
