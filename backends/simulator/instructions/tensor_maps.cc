// The TMA unit: tensor maps, and bulk copies of boxes between global and shared memory.
#include <algorithm>

#include "backends/simulator/instructions/atomics.h"
#include "backends/simulator/instructions/barriers.h"
#include "backends/simulator/instructions/lists.h"
#include "backends/simulator/tensor_map.h"

namespace tridiff::ptx {
namespace {

using End = Result::End;

constexpr Word kChunk = 16;  // the unit moves this many bytes at once
// By TensorMap::element_type. Packed 4-bit elements, with and without padding, follow.
constexpr std::array<std::string_view, 13> kElementTypes{"u8",  "u16", "u32", "s32",  "u64",  "s64", "f16",
                                                         "f32", "f32", "f64", "bf16", "tf32", "tf32"};
constexpr Word kPacked = 13;
constexpr Word kPadded = 14;

Action replace_field(Decoder& d) {
  constexpr std::array<std::pair<Word, Word>, 11> kFields{{{offsetof(TensorMap, address), 1},
                                                           {offsetof(TensorMap, strides), 4},
                                                           {offsetof(TensorMap, sizes), 5},
                                                           {offsetof(TensorMap, box), 5},
                                                           {offsetof(TensorMap, steps), 5},
                                                           {offsetof(TensorMap, last_axis), 1},
                                                           {offsetof(TensorMap, element_type), 1},
                                                           {offsetof(TensorMap, interleave), 1},
                                                           {offsetof(TensorMap, swizzle), 1},
                                                           {offsetof(TensorMap, swizzle_atomicity), 1},
                                                           {offsetof(TensorMap, fills_with_nan), 1}}};
  const int field = d.choose(
      "global_address global_stride global_dim box_dim element_stride rank elemtype interleave_layout swizzle_mode "
      "swizzle_atomicity fill_mode");
  d.require(field >= 0 && d.take("b1024"));
  const Space space = d.space();
  const Word size = d.type(field < 2 ? "b64" : "b32").bytes();
  Address address = d.address(space);
  const auto [start, count] = kFields.at(static_cast<std::size_t>(field));
  const Bits axis = count > 1 ? d.literal() : 0;
  d.require(axis < count);
  address.offset += start + axis * size;
  // The ptxas of CUDA 12.5 and before takes a stride in units of 16 bytes.
  const int shift = field == 1 && d.program().module.version <= 85 ? 4 : 0;
  return [=, source = d.source(8 * size)](Warp& warp) {
    Access access(warp);
    for (const Word lane : EachLane(warp.active)) {
      const std::array<Bits, 2> value{warp.bits(source, lane) << shift};
      access.write(locate(warp, address, lane), value.data(), size, static_cast<Who>(lane));
    }
  };
}

TensorMap read_map(Access& access, Location at) {
  TensorMap map{};
  access.require_alignment(at, 64, kWholeWarp);
  for (Word i = 0; i < sizeof map; i += kChunk)
    access.read({at.space, at.address + i}, reinterpret_cast<char*>(&map) + i, kChunk, kWholeWarp);
  return map;
}

Action publish_map(Decoder& d) {
  memory_order(d, true);
  d.require(d.space() == Space::Global && d.space() == Space::Shared && d.take("tensormap::generic") &&
            d.take("sync") && d.take("aligned"));
  const Address to = d.address(Space::Global);
  const Address from = d.address(Space::Shared);
  d.require(d.literal() == sizeof(TensorMap));
  return [=](Warp& warp) {
    if (!warp.converge()) return;
    Access access(warp);
    const TensorMap map = read_map(access, locate(warp, from, first_lane(warp.active)));
    const Location at = locate(warp, to, first_lane(warp.active));
    for (Word i = 0; i < sizeof map; i += kChunk)
      access.write({at.space, at.address + i}, reinterpret_cast<const char*>(&map) + i, kChunk, kWholeWarp);
    warp.tick();
  };
}

// One box of a tensor, with the hardware's checks.
class Box {
 public:
  // With `gathers`, the coordinates are a column and four rows.
  Box(const Warp& warp, const TensorMap& map, std::vector<std::int64_t> coordinates, bool gathers, bool stores)
      : map_(map), coordinates_(std::move(coordinates)), gathers_(gathers) {
    const auto require = [&](bool condition, std::string_view problem) {
      if (!condition) warp.fail(End::IllegalInstruction, kWholeWarp, problem);
    };
    require(map.last_axis + 1 == (gathers ? 2 : coordinates_.size()), "has another rank than its tensor map");
    require(map.element_type <= kPadded + 1 && map.swizzle <= 4, "uses a tensor map that is not valid");
    if (map.interleave != 0 || map.swizzle_atomicity != 0 || map.swizzle > 3 || map.element_type > kPadded)
      throw Refusal("tensor maps with an interleaved layout, 6-bit elements or a swizzle of another kind");
    bits_ = map.element_type < kPacked ? type().bits() : 4;
    for (Word axis = 0; axis <= map.last_axis; ++axis) {
      require(map.box.at(axis) >= 1 && map.box.at(axis) <= 256, "uses a box with a size outside 1 to 256");
      if (map.steps.at(axis) != 1) throw Refusal("tensor maps with an element stride");
      rows_ *= axis == 0 ? 1 : gathers ? 4 : map.box.at(axis);
    }
    require(map.box[0] * bits_ % (8 * chunk()) == 0, "uses a box whose rows are no multiple of 16 bytes");
    require(coordinates_[0] * bits_ % (8L * chunk()) == 0,
            "starts within a row at an offset that is no multiple of 16 bytes");
    require(!stores || std::ranges::min(coordinates_) >= 0, "stores at a negative coordinate");
    chunks_ = map.box[0] * bits_ / (8 * chunk());
    require(std::cmp_less_equal(rows_ * chunks_ * kChunk, warp.block.shared.bytes.size()),
            "uses a box that is larger than shared memory");
    require(map.swizzle == 0 || chunks_ * kChunk <= span(), "uses a box whose rows are longer than its swizzle");
    if (map.swizzle != 0 && chunks_ * kChunk != span())
      throw Refusal("boxes whose rows are shorter than their swizzle");
  }

