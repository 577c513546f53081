// Estimates the output where the model's ranges are wide, as after a long chain of inexact operations or an argmax.
//
// A range holds for the worst case at every step, and errors seldom add up like that. So the model also runs with one
// value for each element: once with the middle of each result's range, and once with a random end. An estimate proves
// nothing, so an output that misses it is not judged, and is never called wrong.
#pragma once

#include "harness/check/model_run.h"

namespace tridiff {

// Replaces the ranges in the statement's results with single values, as `choice` says.
void choose_values(Frame& frame, const Statement& statement, Variation::Choice choice);

// Those of the expected writes that an estimate narrows, in their order and with their narrower values.
std::vector<Write> estimate_writes(LaunchModel& model, const Expected& expected, Variation variation);

}  // namespace tridiff
