// What asynchronous instructions do to an mbarrier.
#pragma once

#include "backends/simulator/access.h"

namespace tridiff::ptx {

// The operand of an instruction that names an mbarrier. The hardware reads only the low half of a generic address.
Address mbarrier_address(Decoder& d, const Operand& operand, Space space);

// The one at this shared address. Ends the launch unless it is initialized, and the access is ordered after that.
Mbarrier& use_mbarrier(Warp& warp, Access& access, Bits address);

// Adds what the clock knows to the phase, takes off the arrivals and the bytes, and completes the phase if it can.
void signal(const Warp& warp, Mbarrier& barrier, const Clock& clock, std::int64_t arrivals, std::int64_t bytes);

// The same address in each block whose bit is set. For a null mask, the address itself.
std::vector<Bits> multicast(const Warp& warp, Bits address, const std::optional<Register>& mask, Word lane);

}  // namespace tridiff::ptx
