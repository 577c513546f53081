// The 128 bytes that describe a tensor to the TMA unit. NVIDIA does not publish their layout, so this one is our own.
#pragma once

#include "backends/simulator/simulator.h"
#include "support/json.h"

namespace tridiff::ptx {

// The members hold what tensormap.replace is given. The innermost axis comes first.
struct TensorMap {
  static constexpr std::size_t kMostAxes = 5;

  Bits address;
  std::array<Bits, kMostAxes - 1> strides;  // in bytes, of all axes but the first
  std::array<Word, kMostAxes> sizes;
  std::array<Word, kMostAxes> box;
  std::array<Word, kMostAxes> steps;
  Word last_axis;
  Word element_type;
  Word interleave;
  Word swizzle;
  Word swizzle_atomicity;
  Word fills_with_nan;
  Word unused;
};
static_assert(sizeof(TensorMap) == 128);

// What the driver does for a descriptor that is made on the host. It is a MakeTensorMap (core/arguments.h).
std::string encode_tensor_map(const Json& map, Bits address);

// Where a byte of shared memory lies once rows of `span` bytes are swizzled; 16 means that they are not.
constexpr Word swizzled(Word address, Word span) { return address ^ ((address >> 3) & (span - 16)); }

}  // namespace tridiff::ptx
