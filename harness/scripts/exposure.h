// Which known issues a launch has statements for.
#pragma once

#include <span>

#include "harness/check/judge_launch.h"
#include "harness/triage/known.h"

namespace tridiff {

// The ids of the issues of compiled code whose patterns match a statement, with the values of the launch's first
// program. A crash of the compiler is left out, since this kernel has compiled.
std::vector<std::string> matching_issues(const ScriptLaunch& launch, Script& script,
                                         std::span<const KnownIssue> issues);

}  // namespace tridiff
