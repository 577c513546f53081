// Blackwell's tensor memory, and the matrix instruction that works on it. An address is a lane above a 16-bit column.
#include "backends/simulator/instructions/barriers.h"
#include "backends/simulator/instructions/lists.h"
#include "backends/simulator/matrix.h"

namespace tridiff::ptx {
namespace {

using End = Result::End;

Location cell_at(Word address, Word lane, Word column) {
  lane += address >> 16;
  column += address & 0xFFFF;
  return {Space::Tensor,
          column < Block::kTensorColumns ? 4 * (Bits{lane} * Block::kTensorColumns + column) : Bits{1} << 40};
}

void take_one_block(Decoder& d) {
  d.require(d.take("cta_group::1"));
  d.take("sync");
  d.take("aligned");
}

// The block's tensor core takes its instructions in order, whichever warp issues them.
Event next_operation(Warp& warp) {
  return warp.event(Unit::TensorCore, warp.block.tensor_core, ++warp.block.tensor_core_time);
}

Action allocate(Decoder& d) {
  take_one_block(d);
  const Space space = d.space();
  d.type("b32");
  const Address result = d.address(space);
  return [result, size = d.source(32)](Warp& warp) {
    if (!warp.converge()) return;
    Block& block = warp.block;
    const Word columns = warp.uniform<Word>(size);
    if (!std::has_single_bit(columns) || columns < 32 || columns > Block::kTensorColumns)
      warp.fail(End::IllegalInstruction, kWholeWarp, fmt::format("allocates {} columns of tensor memory", columns));
    const auto wanted = ~decltype(block.allocated_columns)() >> (Block::kTensorColumns - columns);
    Word first = 0;
    while (first < Block::kTensorColumns && (block.allocated_columns & wanted << first).any()) first += columns;
    if (first == Block::kTensorColumns) {
      warp.stall();
      return;
    }
    if (!block.tensor)
      block.tensor.emplace(4 * Block::kTensorLanes * Block::kTensorColumns, warp.launch().flips_shared);
    block.allocated_columns |= wanted << first;
    Access(warp).write(locate(warp, result, first_lane(warp.active)), &first, sizeof first, kWholeWarp);
  };
}

Action deallocate(Decoder& d) {
  take_one_block(d);
  d.type("b32");
  const Register address = d.source(32);
  return [address, size = d.source(32)](Warp& warp) {
    if (!warp.converge()) return;
    for (Word i = 0; i < warp.uniform<Word>(size); ++i) {
      const Word column = warp.uniform<Word>(address) + i;
      if (column >= Block::kTensorColumns || !warp.block.allocated_columns[column])
        warp.fail(End::IllegalInstruction, kWholeWarp, "frees tensor memory that is not allocated");
      warp.block.allocated_columns[column] = false;
    }
  };
}

// Where both halves of a warp store to the same cells, only what one of them leaves can race with another warp.
Word winning_half(Warp& warp, Access& access, const std::vector<Register>& registers) {
  constexpr Word kHalf = kLanes / 2;
  constexpr Word kFirst = (1U << kHalf) - 1;
  for (Word lane = kHalf; lane < kLanes; ++lane) {
    const auto differs = [&](Register each) {
      return warp.get<Word>(each, lane) != warp.get<Word>(each, lane - kHalf);
    };
    if (std::ranges::any_of(registers, differs))
      return access.note_competing_store(access.event(), static_cast<Who>(lane)) ? ~kFirst : kFirst;
  }
  return ~kFirst;
}

// tcgen05.ld, or tcgen05.st.
template <bool Loads>
Action transfer(Decoder& d) {
  const int shape = d.choose("32x32b 16x64b 16x32bx2 16x128b 16x256b");
  const std::vector<Word> repeats = d.take_numbers("x#");
  // Each half of a register then has a column of its own.
  const Word halves = d.take(Loads ? "pack::16b" : "unpack::16b") ? 2 : 1;
  d.type("b32");
  d.require(shape >= 0 && !repeats.empty() && repeats[0] != 0);
  const Word count = repeats[0] << std::max(0, shape - 2);
  std::vector<Register> registers = Loads ? d.results(32, count) : std::vector<Register>();
  const Address address = d.address(Space::Tensor);
  const auto split = static_cast<Word>(shape == 2 ? d.literal() : 0);
  if (!Loads) registers = d.sources(32, count);
  const bool overlaps = !Loads && shape == 2 && split == 0;
  return [=](Warp& warp) {
    if (!warp.converge()) return;
    const auto start = static_cast<Word>(locate(warp, address, first_lane(warp.active)).address);
    if (((start >> 16) + (shape == 0 ? 31 : 15)) / 32 != warp.index % 4 || (start >> 16) / 32 != warp.index % 4)
      warp.fail(End::IllegalInstruction, kWholeWarp, "accesses the lanes of tensor memory that belong to another warp");
    Access access(warp, Loads ? Unit::TensorLoad : Unit::TensorStore);
    for (const Word lane : EachLane(overlaps ? winning_half(warp, access, registers) : ~Word{0})) {
      for (Word i = 0; i < count; ++i) {
        const Word row = std::array{lane, lane % 2 * 8 + lane / 4, lane % 16, lane / 4 + i % 2 * 8,
                                    lane / 4 + i / 2 % 2 * 8}[static_cast<std::size_t>(shape)];
        const Word column = std::array{i, lane / 2 % 2 + 2 * i, i, lane % 4 + i / 2 * 4,
                                       i % 2 + lane % 4 * 2 + i / 4 * 8}[static_cast<std::size_t>(shape)];
        Word value = Loads ? 0 : warp.get<Word>(registers[i], lane);
        for (Word half = 0; half < halves; ++half) {
          const Location at = cell_at(start, row, column * halves + half + lane / 16 * split);
          Word cell = halves == 1 ? value : (value >> (16 * half)) & 0xFFFF;
          if (Loads) {
            access.read(at, &cell, sizeof cell, kWholeWarp);
            value |= (halves == 1 ? cell : cell & 0xFFFF) << (16 * half);
          } else {
            access.write(at, &cell, sizeof cell, kWholeWarp);
          }
        }
        if (Loads) warp.set(registers[i], lane, value);
      }
    }
    warp.count_steps(count);
  };
}

Action copy_from_shared(Decoder& d) {
  take_one_block(d);
  const int shape = d.choose("128x256b 128x128b 64x128b 32x128b");
  const int pairing = shape == 2 ? d.choose("warpx2::02_13 warpx2::01_23") : 0;
  d.require(shape >= 0 && pairing >= 0 && (shape == 3) == d.take("warpx4"));
  const Address address = d.address(Space::Tensor);
  return [=, descriptor = d.source(64)](Warp& warp) {
    for (const Word thread : EachLane(warp.active)) {
      Access access(warp, next_operation(warp));
      const SharedMatrix matrix = SharedMatrix::of_blackwell(warp.block, warp.get<Bits>(descriptor, thread));
      const auto start = static_cast<Word>(locate(warp, address, thread).address);
      for (Word lane = 0; lane < Block::kTensorLanes; ++lane) {
        const Word row = shape < 2      ? lane
                         : shape == 3   ? lane % 32
                         : pairing == 0 ? lane % 64
                                        : lane / 64 * 32 + lane % 32;
        for (Word byte = 0; byte < (shape == 0 ? 32U : 16U); byte += 16) {
          std::array<Word, 4> words{};
          access.read(matrix.chunk(row, byte, false), words.data(), sizeof words, kWholeWarp);
          for (Word i = 0; i < words.size(); ++i)
            access.write(cell_at(start, lane, byte / 4 + i), &words.at(i), 4, kWholeWarp);
        }
      }
      warp.count_steps(16);
    }
  };
}

enum class MmaKind : std::uint8_t { F16, Tf32, F8f6f4, I8, Mxf8f6f4, Mxf4, Mxf4nvf4 };

// An instruction descriptor.
struct MmaForm {
  MmaForm(const Warp& warp, MmaKind kind, Word descriptor) : bits_(descriptor) {
    constexpr std::array<std::array<std::string_view, 8>, 7> kOperands{{{"f16", "bf16"},
                                                                        {"", "", "tf32"},
                                                                        {"e4m3", "e5m2", "", "e2m3", "e3m2", "e2m1"},
                                                                        {"u8", "s8"},
                                                                        {"e4m3", "e5m2", "", "e2m3", "e3m2", "e2m1"},
                                                                        {"", "e2m1"},
                                                                        {"", "e2m1"}}};
    const auto& names = kOperands.at(static_cast<std::size_t>(kind));
    operands = {find_type(names.at(field(7, 3))), find_type(names.at(field(10, 3)))};
    sum = find_type(kind >= MmaKind::Mxf8f6f4 ? "f32" : std::array{"f16", "f32", "s32", ""}.at(field(4, 2)));
    if (operands[0] == nullptr || operands[1] == nullptr || sum == nullptr ||
        sum->is_float() == (kind == MmaKind::I8) || (m() != 64 && m() != 128) || n() == 0 || n() > 256)
      warp.fail(End::IllegalInstruction, kWholeWarp,
                fmt::format("has the instruction descriptor {:#x}, which is not valid", descriptor));
    if (field(2, 1) != 0 || (kind >= MmaKind::Mxf4 && field(31, 1) != 0))
      throw Refusal("tcgen05.mma that is sparse, or has a K of 96");
    bits = kind >= MmaKind::Mxf4 ? 4 : std::max<Word>(8, operands[0]->element_bits);
  }

