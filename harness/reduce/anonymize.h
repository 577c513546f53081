// Makes a failing case that came from a user's kernel fit to share.
#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "kernel/model/model.h"
#include "kernel/program/case.h"

namespace tridiff {

// Returns a valid, defined case that `fails`, and that holds neither text nor data of the user's; nothing if no attempt
// fails. `fails` sees only such cases.
//
// The own source, the note, the line numbers and the messages of assertions are removed. Buffers, arguments and all but
// the commonest literals get made-up values. Only if no such attempt fails do int32 and int64 inputs from -1 to 256
// stay, because sizes, strides and indices must suit one another. The ops, the shapes, the launch options and what
// Triton specializes an argument on stay too, so reduce the case first.
std::optional<Case> anonymize(const Case& reduced,
                              const std::function<bool(const Case&, const std::vector<Expectation>&)>& fails);

}  // namespace tridiff
