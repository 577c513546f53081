// What the backends for NVIDIA GPUs ask of the device.
#pragma once

#include "backends/core/backend.h"

namespace tridiff {

// Throws NoDevice for a GPU that is older than Triton supports.
inline void require_supported_gpu(const Device& gpu) {
  constexpr int kOldestCapability = 80;
  if (gpu.capability >= kOldestCapability) return;
  throw NoDevice("the GPU is a {} (sm_{}), and tridiff needs sm_{} or later; CUDA_VISIBLE_DEVICES can select another",
                 gpu.name, gpu.capability, kOldestCapability);
}

}  // namespace tridiff