  Word field(int at, int size) const { return (bits_ >> at) & ((1U << size) - 1); }
  Word m() const { return field(24, 5) << 4; }
  Word n() const { return field(17, 6) << 3; }

  std::array<const Type*, 2> operands{};
  const Type* sum;
  Word bits;  // of an operand's element

 private:
  Word bits_;
};

struct Mma {
  MmaKind kind;
  Address sums;
  std::optional<Address> a_in_tensor_memory = {};
  Register a = {};
  Register b = {};
  Register descriptor = {};
  std::vector<Address> scales = {};
  Word scale_count = 1;
  Register adds = {};

  // Line i has its scales in lane i % 32 of each quarter of the lanes, and in column i / 32.
  void read_scales(Access& access, const MmaForm& form, Word address, Word first_line, Word quarter, Word first_byte,
                   Slab& slab) const {
    slab.scales.clear();
    for (Word line = first_line; line < first_line + slab.lines.size(); ++line) {
      Word word = 0;
      access.read(cell_at(address, 32 * quarter + line % 32, line / 32), &word, sizeof word, kWholeWarp);
      for (Word i = 0; i < scale_count; ++i)
        slab.scales.push_back(scale_of(word >> ((first_byte + i) % 4 * 8), form.field(23, 1) != 0));
    }
  }

