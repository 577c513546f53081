// Pointer arithmetic, loads and stores.
#include "kernel/ops/access.h"

#include "kernel/ops/lists.h"

namespace tridiff {
namespace {

// addptr(pointer, offset), in elements.
constexpr Op kAddPtr{
    .name = "addptr",
    .infer = [](const Signature& s) -> Types {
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
          Tile result(pointers->size());
          for (std::size_t i = 0; i < result.size(); ++i) {
            const Address from = Address::of(pointers->bits()[i]);
            const Int index = from.index + to_int(offset_type, offsets->bits()[i]);
            const bool known =
                pointers->is_exact(i) && offsets->is_exact(i) && index > -Address::kReach && index < Address::kReach;
            result.set(i, {known ? Allowed::exact(Address{from.buffer, static_cast<std::int64_t>(index)}.pointer())
                                 : Allowed::any()});
          }
          frame.set(s.results[0], std::move(result));
        },
    .print = [](Printer& p, const Statement& s) { p.define(s, p.fill("{0} + {1}", s.operands, Literals::Natural)); },
    .is_plumbing = true,
};

// load(pointer[, mask[, other]]). Without `other`, a masked-off lane is undefined.
constexpr Op kLoad{
    .name = "load",
    .infer = [](const Signature& s) -> Types {
      s.expect(1, 3);
      return {infer_access(s, 1)};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Access access(frame, s, 1);
          const TileRef other = s.operands.size() > 2 ? access.data(2) : nullptr;
          Tile result(access.size());
          for (std::size_t i = 0; i < result.size(); ++i) {
            if (access.is_on(i)) {
              result.set(i, {frame.launch().memory->load(access.address(i))});
            } else {
              result.set(i, other ? other->at(i) : Element{Allowed::any()});
            }
          }
          frame.set(s.results[0], std::move(result));
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::string other =
              s.operands.size() > 2 ? ", other=" + p.argument(s.operands[2], Literals::Natural) : "";
          p.define(s, fmt::format("tl.load({}{}{})", p.argument(s.operands[0]), mask_keyword(p, s, 1), other));
        },
    .reads_memory = true,
    .is_plumbing = true,
};

// store(pointer, value[, mask]).
constexpr Op kStore{
    .name = "store",
    .infer = [](const Signature& s) -> Types {
      s.expect(2, 3);
      infer_access(s, 2);
      return {};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Access access(frame, s, 2);
          const TileRef values = access.data(1);
          frame.count_work(access.size());
          for (std::size_t i = 0; i < access.size(); ++i) {
            if (access.is_on(i)) frame.launch().memory->store(access.address(i), values->allowed(i));
          }
        },
    .print =
        [](Printer& p, const Statement& s) {
          p.line(fmt::format("tl.store({}, {}{})", p.argument(s.operands[0]),
                             p.argument(s.operands[1], Literals::Natural), mask_keyword(p, s, 2)));
        },
    .has_effect = true,
    .is_plumbing = true,
};

constexpr std::array kOps{kAddPtr, kLoad, kStore};

}  // namespace

Type infer_access(const Signature& s, std::size_t mask) {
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

std::span<const Op> memory_ops() { return kOps; }

}  // namespace tridiff