  const Type& type() const { return type_named(kElementTypes.at(map_.element_type < kPacked ? map_.element_type : 0)); }
  // The bytes of global memory in each 16 of shared memory.
  Word chunk() const { return map_.element_type == kPadded ? kChunk / 2 : kChunk; }
  std::int64_t bytes() const { return rows_ * chunks_ * chunk(); }

  // Calls `move` with each chunk's shared address, its global address, and how many of its bytes are in the tensor.
  template <typename Move>
  void for_each_chunk(Bits shared, const Move& move) const {
    const std::int64_t row_bytes = std::int64_t{map_.sizes[0]} * bits_ / 8;
    for (std::int64_t row = 0; row < rows_; ++row) {
      Bits address = map_.address;
      bool is_inside = true;
      std::int64_t rest = row;
      for (Word axis = 1; axis <= map_.last_axis; rest /= map_.box.at(axis++)) {
        const std::int64_t place =
            gathers_ ? coordinates_[static_cast<std::size_t>(1 + row)] : coordinates_[axis] + rest % map_.box.at(axis);
        is_inside &= place >= 0 && std::cmp_less(place, map_.sizes.at(axis));
        address += static_cast<Bits>(place) * map_.strides.at(axis - 1);
      }
      for (std::int64_t i = 0; std::cmp_less(i, chunks_); ++i, shared += kChunk) {
        const std::int64_t offset = coordinates_[0] * bits_ / 8 + i * chunk();
        const std::int64_t inside =
            is_inside && offset >= 0 ? std::clamp<std::int64_t>(row_bytes - offset, 0, chunk()) : 0;
        move(swizzled(static_cast<Word>(shared), span()), Location{Space::Global, address + static_cast<Bits>(offset)},
             static_cast<Word>(inside));
      }
    }
  }

 private:
  Word span() const { return kChunk << map_.swizzle; }

  const TensorMap& map_;
  std::vector<std::int64_t> coordinates_;
  bool gathers_;
  Word bits_ = 0;  // of an element
  std::int64_t rows_ = 1;
  Word chunks_ = 0;  // in a row
};

struct TensorOperand {
  TensorOperand(Decoder& d, std::size_t rank, bool four_rows) : gathers(four_rows) {
    const Operand& operand = d.operand();
    map = d.address(operand, Space::Generic, 2);
    coordinates = d.sources(operand.items[1], 32, gathers ? 5 : rank);
  }

  std::vector<std::int64_t> place(const Warp& warp, Word lane) const {
    std::vector<std::int64_t> values;
    values.reserve(coordinates.size());
    for (const Register each : coordinates) values.push_back(warp.get<int>(each, lane));
    return values;
  }