  Slab read_a(const Warp& warp, Word thread, Access& access, const MmaForm& form, Word quarter) const {
    const Word rows = form.m() / 4;
    const Type& type = *form.operands[0];
    if (!a_in_tensor_memory) {
      return SharedMatrix::of_blackwell(warp.block, warp.get<Bits>(a, thread))
          .read(access, type, form.bits, quarter * rows, rows, form.field(15, 1) != 0);
    }
    Slab slab{&type, form.bits, 8 * Slab::kLineBytes / form.bits, {}};
    if (type.element_bits < form.bits) slab.shift = 2;
    slab.lines.resize(rows);
    const auto start = static_cast<Word>(locate(warp, *a_in_tensor_memory, thread).address);
    for (Word i = 0; i < 8 * rows; ++i)
      access.read(cell_at(start, 32 * quarter + i / 8, i % 8), &slab.lines[i / 8].at(i % 8 * 4UL), 4, kWholeWarp);
    return slab;
  }

  // Each quarter of the lanes has a quarter of the rows.
  void run(Warp& warp, Word thread) const {
    const MmaForm form(warp, kind, warp.get<Word>(descriptor, thread));
    const auto start = [&](const Address& address) { return static_cast<Word>(locate(warp, address, thread).address); };
    const TensorCore core = TensorCore::of(warp.grid().program.module.capability, static_cast<int>(form.bits));
    Access access(warp, next_operation(warp));
    Slab columns = SharedMatrix::of_blackwell(warp.block, warp.get<Bits>(b, thread))
                       .read(access, *form.operands[1], form.bits, 0, form.n(), form.field(16, 1) != 0);
    columns.is_negated = form.field(14, 1) != 0;
    for (Word quarter = 0; quarter < 4; ++quarter) {
      Slab rows = read_a(warp, thread, access, form, quarter);
      rows.is_negated = form.field(13, 1) != 0;
      if (!scales.empty()) {
        read_scales(access, form, start(scales[0]), 32 * quarter, quarter, form.field(29, 2), rows);
        read_scales(access, form, start(scales[1]), 0, quarter, form.field(4, 2), columns);
      }
      std::vector<Word> values(rows.lines.size() * form.n());
      const auto for_each_sum = [&, first = start(sums)](const auto& move) {
        for (Word row = 0; row < rows.lines.size(); ++row) {
          for (Word column = 0; column < form.n(); ++column)
            move(cell_at(first, 32 * quarter + row, column), &values[row * form.n() + column]);
        }
      };
      if (warp.get<bool>(adds, thread))
        for_each_sum([&](Location at, Word* value) { access.read(at, value, 4, kWholeWarp); });
      multiply_slabs(warp, rows, columns, core, *form.sum, form.field(3, 1) != 0, values);
      for_each_sum([&](Location at, const Word* value) { access.write(at, value, 4, kWholeWarp); });
    }
  }
};

Action multiply(Decoder& d) {
  take_one_block(d);
  const int kind = d.choose("kind::f16 kind::tf32 kind::f8f6f4 kind::i8 kind::mxf8f6f4 kind::mxf4 kind::mxf4nvf4");
  d.require(kind >= 0);
  Mma mma{static_cast<MmaKind>(kind), d.address(Space::Tensor)};
  if (d.next_is(Operand::Kind::Address)) {
    mma.a_in_tensor_memory = d.address(Space::Tensor);
  } else {
    mma.a = d.source(64);
  }
  mma.b = d.source(64);
  mma.descriptor = d.source(32);
  if (mma.kind >= MmaKind::Mxf8f6f4) {
    d.require(d.take("block_scale"));
    const int vector = d.choose("scale_vec::1X scale_vec::2X scale_vec::4X block16 block32");
    mma.scale_count = vector >= 0 && vector < 3       ? 1U << vector
                      : vector == 3                   ? 4
                      : mma.kind == MmaKind::Mxf8f6f4 ? 1
                                                      : 2;
    mma.scales = {d.address(Space::Tensor), d.address(Space::Tensor)};
  }
  mma.adds = d.source(1);
  if (mma.kind != MmaKind::I8) d.allow(kPublishedCores);
  return [mma](Warp& warp) {
    for (const Word thread : EachLane(warp.active)) mma.run(warp, thread);
  };
}

// The arrival happens once the tensor core has finished what it was given so far.
Action commit(Decoder& d) {
  take_one_block(d);
  d.require(d.take("mbarrier::arrive::one"));
  const Space space = d.space();
  d.type("b64");
  const Address address = mbarrier_address(d, d.operand(), space);
  const std::optional<Register> mask = d.take("multicast::cluster") ? std::optional(d.source(16)) : std::nullopt;
  return [=](Warp& warp) {
    Access access(warp, true);
    warp.tick();
    Clock clock = warp.clock;
    clock.raise(warp.block.tensor_core, warp.block.tensor_core_time);
    for (const Word lane : EachLane(warp.active)) {
      for (const Bits at : multicast(warp, locate(warp, address, lane).address, mask, lane))
        signal(warp, use_mbarrier(warp, access, at), clock, 1, 0);
    }
  };
}

Action without_effect(Decoder& d) {
  if (d.has("cta_group::1")) take_one_block(d);
  return [](Warp&) {};
}

constexpr std::array kDefinitions{
    Definition{"tcgen05.alloc", allocate},
    Definition{"tcgen05.dealloc", deallocate},
    Definition{"tcgen05.relinquish_alloc_permit", without_effect},
    Definition{"tcgen05.ld.sync.aligned", transfer<true>},
    Definition{"tcgen05.st.sync.aligned", transfer<false>},
    Definition{"tcgen05.cp", copy_from_shared},
    Definition{"tcgen05.mma", multiply},
    Definition{"tcgen05.commit", commit},
    // PTX asks for these around a barrier, but the hardware does without them.
    Definition{"tcgen05.fence::before_thread_sync", without_effect},
    Definition{"tcgen05.fence::after_thread_sync", without_effect},
};

}  // namespace

Definitions tensor_memory_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
