// Finds the kernel's own faults, and what the model cannot say, from a run of the model.
#pragma once

#include "harness/check/model_run.h"

namespace tridiff {

struct Diagnosis {
  // Sentences that name the fault, its line and a remedy. Empty if the kernel is not at fault.
  std::string mistake = {};
  bool is_endless = false;
  bool is_harmful = false;  // the launch may fault, or overwrite another allocation
  // If the model stopped or does not know some of the output: the op that is the cause, if one is.
  std::string opaque_op = {};
};

// It runs the model again where something is suspect, to see whether the output depends on that.
Diagnosis diagnose_launch(LaunchModel& model, const Expected& expected);

// The mistake, for code that went wrong after this.
std::string false_hint_text(const ScriptLaunch& launch, const Sighting& hint);

}  // namespace tridiff
