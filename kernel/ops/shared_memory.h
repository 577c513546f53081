// The way of a convert_layout through shared memory: its layout there, and the views and accesses on the way.
#pragma once

#include "kernel/printing/source.h"
#include "kernel/program/op.h"

namespace tridiff {

bool uses_shared_memory(const Attrs& attrs);

// Whether the tile may be split between the blocks of a cluster, in registers or in shared memory.
bool splits_between_blocks(const Attrs& attrs);

// Part of the type rule.
void check_shared_memory(const TypeQuery& s);

// Defines the statement's result as its operand, stored and loaded again in that layout.
void print_through_shared_memory(Printer& p, const Statement& s, const Layout& to);

}  // namespace tridiff
