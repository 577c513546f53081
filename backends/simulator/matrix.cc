#include "backends/simulator/matrix.h"

#include "backends/simulator/tensor_map.h"

namespace tridiff::ptx {
namespace {

Word field(Bits descriptor, int at) { return (static_cast<Word>(descriptor >> at) & 0x3FFF) << 4; }

SharedMatrix with_span(const Block& block, Bits descriptor, Word span) {
  // A base offset only shifts the swizzle's pattern.
  if (((descriptor >> 49) & (span == 16 ? 8 : 15)) != 0)
    throw Refusal("matrix descriptors with a base offset or an absolute address");
  return {block.rank << kRankShift | field(descriptor, 0), field(descriptor, 16), field(descriptor, 32), span};
}

// With `transposes`, the lines are columns.
Factors factors_of(const Slab& slab, bool transposes) {
  const std::size_t lines = slab.lines.size();
  Factors factors(transposes ? slab.depth : lines, transposes ? lines : slab.depth);
  const Format& format = slab.type->format;
  const Word sign = slab.is_negated ? Word{1} << (format.width - 1) : 0;
  for (std::size_t line = 0; line < lines; ++line) {
    for (Word k = 0; k < slab.depth; ++k) {
      const auto [row, column] =
          transposes ? std::pair<std::size_t, std::size_t>(k, line) : std::pair<std::size_t, std::size_t>(line, k);
      factors.set(row, column, format, slab.element(line, k) ^ sign);
      if (!slab.scales.empty())
        factors.scale(row, column, slab.scales[(line * slab.depth + k) * slab.scales.size() / (lines * slab.depth)]);
    }
  }
  return factors;
}

void multiply_integers(const Slab& a, const Slab& b, bool saturates, std::span<Word> sums) {
  const auto values = [](const Slab& slab) {
    std::vector<std::array<std::int16_t, Slab::kLineBytes>> lines(slab.lines.size());
    const int sign = slab.type->is_signed() ? 0x80 : 0;
    for (std::size_t line = 0; line < lines.size(); ++line) {
      for (Word k = 0; k < slab.depth; ++k)
        lines[line][k] = static_cast<std::int16_t>((slab.lines[line][k] ^ sign) - sign);
    }
    return lines;
  };
  const auto columns = values(b);
  auto sum = sums.begin();
  for (const auto& row : values(a)) {
    for (const auto& column : columns) {
      int products = 0;
      for (Word k = 0; k < Slab::kLineBytes; ++k) products += row[k] * column[k];
      const std::int64_t total = std::int64_t{products} + static_cast<int>(*sum);
      *sum++ = static_cast<Word>(saturates ? std::clamp<std::int64_t>(total, INT32_MIN, INT32_MAX) : total);
    }
  }
}

// Where element `i` of a lane's fragment lies in the sums.
Word place_of(Word lane, Word i, Word rows, Word columns) {
  const Word halves = rows / 8;
  return (lane / 4 + 8 * (i / 2 % halves)) * columns + 8 * (i / 2 / halves) + 2 * (lane % 4) + i % 2;
}

}  // namespace

Slab slab_from_registers(const Warp& warp, std::span<const Register> registers, const Type& type, Word bits,
                         Word lines) {
  const Word halves = lines / 8;
  Slab slab{&type, bits, static_cast<Word>(registers.size()) / halves * 128 / bits, {}};
  slab.lines.resize(lines);
  for (Word i = 0; i < registers.size(); ++i) {
    for (Word line = 0; line < 8; ++line)
      std::memcpy(&slab.lines[line + 8 * (i % halves)].at(16UL * (i / halves)),
                  &warp.rows(registers[i])->at(4UL * line), 16);
  }
  return slab;
}

SharedMatrix SharedMatrix::of_hopper(const Block& block, Bits descriptor) {
  return with_span(block, descriptor, std::array<Word, 4>{16, 128, 64, 32}.at(descriptor >> 62));
}

SharedMatrix SharedMatrix::of_blackwell(const Block& block, Bits descriptor) {
  if (((descriptor >> 61) & 1) != 0) throw Refusal("matrix descriptors that swizzle 32 bytes at a time");
  return of_hopper(block, descriptor);
}

Location SharedMatrix::chunk(Word row, Word byte, bool is_transposed) const {
  const bool swaps = is_transposed && span == 16;
  const Word offset = row % 8 * span + byte % span + row / 8 * (swaps ? leading_bytes : stride_bytes) +
                      byte / span * (swaps ? stride_bytes : leading_bytes);
  return {Space::Cluster, swizzled(start + offset, span)};
}

Slab SharedMatrix::read(Access& access, const Type& type, Word bits, Word first, Word lines, bool is_transposed) const {
  Slab slab{&type, bits, 8 * Slab::kLineBytes / bits, {}};
  slab.lines.resize(lines);
  std::array<std::uint8_t, 16> bytes{};
  // Of 16 narrower elements that take up a byte each, the bits are packed at the start of the chunk.
  const bool is_padded = bits == 8 && type.is_float() && type.format.width < 8;
  const auto fetch = [&](Word row, Word byte) {
    access.read(chunk(row, byte, is_transposed), bytes.data(), 16, kWholeWarp);
    const auto packed = std::bit_cast<std::array<Bits, 2>>(bytes);
    for (int i = 0; is_padded && i < 16; ++i) {
      __extension__ const auto all = static_cast<unsigned __int128>(packed[1]) << 64 | packed[0];
      bytes.at(static_cast<std::size_t>(i)) =
          static_cast<std::uint8_t>((all >> (i * type.format.width)) & ((1U << type.format.width) - 1));
    }
  };
  if (!is_transposed) {
    for (Word i = 0; i < 2 * lines; ++i) {
      fetch(first + i / 2, i % 2 * 16);
      std::memcpy(&slab.lines[i / 2][i % 2 * 16UL], bytes.data(), 16);
    }
    return slab;
  }
  if (bits != 8 && bits != 16) throw Refusal("transposed matrices of {} in shared memory", type.name);
  const Word size = bits / 8;
  for (Word k = 0; k < slab.depth; ++k) {
    for (Word line = 0; line < lines; ++line) {
      const Word byte = (first + line) * size;
      if (byte % 16 == 0 || line == 0) fetch(k, byte / 16 * 16);
      for (Word i = 0; i < size; ++i) slab.lines[line][k * size + i] = bytes[byte % 16 + i];
    }
  }
  return slab;
}

double scale_of(Word byte, bool is_power_of_two) {
  if (!is_power_of_two) return decode(DType::E4M3, byte & 0x7F);
  return (byte & 0xFF) == 0xFF ? NAN : std::ldexp(1.0, static_cast<int>(byte & 0xFF) - 127);
}

void multiply_slabs(Warp& warp, const Slab& a, const Slab& b, const TensorCore& core, const Type& type, bool saturates,
                    std::span<Word> sums) {
  warp.count_steps(sums.size() * a.depth / 64);
  if (!type.is_float()) {
    multiply_integers(a, b, saturates, sums);
    return;
  }
  const DType accumulator = type.bits() == 16 ? DType::F16 : DType::F32;
  std::vector<float> values(sums.size());
  for (std::size_t i = 0; i < sums.size(); ++i)
    values[i] = static_cast<float>(decode(accumulator, sums[i] & all_ones(accumulator)));
  multiply_accumulate(core, factors_of(a, false), factors_of(b, true), accumulator, values);
  for (std::size_t i = 0; i < sums.size(); ++i)
    sums[i] = static_cast<Word>(std::isnan(values[i]) ? nan_bits(accumulator) : encode(accumulator, values[i]));
}

std::vector<Word> read_sums(const Warp& warp, std::span<const Register> registers, const Type& type, Word rows,
                            Word columns) {
  std::vector<Word> sums(std::size_t{rows} * columns);
  const Word packed = 32 / type.bits();
  for (Word i = 0; i < registers.size() * packed; ++i) {
    const Row& row = *warp.rows(registers[i / packed]);
    const Word first = place_of(0, i, rows, columns);
    for (Word lane = 0; lane < kLanes; ++lane)
      sums[first + place_of(lane, 0, 8, columns)] = row[lane] >> (i % packed * 16);
  }
  return sums;
}

void write_sums(Warp& warp, std::span<const Register> registers, const Type& type, Word rows,
                std::span<const Word> sums) {
  const Word columns = static_cast<Word>(sums.size()) / rows;
  const Word packed = 32 / type.bits();
  for (Word i = 0; i < registers.size(); ++i) {
    const Word first = place_of(0, i * packed, rows, columns);
    Row row;
    for (Word lane = 0; lane < kLanes; ++lane) {
      const Word at = first + place_of(lane, 0, 8, columns);
      row[lane] = packed == 1 ? sums[at] : sums[at] | sums[at + 1] << 16;
    }
    warp.write({registers[i].row}, &row);
  }
}

}  // namespace tridiff::ptx
