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
// The own source, the note, the line numbers and the messages of assertions are removed. Buffers and arguments get
// made-up values. Only where none of those fail do the integers from -1 to 256 stay, since sizes, strides and indices
// must suit one another. The statements with their literals, the shapes and the launch options stay, so reduce the case
// first.
std::optional<Case> anonymize(const Case& reduced,
                              const std::function<bool(const Case&, const std::vector<Expectation>&)>& fails);

}  // namespace tridiff
