// What mma.sync, wgmma and tcgen05.mma share: operands in registers or in shared memory, and their product.
#pragma once

#include "backends/simulator/access.h"
#include "kernel/numbers/tensor_core.h"

namespace tridiff::ptx {

// A's rows, or B's columns, each of 32 bytes or 16 along K.
struct Slab {
  static constexpr Word kLineBytes = 32;

  const Type* type;
  Word bits;   // that an element takes up
  Word depth;  // K
  std::vector<std::array<std::uint8_t, kLineBytes>> lines;
  int shift = type->shift();  // the unused bits below an element
  bool is_negated = false;
  std::vector<double> scales = {};  // for each line, one for each equal part of it

  Word element(std::size_t line, Word k) const {
    Word word = 0;
    std::memcpy(&word, &lines[line][k * bits / 32 * 4UL], sizeof word);
    return (word >> (k * bits % 32) << (32 - bits) >> (32 - bits)) >> shift;
  }
};

// The fragments of mma.sync: a register holds a part of 8 lines, and four lanes share a line.
Slab slab_from_registers(const Warp& warp, std::span<const Register> registers, const Type& type, Word bits,
                         Word lines);

// A matrix descriptor.
struct SharedMatrix {
  Word start;  // a shared address in the cluster
  Word leading_bytes;
  Word stride_bytes;
  Word span;  // of its swizzle; 16 for none

  // The format of wgmma, and that of tcgen05.
  static SharedMatrix of_hopper(const Block& block, Bits descriptor);
  static SharedMatrix of_blackwell(const Block& block, Bits descriptor);

  // Lines `first` and on. Those of a transposed matrix lie across memory.
  Slab read(Access& access, const Type& type, Word bits, Word first, Word lines, bool is_transposed) const;
  // The 16 bytes that start at this byte of a row of memory.
  Location chunk(Word row, Word byte, bool is_transposed) const;
};

// A scale of a block-scaled product: ue8m0, or else ue4m3.
double scale_of(Word byte, bool is_power_of_two);

// Adds the product to `sums`, which are in row-major order, one to a word, and of the type s32, f32 or f16.
void multiply_slabs(Warp& warp, const Slab& a, const Slab& b, const TensorCore& core, const Type& type, bool saturates,
                    std::span<Word> sums);

// The accumulator's fragments of mma.sync and wgmma: 8 columns of 16 rows, or of 8, after one another.
std::vector<Word> read_sums(const Warp& warp, std::span<const Register> registers, const Type& type, Word rows,
                            Word columns);
void write_sums(Warp& warp, std::span<const Register> registers, const Type& type, Word rows,
                std::span<const Word> sums);

}  // namespace tridiff::ptx
