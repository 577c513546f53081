// Pointer arithmetic, loads and stores.
#include "kernel/ops/access.h"

#include <bit>
#include <optional>

#include "kernel/ops/lists.h"
#include "kernel/ops/needs.h"

namespace tridiff {
namespace {

Allowed pointer_to(std::size_t buffer, Int index) {
  if (index <= -Address::kReach || index >= Address::kReach) return Allowed::any();
  return Allowed::exact(Address{buffer, static_cast<std::int64_t>(index)}.pointer());
}

// Nothing if one of them goes out of reach.
std::optional<Tile> moved_plainly(std::vector<Bits> pointers, DType type, const std::vector<Bits>& offsets) {
  const Bits sign = is_signed(type) ? sign_bit(type) : 0;
  const Bits bias = is_signed(type) ? Address::kReach : 0;
  Bits far = 0;
  for (std::size_t i = 0; i < pointers.size(); ++i) {
    const Bits offset = (offsets[i] ^ sign) - sign;
    const Bits to = pointers[i] + offset;
    far |= (offset + bias) | (to ^ pointers[i]) | (to ^ (to - 1));
    pointers[i] = to;
  }
  if (far >> Address::kIndexBits != 0) return {};
  return Tile(std::move(pointers));
}

// addptr(pointer, offset), in elements.
constexpr Op kAddPtr{
    .name = "addptr",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(2);
      require(s.operands[0].pointer && s.operands[1].is(kIntegers), "takes a pointer and an integer");
      return {s.operands[0].with_shape(common_shape(s.operands[0].shape, s.operands[1].shape))};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Shape& shape = frame.type(s.results[0]).shape;
          const DType offset_type = frame.type(s.operands[1]).dtype;
          const TileRef pointers = frame.get(s.operands[0], shape);
          const TileRef offsets = frame.get(s.operands[1], shape);
          if (pointers->is_plain() && offsets->is_plain()) {
            if (std::optional<Tile> moved = moved_plainly(pointers->bits(), offset_type, offsets->bits())) {
              frame.set(s.results[0], std::move(*moved));
              return;
            }
          }
          Tile result(pointers->size());
          for (std::size_t i = 0; i < result.size(); ++i) {
            const Address from = Address::of(pointers->bits()[i]);
            const Int index = from.index + to_int(offset_type, offsets->bits()[i]);
            result.set(
                i, {pointers->is_exact(i) && offsets->is_exact(i) ? pointer_to(from.buffer, index) : Allowed::any()});
          }
          frame.set(s.results[0], std::move(result));
        },
    .print = [](Printer& p, const Statement& s) { p.define(s, p.fill("{0} + {1}", s.operands, Literals::Natural)); },
    .is_plumbing = true,
    .layouts = Layouts::Keeps,
};

// cast_pointer(pointer[, bytes]). With a number of bytes to move by, it goes through an int64.
constexpr Op kCastPointer{
    .name = "cast_pointer",
    .attrs = "to",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1, 2);
      const Type& from = s.operands[0];
      require(from.pointer && from.dtype != DType::I1 && s.attrs.dtype("to") != DType::I1,
              "casts between pointers to numbers");
      require(s.operands.size() == 1 || s.operands[1].is({DType::I32, DType::I64}), "moves by an int32 or an int64");
      return {{s.attrs.dtype("to"), common_shape(from.shape, s.operands.back().shape), true}};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Type& type = frame.type(s.results[0]);
          const int from_size = size_of(frame.type(s.operands[0]).dtype);
          const TileRef pointers = frame.get(s.operands[0], type.shape);
          const TileRef bytes = s.operands.size() > 1 ? frame.get(s.operands[1], type.shape)
                                                      : std::make_shared<const Tile>(pointers->size());
          Tile result(pointers->size());
          for (std::size_t i = 0; i < result.size(); ++i) {
            const Address from = Address::of(pointers->bits()[i]);
            const Int byte =
                Int{from.index} * from_size + to_int(frame.type(s.operands.back()).dtype, bytes->bits()[i]);
            const bool known = pointers->is_exact(i) && bytes->is_exact(i) && byte % size_of(type.dtype) == 0;
            result.set(i, {known ? pointer_to(from.buffer, byte / size_of(type.dtype)) : Allowed::any()});
          }
          frame.set(s.results[0], std::move(result));
        },
    .print =
        [](Printer& p, const Statement& s) {
          std::string from = p.operand(s.operands[0]);
          if (s.operands.size() > 1)
            from = fmt::format("({}.to(tl.int64) + {})", from, p.operand(s.operands[1], Literals::Natural));
          p.define(s, fmt::format("{}.to(tl.pointer_type({}))", from, format_of(p.type(s.results[0]).dtype).spelling));
        },
    .layouts = Layouts::Keeps,
};

