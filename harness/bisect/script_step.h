// What one run of a script says in a bisection.
#pragma once

#include "harness/bisect/subject.h"
#include "harness/scripts/run.h"

namespace tridiff {

// An empty symptom becomes a wrong launch, or else the script's ending, or else the launch that has slowed most.
BisectStep step_of(const ScriptRun& run, Symptom& symptom);

}  // namespace tridiff
