// Block pointers and tensor descriptors: a tile-sized window onto a strided tensor in memory.
#include <algorithm>
#include <numeric>

#include "kernel/model/frame.h"
#include "kernel/ops/access.h"
#include "kernel/ops/lists.h"
#include "kernel/ops/needs.h"
#include "kernel/printing/source.h"
#include "kernel/program/host_descriptors.h"

namespace tridiff {
namespace {

using Ids = std::span<const ValueId>;

// A window's value. In a tile it is the base, and then the sizes, the strides and the offsets.
class View {
 public:
  View(const Frame& frame, ValueId id) : type_(frame.type(id)), words_(frame.get(id)->bits()) {}

  // From a statement's base, sizes, and as many of the strides and offsets as it has.
  View(const Frame& frame, const Statement& s)
      : type_(frame.type(s.results[0])), words_{frame.address(s.operands[0]).pointer()} {
    for (const ValueId id : Ids(s.operands).subspan(1))
      words_.push_back(static_cast<Bits>(frame.steering(id, "a window's size, stride or offset")));
    if (type_.window == Window::Descriptor) words_.push_back(1);
    words_.resize(1 + 3 * rank());
  }

  std::size_t rank() const { return type_.shape.size(); }
  Address base() const { return Address::of(words_[0]); }
  std::int64_t size(std::size_t axis) const { return static_cast<std::int64_t>(words_[1 + axis]); }
  std::int64_t stride(std::size_t axis) const { return static_cast<std::int64_t>(words_[1 + rank() + axis]); }
  std::int64_t offset(std::size_t axis) const { return static_cast<std::int64_t>(words_[1 + 2 * rank() + axis]); }
  bool is_aligned(std::int64_t elements) const { return elements * size_of(type_.dtype) % 16 == 0; }
  Tile tile() const { return Tile(words_); }

  void move(std::size_t axis, Int by) {
    const Int moved = offset(axis) + by;
    if (!fits(DType::I32, moved)) throw UndefinedBehaviour("a window's offset overflows");
    words_[1 + 2 * rank() + axis] = static_cast<Bits>(moved);
  }

  void move(const Frame& frame, Ids offsets) {
    for (std::size_t axis = 0; axis < rank(); ++axis) move(axis, frame.steering(offsets[axis], "a window's offset"));
  }

  // Calls `visit`, in order, with each element's position in the tile and its address, unless it lies outside
  // the tensor along a `checked` axis.
  template <typename Visit>
  void each(const Shape& checked, const Visit& visit) const {
    each_from(0, 0, base().index, checked, visit);
  }

  void store(const Frame& frame, ValueId value, const Shape& checked) const {
    const TileRef values = frame.get(value, type_.shape);
    frame.count_work(values->size());
    each(checked, [&](std::size_t i, Address address) { frame.launch().memory->store(address, values->allowed(i)); });
  }

 private:
  // `position` and `start` are what the earlier axes give.
  template <typename Visit>
  void each_from(std::size_t axis, std::int64_t position, Int start, const Shape& checked, const Visit& visit) const {
    const bool clips = std::ranges::count(checked, axis) != 0;
    const std::int64_t length = type_.shape[axis];
    const std::int64_t end = clips ? std::min(length, size(axis) - offset(axis)) : length;
    for (std::int64_t n = clips ? std::max<std::int64_t>(0, -offset(axis)) : 0; n < end; ++n) {
      const std::int64_t i = position * length + n;
      const Int index = start + Int{offset(axis) + n} * stride(axis);
      if (axis + 1 < rank()) {
        each_from(axis + 1, i, index, checked, visit);
        continue;
      }
      if (index <= -Address::kReach || index >= Address::kReach) throw UndefinedBehaviour("a window is out of bounds");
      visit(static_cast<std::size_t>(i),
            Address{base().buffer, static_cast<std::int64_t>(index), static_cast<std::uint32_t>(i)});
    }
  }

