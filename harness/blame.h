// Says which part of the toolchain is behind a failure, and how that is known.
#pragma once

#include "harness/trial.h"

namespace tridiff {

// From the crash's own text. Nothing if it names no stage.
std::optional<Blame> blame_by_text(const Failure& failure);

// `launches` of the case's one input set, in each experiment, are enough for it to show.
Blame blame(const Rig& rig, const Evidence& evidence, std::size_t launches, std::size_t threads);

}  // namespace tridiff
