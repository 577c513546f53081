// Block pointers and tensor descriptors: a tile-sized window onto a strided tensor in memory.
#include <algorithm>
#include <numeric>

#include "kernel/model/frame.h"
#include "kernel/ops/lists.h"
#include "kernel/printing/source.h"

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

  void move(const Frame& frame, Ids offsets) {
    for (std::size_t axis = 0; axis < rank(); ++axis) {
      const Int moved = offset(axis) + frame.steering(offsets[axis], "a window's offset");
      if (!fits(DType::I32, moved)) throw UndefinedBehaviour("a window's offset overflows");
      words_[1 + 2 * rank() + axis] = static_cast<Bits>(moved);
    }
  }

  // Calls `visit`, in order, with each element's position in the tile and its address, unless it lies outside
  // the tensor along a `checked` axis.
  template <typename Visit>
  void each(const Shape& checked, const Visit& visit) const {
    each_from(0, 0, base().index, checked, visit);
  }

  void load(Frame& frame, ValueId result, const Shape& checked, const Allowed& padding) const {
    Tile tile(static_cast<std::size_t>(count_of(type_.shape)));
    std::size_t done = 0;
    const auto pad_to = [&](std::size_t end) {
      while (done < end) tile.set(done++, {padding});
    };
    each(checked, [&](std::size_t i, Address address) {
      pad_to(i);
      tile.set(done++, {frame.launch().memory->load(address)});
    });
    pad_to(tile.size());
    frame.set(result, std::move(tile));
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
      require(std::ranges::is_permutation(all_axes(type.shape.size()), s.attrs.list("order")),
              "its order must name each axis once");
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
          View(frame, s.operands[0]).load(frame, s.results[0], checked_axes(s.attrs), padding);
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
    .needs = {Need{"make_tensor_descriptor"}},
    .infer = [](const TypeQuery& s) -> Types {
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
          const std::size_t rank = s.attrs.list("shape").size();
          p.define(s, fmt::format("tl.make_tensor_descriptor({}, {}, [{}, 1], [{}])", p.argument(s.operands[0]),
                                  listed(p, Ids(s.operands).subspan(1, rank)),
                                  p.arguments(Ids(s.operands).subspan(1 + rank), Literals::Natural),
                                  fmt::join(s.attrs.list("shape"), ", ")));
        },
    .is_plumbing = true,
};

// The descriptor, at the offsets that end the statement's operands.
View descriptor_at(const Frame& frame, const Statement& s) {
  View view(frame, s.operands[0]);
  view.move(frame, Ids(s.operands).last(view.rank()));
  if (!view.is_aligned(view.offset(view.rank() - 1)))
    throw ProvenUndefined("a descriptor's last offset is not a multiple of 16 bytes");
  const bool pads_before = s.op->reads_memory && frame.launch().options.allow_common_idioms;
  for (std::size_t axis = 0; axis < view.rank() && !pads_before; ++axis) {
    if (view.offset(axis) < 0) throw ProvenUndefined("a descriptor's offsets must not be negative");
  }
  return view;
}

// descriptor_load(descriptor, offsets...). With "function" it is spelled as one, and not as a method.
constexpr Op kDescriptorLoad{
    .name = "descriptor_load",
    .requests = "function",
    .needs = {Need{"make_tensor_descriptor"}},
    .infer = [](const TypeQuery& s) -> Types {
      const Type type = elements_of(s, Window::Descriptor);
      expect_scalars(s, 1, type.shape.size());
      s.attrs.flag("function");
      return {type};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const View view = descriptor_at(frame, s);
          view.load(frame, s.results[0], all_axes(view.rank()), Allowed::exact(0));
        },
    .print =
        [](Printer& p, const Statement& s) {
          p.define(s, fmt::format(
                          fmt::runtime(s.attrs.flag("function") ? "tl.load_tensor_descriptor({}, {})" : "{}.load({})"),
                          p.argument(s.operands[0]), listed(p, Ids(s.operands).subspan(1))));
        },
    .reads_memory = true,
    .takes_windows = true,
};

// descriptor_store(descriptor, value, offsets...).
constexpr Op kDescriptorStore{
    .name = "descriptor_store",
    .requests = "function",
    .needs = {Need{"make_tensor_descriptor"}},
    .infer = [](const TypeQuery& s) -> Types {
      const Type type = elements_of(s, Window::Descriptor);
      expect_scalars(s, 2, type.shape.size());
      require(type == s.operands[1], "its value is not of the window's type and shape");
      s.attrs.flag("function");
      return {};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const View view = descriptor_at(frame, s);
          view.store(frame, s.operands[1], all_axes(view.rank()));
        },
    .print =
        [](Printer& p, const Statement& s) {
          p.line(fmt::format(
              fmt::runtime(s.attrs.flag("function") ? "tl.store_tensor_descriptor({}, {}, {})" : "{}.store({}, {})"),
              p.argument(s.operands[0]), listed(p, Ids(s.operands).subspan(2)), p.argument(s.operands[1])));
        },
    .has_effect = true,
    .takes_windows = true,
};

constexpr std::array kOps{kMakeBlockPtr,   kAdvance,        kBlockLoad,      kBlockStore,
                          kMakeDescriptor, kDescriptorLoad, kDescriptorStore};

}  // namespace

std::span<const Op> window_ops() { return kOps; }

}  // namespace tridiff