  Type type_;
  std::vector<Bits> words_;
};

// `each` calls its argument as View::each() does.
template <typename Each>
void load_padded(Frame& frame, ValueId result, const Allowed& padding, const Each& each) {
  Tile tile(static_cast<std::size_t>(count_of(frame.type(result).shape)));
  std::size_t done = 0;
  const auto pad_to = [&](std::size_t end) {
    while (done < end) tile.set(done++, {padding});
  };
  each([&](std::size_t i, Address address) {
    pad_to(i);
    tile.set(done++, {frame.launch().memory->load(address)});
  });
  pad_to(tile.size());
  frame.set(result, std::move(tile));
}

void expect_scalars(const TypeQuery& s, std::size_t first, std::size_t count) {
  s.expect(first + count);
  for (const Type& type : std::span(s.operands).subspan(first))
    require(type == Type{DType::I32}, "its sizes, strides and offsets are int32 scalars");
}

// `numbers` says how many follow the base, given the rank.
Type infer_window(const TypeQuery& s, Window window, std::size_t (*numbers)(std::size_t)) {
  const Shape& shape = s.attrs.list("shape");
  require(!shape.empty() && shape.size() <= 5, "its shape must have 1 to 5 axes");
  check_shape(shape);
  expect_scalars(s, 1, numbers(shape.size()));
  const Type& base = s.operands[0];
  require(base.pointer && base.is_scalar() && base.dtype != DType::I1, "its base is not a scalar pointer to numbers");
  return {base.dtype, shape, true, window};
}

// The type of the first operand's elements.
Type elements_of(const TypeQuery& s, Window window) {
  require(!s.operands.empty() && s.operands[0].window == window, "its first operand is not the right kind of window");
  return {s.operands[0].dtype, s.operands[0].shape};
}

std::string listed(const Printer& p, Ids ids) { return fmt::format("[{}]", p.arguments(ids, Literals::Natural)); }

Shape all_axes(std::size_t rank) {
  Shape axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

// make_block_ptr(base, sizes..., strides..., offsets...). "order" is only a hint about the strides.
constexpr Op kMakeBlockPtr{
    .name = "make_block_ptr",
    .attrs = "shape order",
    .needs = {Need{"make_block_ptr"}},
    .infer = [](const TypeQuery& s) -> Types {
      const Type type = infer_window(s, Window::Block, [](std::size_t rank) { return 3 * rank; });
      s.order("order", type.shape.size());
      return {type};
    },
    .run = [](Frame& frame, const Statement& s) { frame.set(s.results[0], View(frame, s).tile()); },
    .print =
        [](Printer& p, const Statement& s) {
          const std::size_t rank = s.attrs.list("shape").size();
          const auto part = [&](std::size_t i) { return listed(p, Ids(s.operands).subspan(1 + i * rank, rank)); };
          p.define(s,
                   fmt::format("tl.make_block_ptr({}, {}, {}, {}, {}, {})", p.argument(s.operands[0]), part(0), part(1),
                               part(2), python_tuple(s.attrs.list("shape")), python_tuple(s.attrs.list("order"))));
        },
    .is_plumbing = true,
};

// advance(block pointer, offsets...).
constexpr Op kAdvance{
    .name = "advance",
    .needs = {Need{"make_block_ptr"}},
    .infer = [](const TypeQuery& s) -> Types {
      expect_scalars(s, 1, elements_of(s, Window::Block).shape.size());
      return {s.operands[0]};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          View view(frame, s.operands[0]);
          view.move(frame, Ids(s.operands).subspan(1));
          frame.set(s.results[0], view.tile());
        },
    .print =
        [](Printer& p, const Statement& s) {
          p.define(s,
                   fmt::format("tl.advance({}, {})", p.argument(s.operands[0]), listed(p, Ids(s.operands).subspan(1))));
        },
    .takes_windows = true,
    .is_plumbing = true,
};

Shape checked_axes(const Attrs& attrs) { return attrs.has("boundary_check") ? attrs.list("boundary_check") : Shape(); }

Type infer_block_access(const TypeQuery& s) {
  const Type type = elements_of(s, Window::Block);
  const Shape checked = checked_axes(s.attrs);
  const bool ascending = std::ranges::adjacent_find(checked, std::greater_equal()) == checked.end();
  require(ascending && std::ranges::includes(all_axes(type.shape.size()), checked),
          "its boundary_check must list some of its axes, in order");
  return type;
}

std::string check_keyword(const Statement& s) {
  return checked_axes(s.attrs).empty() ? "" : ", boundary_check=" + python_tuple(checked_axes(s.attrs));
}

void check_padding(const TypeQuery& s, DType dtype) {
  s.choice("padding_option", kStandardFloats.has(dtype) ? "zero nan" : "zero");
}

// Without a "padding_option", an element outside the tensor is undefined.
constexpr Op kBlockLoad{
    .name = "block_load",
    .attrs = "boundary_check padding_option",
    .needs = {Need{"make_block_ptr"}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      check_padding(s, s.operands[0].dtype);
      return {infer_block_access(s)};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Allowed padding = !s.attrs.has("padding_option")            ? Allowed::any()
                                  : s.attrs.text("padding_option") == "nan" ? Allowed::nan()
                                                                            : Allowed::exact(0);
          load_padded(frame, s.results[0], padding,
                      [&](const auto& visit) { View(frame, s.operands[0]).each(checked_axes(s.attrs), visit); });
        },
    .print =
        [](Printer& p, const Statement& s) {
          p.define(s, fmt::format("tl.load({}{}{})", p.argument(s.operands[0]), check_keyword(s),
                                  text_keyword(s, "padding_option")));
        },
    .reads_memory = true,
    .takes_windows = true,
};

constexpr Op kBlockStore{
    .name = "block_store",
    .attrs = "boundary_check",
    .needs = {Need{"make_block_ptr"}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(2);
      require(infer_block_access(s) == s.operands[1], "its value is not of the window's type and shape");
      return {};
    },
    .run = [](Frame& frame,
              const Statement& s) { View(frame, s.operands[0]).store(frame, s.operands[1], checked_axes(s.attrs)); },
    .print =
        [](Printer& p, const Statement& s) {
          p.line(fmt::format("tl.store({}{})", p.arguments(s.operands), check_keyword(s)));
        },
    .has_effect = true,
    .takes_windows = true,
};

// make_descriptor(base, sizes..., all strides but the last, which is 1). The base and those strides
// are multiples of 16 bytes. Loads pad with zeros, and stores leave out what lies outside the tensor.
constexpr Op kMakeDescriptor{
    .name = "make_descriptor",
    .attrs = "shape",
    .requests = "host",
    .needs = {Need{"make_tensor_descriptor"}, Need{"descriptor.host", has_attr<"host">}},
    .infer = [](const TypeQuery& s) -> Types {
      s.attrs.flag("host");
      const Type type = infer_window(s, Window::Descriptor, [](std::size_t rank) { return 2 * rank - 1; });
      require(type.shape.back() * size_of(type.dtype) >= 16, "its shape needs 16 bytes in the last axis");
      return {type};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const View view(frame, s);
          bool is_aligned = view.is_aligned(view.base().index);
          bool is_plain = view.size(0) > 0;
          for (std::size_t axis = 1; axis < view.rank(); ++axis) {
            is_aligned &= view.is_aligned(view.stride(axis - 1));
            // CUDA's documentation also wants each axis to span all later ones.
            is_plain &= view.size(axis) > 0 && view.stride(axis - 1) >= view.stride(axis) * view.size(axis);
          }
          if (!is_aligned) throw ProvenUndefined("a descriptor's base or stride is not aligned to 16 bytes");
          if (!is_plain && !frame.launch().options.allow_common_idioms)
            throw UndefinedBehaviour("a descriptor's tensor is empty, or overlaps itself");
          frame.launch().memory->describe(view.base().buffer);
          frame.set(s.results[0], view.tile());
        },
    .print =
        [](Printer& p, const Statement& s) {
          if (is_made_on_host(p.program(), s)) {
            p.import("from triton.tools.tensor_descriptor import TensorDescriptor");
            p.name(s.results[0], p.argument(s.operands[0]));
            return;
          }
          const std::size_t rank = s.attrs.list("shape").size();
          p.define(s, fmt::format("tl.make_tensor_descriptor({}, {}, [{}, 1], [{}])", p.argument(s.operands[0]),
                                  listed(p, Ids(s.operands).subspan(1, rank)),
                                  p.arguments(Ids(s.operands).subspan(1 + rank), Literals::Natural),
                                  fmt::join(s.attrs.list("shape"), ", ")));
        },
    .is_plumbing = true,
};

// Whether the first offset is a line of rows to gather or to scatter.
bool picks_rows(const Program& program, const Statement& s) {
  return !program.type(s.operands[s.op->has_effect ? 2 : 1]).is_scalar();
}

// The type of what an access moves, given the position of its first offset.
Type infer_descriptor_access(const TypeQuery& s, std::size_t first) {
  Type type = elements_of(s, Window::Descriptor);
  const bool has_rows = type.shape.size() == 2 && s.operands.size() == first + 2 && !s.operands[first].is_scalar();
  require(!s.attrs.flag("function") || (!has_rows && !s.attrs.has("combine")), "it has no spelling as a function");
  expect_scalars(s, first + (has_rows ? 1 : 0), has_rows ? 1 : type.shape.size());
  if (!has_rows) return type;
  const Type& rows = s.operands[first];
  require(rows == Type{DType::I32, {rows.shape[0]}} && rows.shape[0] >= 8, "its rows are no line of 8 or more int32");
  require(type.shape[0] == 1 && type.shape[1] * size_of(type.dtype) >= 32 && size_of(type.dtype) <= 4,
          "with rows, its descriptor needs one row of 32 bytes or more, of elements of up to 4 bytes");
  require(!s.attrs.has("combine"), "a scatter cannot combine");
  type.shape[0] = rows.shape[0];
  check_shape(type.shape);
  return type;
}

// Calls `visit` as View::each() does, for the descriptor at the offsets that end the statement's operands.
template <typename Visit>
void each_described(const Frame& frame, const Statement& s, const Visit& visit) {
  const View descriptor(frame, s.operands[0]);
  const Ids offsets = Ids(s.operands).last(descriptor.rank());
  const bool pads_before = s.op->reads_memory && frame.launch().options.allow_common_idioms;
  const TileRef rows = frame.get(offsets[0]);
  const auto block = static_cast<std::size_t>(count_of(frame.type(s.operands[0]).shape));
  for (std::size_t row = 0; row < rows->size(); ++row) {
    View view = descriptor;
    if (rows->size() == 1) {
      view.move(frame, offsets);
    } else {
      if (!rows->is_exact(row)) throw UndefinedBehaviour("a descriptor's row has no single defined value");
      view.move(0, to_int(DType::I32, rows->bits()[row]));
      view.move(1, frame.steering(offsets[1], "a window's offset"));
    }
    if (!view.is_aligned(view.offset(view.rank() - 1)))
      throw ProvenUndefined("a descriptor's last offset is not a multiple of 16 bytes");
    for (std::size_t axis = 0; axis < view.rank() && !pads_before; ++axis) {
      if (view.offset(axis) < 0) throw ProvenUndefined("a descriptor's offsets must not be negative");
    }
    view.each(all_axes(view.rank()), [&](std::size_t i, Address address) {
      address.lane = static_cast<std::uint32_t>(row * block + i);
      visit(row * block + i, address);
    });
  }
}

// descriptor_load(descriptor, offsets...). With "function" it is spelled as one, and not as a method.
constexpr Op kDescriptorLoad{
    .name = "descriptor_load",
    .requests = "function",
    .needs = {Need{"make_tensor_descriptor"}, Need{"descriptor.gather", picks_rows}},
    .infer = [](const TypeQuery& s) -> Types { return {infer_descriptor_access(s, 1)}; },
    .run =
        [](Frame& frame, const Statement& s) {
          load_padded(frame, s.results[0], Allowed::exact(0),
                      [&](const auto& visit) { each_described(frame, s, visit); });
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::string descriptor = p.argument(s.operands[0]);
          const Ids offsets = Ids(s.operands).subspan(1);
          if (!p.type(offsets[0]).is_scalar()) {
            p.define(s, fmt::format("{}.gather({})", descriptor, p.arguments(offsets, Literals::Natural)));
            return;
          }
          p.define(s, fmt::format(
                          fmt::runtime(s.attrs.flag("function") ? "tl.load_tensor_descriptor({}, {})" : "{}.load({})"),
                          descriptor, listed(p, offsets)));
        },
    .reads_memory = true,
    .takes_windows = true,
};

struct Reduction {
  std::string_view name;
  AtomicKind kind;
  DTypeSet types;
};

constexpr std::array kReductions{
    Reduction{"add", AtomicKind::Add, {DType::I32, DType::U32, DType::U64, DType::F16, DType::BF16, DType::F32}},
    Reduction{"min", AtomicKind::Min, kWideIntegers},
    Reduction{"max", AtomicKind::Max, kWideIntegers},
    Reduction{"and", AtomicKind::And, kWideIntegers},
    Reduction{"or", AtomicKind::Or, kWideIntegers},
    Reduction{"xor", AtomicKind::Xor, kWideIntegers},
};

const Reduction& reduction_of(const Attrs& attrs) {
  return *std::ranges::find(kReductions, attrs.text("combine"), &Reduction::name);
}

// descriptor_store(descriptor, value, offsets...). With "combine" it updates each element atomically.
constexpr Op kDescriptorStore{
    .name = "descriptor_store",
    .attrs = "combine",
    .requests = "function",
    .needs = {Need{"make_tensor_descriptor"}, Need{"descriptor.scatter", picks_rows},
              Need{"descriptor.atomic", has_attr<"combine">}},
    .infer = [](const TypeQuery& s) -> Types {
      const Type type = infer_descriptor_access(s, 2);
      require(type == s.operands[1], "its value is not of the window's type and shape");
      s.choice("combine", "add min max and or xor");
      require(!s.attrs.has("combine") || type.is(reduction_of(s.attrs).types), "it cannot combine this type so");
      return {};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const TileRef values = frame.get(s.operands[1]);
          Memory& memory = *frame.launch().memory;
          if (!s.attrs.has("combine")) {
            frame.count_work(values->size());
            each_described(frame, s,
                           [&](std::size_t i, Address address) { memory.store(address, values->allowed(i)); });
            return;
          }
          frame.count_work(kAtomicWork * values->size());
          const AtomicKind kind = reduction_of(s.attrs).kind;
          each_described(frame, s, [&](std::size_t i, Address address) {
            memory.update(address, {kind, atomic_operand(*values, i)}, {});
          });
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::string descriptor = p.argument(s.operands[0]);
          const std::string value = p.argument(s.operands[1]);
          const Ids offsets = Ids(s.operands).subspan(2);
          if (!p.type(offsets[0]).is_scalar()) {
            p.line(fmt::format("{}.scatter({}, {})", descriptor, value, p.arguments(offsets, Literals::Natural)));
          } else if (s.attrs.flag("function")) {
            p.line(fmt::format("tl.store_tensor_descriptor({}, {}, {})", descriptor, listed(p, offsets), value));
          } else {
            p.line(fmt::format("{}.{}({}, {})", descriptor,
                               s.attrs.has("combine") ? "atomic_" + s.attrs.text("combine") : "store",
                               listed(p, offsets), value));
          }
        },
    .has_effect = true,
    .takes_windows = true,
};

constexpr std::array kOps{kMakeBlockPtr,   kAdvance,        kBlockLoad,      kBlockStore,
                          kMakeDescriptor, kDescriptorLoad, kDescriptorStore};

}  // namespace

std::span<const Op> window_ops() { return kOps; }

}  // namespace tridiff
