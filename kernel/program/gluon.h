// Gluon is Triton's language with explicit layouts. A kernel is written in it if a statement chooses a layout.
#pragma once

#include "kernel/program/case.h"

namespace tridiff {

bool is_gluon(const Program& program);

// Whether Gluon computes the dot with fused multiply-adds in a blocked layout, and not with mma.sync.
bool is_dot_of_fmas(const Program& program, const Statement& dot);

// Whether a kernel in Gluon can have the statement.
bool gluon_has(const Program& program, const Statement& statement);

// Throws BadInput if the case is in Gluon, and has a statement that Gluon lacks or a layout for other warps.
void verify_gluon(const Case& c);

}  // namespace tridiff
