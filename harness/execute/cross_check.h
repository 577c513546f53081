// Holds a device to the simulator, which checks ptxas and the simulator against each other.
#pragma once

#include "backends/core/compiler.h"

namespace tridiff {

// Makes the oracles ask the simulator's bits of a device's outcome, unless PTX leaves some of them open.
void hold_to_simulator(Outcome& real, const Outcome& simulated);

// Stands for `device`. Each launch also runs in `simulator`, from the same compilation. Where that leaves the device no
// freedom, the outcome has the simulator's memory, and the oracles require the same bits. `simulator` must outlive it.
std::unique_ptr<Backend> make_cross_checked(std::unique_ptr<Backend> device, Backend& simulator);

}  // namespace tridiff