// The element of `type` at this index, from a buffer of another type. Memory is little-endian.
Allowed load_as(Memory& memory, DType type, Address address) {
  const DType held = memory.type_of(address.buffer);
  require(held != DType::I1, "an int1 is not read as another type");
  const int shift = std::countr_zero(static_cast<unsigned>(size_of(held)));
  Bits bits = 0;
  for (int byte = 0; byte < size_of(type); byte += size_of(held)) {
    const std::int64_t at = address.index * size_of(type) + byte;
    const Allowed part = memory.load({address.buffer, at >> shift, address.lane});
    if (!part.is_exact()) return Allowed::any();
    bits |= part.lo >> (8 * (at & (size_of(held) - 1))) << (8 * byte);
  }
  return Allowed::exact(bits & all_ones(type));
}

void store_as(Memory& memory, DType type, Address address, const Allowed& value) {
  const DType held = memory.type_of(address.buffer);
  require(size_of(type) >= size_of(held), "a store through a cast pointer must fill whole elements of its buffer");
  const int parts = size_of(type) / size_of(held);
  for (int part = 0; part < parts; ++part) {
    memory.store(
        {address.buffer, address.index * parts + part, address.lane},
        value.is_exact() ? Allowed::exact((value.lo >> (part * width_of(held))) & all_ones(held)) : Allowed::any());
  }
}

std::string cache_keywords(const Statement& s) {
  return text_keyword(s, "cache_modifier") + text_keyword(s, "eviction_policy") + flag_keyword(s, "volatile") +
         text_keyword(s, "sem");
}

// No more than one, since PTX has no instruction for most pairs.
void check_caching(const TypeQuery& s, std::string_view modifiers) {
  s.choice("cache_modifier", modifiers);
  s.choice("eviction_policy", "evict_first evict_last");
  s.attrs.flag("volatile");
  require(s.attrs.items.size() <= 1, "takes at most one hint about caching, or else a \"sem\"");
}

// An access with a "sem" is atomic. A case must not rely on that, so it means the same as a plain one.
std::string function_of(const Statement& s) {
  return fmt::format("tl.{}{}", s.attrs.has("sem") ? "atomic_" : "", s.op->name);
}

// load(pointer[, mask[, other]]). Without `other`, a masked-off lane is undefined.
constexpr Op kLoad{
    .name = "load",
    .requests = "cache_modifier eviction_policy volatile sem",
    .needs = {Need{"atomic_load", has_attr<"sem">}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1, s.attrs.has("sem") ? 2 : 3);
      s.choice("sem", "relaxed acquire");
      check_caching(s, ".ca .cg .cv");
      return {infer_access(s, 1)};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Access access(frame, s, 1);
          const TileRef other = s.operands.size() > 2 ? access.data(2) : nullptr;
          const DType type = frame.type(s.results[0]).dtype;
          Memory& memory = *frame.launch().memory;
          Tile result(access.size());
          const std::optional<Addresses> all = access.plainly();
          if (all) memory.load_all(*all, result);
          const bool is_done = all && all->mask == nullptr;
          for (std::size_t i = 0; i < result.size() && !is_done; ++i) {
            if (!access.is_on(i)) {
              result.set(i, other ? other->at(i) : Element{Allowed::any()});
            } else if (!all) {
              const Address address = access.target(i);
              result.set(
                  i, {memory.type_of(address.buffer) == type ? memory.load(address) : load_as(memory, type, address)});
            }
          }
          frame.set(s.results[0], std::move(result));
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::string other = s.operands.size() > 2 ? ", other=" + p.converted_argument(s.operands[2]) : "";
          p.define(s, fmt::format("{}({}{}{}{})", function_of(s), p.argument(s.operands[0]), mask_keyword(p, s, 1),
                                  other, cache_keywords(s)));
        },
    .reads_memory = true,
    .is_plumbing = true,
    .layouts = Layouts::Keeps,
};

