// The instructions that the simulator has. Each is declared once, in the file for its kind.
#pragma once

#include <span>

#include "backends/simulator/decoder.h"

namespace tridiff::ptx {

using Definitions = std::span<const Definition>;

Definitions integer_instructions();
Definitions bit_instructions();
Definitions float_instructions();
Definitions comparison_instructions();
Definitions conversion_instructions();
Definitions memory_instructions();
Definitions atomic_instructions();
Definitions control_instructions();
Definitions warp_instructions();
Definitions barrier_instructions();
Definitions copy_instructions();
Definitions tensor_map_instructions();
Definitions mma_instructions();
Definitions wgmma_instructions();
Definitions tensor_memory_instructions();

}  // namespace tridiff::ptx
