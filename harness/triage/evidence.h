// What was proved of a failure, in the form in which two failures are compared.
#pragma once

#include <string>

#include "reports/finding/folder.h"

namespace tridiff {

struct Evidence {
  Blame::Stage stage = Blame::Stage::Unknown;
  // The pass of Triton or LLVM, or the op. It is empty if none was proved, and where one bug shows in several: a wrong
  // index spoils whichever elementwise op, load or store comes next.
  std::string place = {};
  Flaw flaw = Flaw::Unknown;

  // Its flaw is one bug, whichever op or pass shows it: one analysis places all cluster barriers, and any pass may
  // delete dead code.
  bool is_placeless() const { return flaw == Flaw::CtaRace || flaw == Flaw::DeadFold; }
  // Only its flaw tells it from other bugs of the same statements. The other two flaws have statements of their own.
  bool needs_proof() const { return flaw != Flaw::Unknown && flaw != Flaw::WrongFact && flaw != Flaw::DeadFold; }
  // False if the two are proved to be in different places, or to be different flaws.
  bool may_agree_with(const Evidence& other) const;
  bool operator==(const Evidence&) const = default;
};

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