  bool gathers;
  Address map{};
  std::vector<Register> coordinates;
};

// Elements outside the tensor are zeros or NaNs, and tf32 is rounded on the way.
void finish_chunk(const TensorMap& map, const Type& type, std::array<char, kChunk>& bytes, Word inside) {
  for (Word i = inside; map.fills_with_nan != 0 && i < kChunk; ++i)
    bytes.at(i) = static_cast<char>(i % 2 == 0 ? 0xF7 : 0x7F);
  if (type.name != "tf32") return;
  auto words = std::bit_cast<std::array<Word, kChunk / 4>>(bytes);
  for (Word& word : words)
    word = (word & 0x7F800000) == 0x7F800000 ? word : (word + 0xFFF + ((word >> 13) & 1)) & ~0x1FFFU;
  bytes = std::bit_cast<std::array<char, kChunk>>(words);
}

Action load_box(Decoder& d, std::size_t rank) {
  d.require(d.space() == Space::Global && d.take("mbarrier::complete_tx::bytes"));
  d.choose("cta_group::1 cta_group::2");
  const Address to = d.address(Space::Cluster);
  const TensorOperand tensor(d, rank, d.take("tile::gather4"));
  const Address barrier_address = d.address(Space::Cluster);
  const std::optional<Register> mask = d.take("multicast::cluster") ? std::optional(d.source(16)) : std::nullopt;
  return [=](Warp& warp) {
    for (const Word lane : EachLane(warp.active)) {
      Access issuer(warp, true);
      const TensorMap map = read_map(issuer, locate(warp, tensor.map, lane));
      const Box box(warp, map, tensor.place(warp, lane), tensor.gathers, false);
      const Type& type = box.type();
      const std::vector<Bits> targets = multicast(warp, locate(warp, to, lane).address, mask, lane);
      const std::vector<Bits> barriers = multicast(warp, locate(warp, barrier_address, lane).address, mask, lane);
      for (std::size_t i = 0; i < targets.size(); ++i) {
        Mbarrier& barrier = use_mbarrier(warp, issuer, barriers[i]);
        Access access(warp, warp.event(Unit::BulkLoad, barrier.agent, ++barrier.copies));
        access.require_alignment({Space::Shared, targets[i]}, 128, kWholeWarp);
        box.for_each_chunk(targets[i], [&](Word shared, Location global, Word inside) {
          std::array<char, kChunk> bytes{};
          access.read_part(global, bytes.data(), inside, kWholeWarp);
          finish_chunk(map, type, bytes, inside);
          access.write({Space::Cluster, shared}, bytes.data(), kChunk, kWholeWarp);
        });
        barrier.gathering.raise(barrier.agent, barrier.copies);
        signal(warp, barrier, warp.clock, 0, box.bytes());
        warp.count_steps(static_cast<std::size_t>(box.bytes()) / 128);
      }
    }
  };
}

// The unit stores whole chunks, even where a row of the tensor ends within one.
Action store_box(Decoder& d, std::size_t rank, std::optional<Reduction> reduction) {
  d.require(d.space() == Space::Shared && d.take("bulk_group"));
  const TensorOperand tensor(d, rank, d.take("tile::scatter4"));
  const Address from = d.address(Space::Shared);
  if (reduction) d.allow(kOpenOrder);
  return [=](Warp& warp) {
    for (const Word lane : EachLane(warp.active)) {
      Access issuer(warp);
      const TensorMap map = read_map(issuer, locate(warp, tensor.map, lane));
      const Box box(warp, map, tensor.place(warp, lane), tensor.gathers, true);
      const Type& type = box.type();
      if (reduction && type.is_float() && (type.name == "tf32" || *reduction > Reduction::Max))
        throw Refusal("a bulk reduction of this kind on {}", type.name);
      // Measured on an H100, which takes u64 and s32.
      if (type.name == "s64" &&
          (reduction == Reduction::And || reduction == Reduction::Or || reduction == Reduction::Xor))
        warp.fail(End::IllegalInstruction, kWholeWarp, "makes a bitwise reduction through a tensor map of s64");
      Access reader(warp, Unit::BulkRead);
      Access writer(warp, Unit::BulkWrite, reduction.has_value());
      reader.require_alignment(locate(warp, from, lane), 128, kWholeWarp);
      box.for_each_chunk(locate(warp, from, lane).address, [&](Word shared, Location global, Word inside) {
        if (inside == 0) return;
        std::array<char, kChunk + sizeof(Bits)> bytes{};
        reader.read({Space::Shared, shared}, bytes.data(), kChunk, kWholeWarp);
        if (!reduction) writer.write(global, bytes.data(), box.chunk(), kWholeWarp);
        for (Word at = 0; reduction && at < kChunk; at += type.bytes()) {
          Bits operand = 0;
          std::memcpy(&operand, &bytes.at(at), sizeof operand);
          writer.update({Space::Global, global.address + at}, type.bytes(), kWholeWarp,
                        [&](Bits old) { return reduce(*reduction, type, old, operand, 0, type.name == "f32"); });
        }
      });
      warp.count_steps(static_cast<std::size_t>(box.bytes()) / 128);
    }
  };
}

template <bool Reduces>
Action copy_box(Decoder& d) {
  const int last_axis = d.choose("1d 2d 3d 4d 5d");
  d.require(last_axis >= 0);
  const std::size_t rank = static_cast<std::size_t>(last_axis) + 1;
  d.take("tile");
  const bool has_policy = d.take("L2::cache_hint");
  const bool stores = d.space() == Space::Global;
  d.require(stores || !Reduces);
  Action action =
      stores ? store_box(d, rank, Reduces ? std::optional(reduction_of(d)) : std::nullopt) : load_box(d, rank);
  if (has_policy) d.source(64);
  return action;
}

constexpr std::array kDefinitions{
    Definition{"tensormap.replace.tile", replace_field},
    Definition{"tensormap.cp_fenceproxy", publish_map},
    Definition{"cp.async.bulk.tensor", copy_box<false>},
    Definition{"cp.reduce.async.bulk.tensor", copy_box<true>},
};

}  // namespace

Definitions tensor_map_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
