// The mbarriers by which groups of warps wait for each other, and for asynchronous ops.
#pragma once

#include "kernel/ttir/events.h"
#include "kernel/ttir/importer.h"

namespace tridiff::ttir {

// Returns whether the op is one that only acts on an mbarrier.
bool import_mbarrier_op(Importer& importer, const Operation& op);

// What the end of `unit`'s ops does to the mbarrier that is the op's operand `i`.
void arrive(Importer& importer, const Operation& op, std::size_t i, AsyncUnit unit, std::int64_t arrivals,
            std::int64_t bytes = 0);

}  // namespace tridiff::ttir