// store(pointer, value[, mask]).
constexpr Op kStore{
    .name = "store",
    .requests = "cache_modifier eviction_policy sem",
    .needs = {Need{"atomic_store", has_attr<"sem">}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(2, 3);
      s.choice("sem", "relaxed release");
      check_caching(s, ".wb .cg .cs .wt");
      infer_access(s, 2);
      return {};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Access access(frame, s, 2);
          const TileRef values = access.data(1);
          const DType type = frame.type(s.operands[0]).dtype;
          Memory& memory = *frame.launch().memory;
          frame.count_work(access.size());
          if (const std::optional<Addresses> all = access.plainly()) {
            memory.store_all(*all, *values);
            return;
          }
          for (std::size_t i = 0; i < access.size(); ++i) {
            if (!access.is_on(i)) continue;
            const Address address = access.target(i);
            if (memory.type_of(address.buffer) == type) {
              memory.store(address, values->allowed(i));
            } else {
              store_as(memory, type, address, values->allowed(i));
            }
          }
        },
    .print =
        [](Printer& p, const Statement& s) {
          p.line(fmt::format("{}({}, {}{}{})", function_of(s), p.argument(s.operands[0]),
                             p.converted_argument(s.operands[1]), mask_keyword(p, s, 2), cache_keywords(s)));
        },
    .has_effect = true,
    .is_plumbing = true,
    .layouts = Layouts::Keeps,
};

// Orders one program's loads and stores, unless the program is spread over several blocks.
constexpr Op kBarrier{
    .name = "barrier",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(0);
      return {};
    },
    .run =
        [](Frame& frame, const Statement&) {
          frame.count_work(0);
          if (frame.launch().options.num_ctas == 1) frame.launch().memory->barrier();
        },
    .print = [](Printer& p, const Statement&) { p.line("tl.debug_barrier()"); },
    .has_effect = true,
    .layouts = Layouts::Keeps,
};

constexpr std::array kOps{kAddPtr, kCastPointer, kLoad, kStore, kBarrier};

}  // namespace

Type infer_access(const TypeQuery& s, std::size_t mask) {
  const Type& pointer = s.operands[0];
  require(pointer.pointer, "its first operand is not a pointer");
  for (std::size_t i = 1; i < s.operands.size(); ++i) {
    require(s.operands[i].is({i == mask ? DType::I1 : pointer.dtype}),
            i == mask ? "its mask is not an int1" : "its data is not of the pointer's element type");
    require(broadcasts_to(s.operands[i].shape, pointer.shape), "an operand does not broadcast to the pointer's shape");
  }
  return {pointer.dtype, pointer.shape};
}

std::string mask_keyword(const Printer& p, const Statement& s, std::size_t mask) {
  return s.operands.size() > mask ? ", mask=" + p.argument(s.operands[mask]) : "";
}

Access::Access(const Frame& frame, const Statement& s, std::size_t mask)
    : frame_(frame),
      statement_(s),
      shape_(frame.type(s.operands[0]).shape),
      pointers_(frame.get(s.operands[0])),
      mask_(s.operands.size() > mask ? data(mask) : nullptr) {}

std::optional<Addresses> Access::plainly() const {
  if (!pointers_->is_plain() || (mask_ && !mask_->is_plain())) return {};
  const std::vector<Bits>& pointers = pointers_->bits();
  Bits differing = 0;
  for (const Bits pointer : pointers) differing |= pointer ^ pointers.front();
  const DType held = frame_.launch().memory->type_of(Address::of(pointers.front()).buffer);
  if (differing >> Address::kIndexBits != 0 || held != frame_.type(statement_.operands[0]).dtype) return {};
  return Addresses{pointers, mask_ ? mask_->bits().data() : nullptr};
}

std::span<const Op> memory_ops() { return kOps; }

}  // namespace tridiff
