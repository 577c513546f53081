// Ops that number elements and programs, and that move elements without changing them.
#include <algorithm>
#include <numeric>

#include "kernel/model/frame.h"
#include "kernel/ops/lists.h"
#include "kernel/ops/needs.h"
#include "kernel/printing/source.h"
#include "support/text.h"

namespace tridiff {
namespace {

// Elements keep their row-major order.
void keep_order(Frame& frame, const Statement& s) { frame.set(s.results[0], frame.get(s.operands[0])); }

const Type& tile_operand(const TypeQuery& s) {
  s.expect(1);
  require(!s.operands[0].is_scalar(), "does not take a scalar");
  return s.operands[0];
}

const Shape& shape_attr(const TypeQuery& s) {
  const Shape& shape = s.attrs.list("shape");
  require(!shape.empty(), "its shape has no axis");
  check_shape(shape);
  return shape;
}

Types infer_grid_query(const TypeQuery& s) {
  s.expect(0);
  s.axis(3);
  return {{DType::I32}};
}

void set_grid_query(Frame& frame, const Statement& s, const Grid& answers) {
  const std::int64_t answer = answers.at(static_cast<std::size_t>(s.attrs.number("axis")));
  frame.set(s.results[0], Tile(std::vector{static_cast<Bits>(answer)}));
}

void print_grid_query(Printer& p, const Statement& s) {
  p.define(s, fmt::format("tl.{}({})", s.op->name, s.attrs.number("axis")));
}

constexpr Op kProgramId{
    .name = "program_id",
    .attrs = "axis",
    .infer = infer_grid_query,
    .run = [](Frame& frame, const Statement& s) { set_grid_query(frame, s, frame.id()); },
    .print = print_grid_query,
    .is_plumbing = true,
    .variable = "pid",
    .layouts = Layouts::Keeps,
};

constexpr Op kNumPrograms{
    .name = "num_programs",
    .attrs = "axis",
    .infer = infer_grid_query,
    .run = [](Frame& frame, const Statement& s) { set_grid_query(frame, s, frame.launch().grid); },
    .print = print_grid_query,
    .is_plumbing = true,
    .layouts = Layouts::Keeps,
};

constexpr Op kArange{
    .name = "arange",
    .attrs = "start shape",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(0);
      const Shape& shape = shape_attr(s);
      const std::int64_t start = s.attrs.number("start");
      require(shape.size() == 1, "its shape has one axis");
      require(start >= 0 && fits(DType::I32, Int{start} + shape[0]), "its range must lie in 0 to 2^31 - 1");
      return {{DType::I32, shape}};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          std::vector<Bits> bits(static_cast<std::size_t>(s.attrs.list("shape")[0]));
          std::iota(bits.begin(), bits.end(), static_cast<Bits>(s.attrs.number("start")));
          frame.set(s.results[0], Tile(std::move(bits)));
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::int64_t start = s.attrs.number("start");
          p.define(s, p.new_tile("arange", fmt::format("{}, {}", start, start + s.attrs.list("shape")[0]), s));
        },
    .is_plumbing = true,
    .variable = "r",
    .layouts = Layouts::Keeps,
};

// The statement's result with the scalar in each element. Gluon broadcasts no scalar by itself.
std::string filled(Printer& p, const Statement& s, const std::string& scalar) {
  const Type& type = p.type(s.results[0]);
  const std::string shape = python_tuple(type.shape);
  if (type.pointer) return fmt::format("{} + {}", scalar, p.new_tile("zeros", shape + ", tl.int32", s));
  return p.new_tile("full", fmt::format("{}, {}, {}", shape, scalar, format_of(type.dtype).spelling), s);
}

// A scalar to any tile, or a tile's axes of size 1 to any size.
constexpr Op kBroadcast{
    .name = "broadcast",
    .attrs = "shape",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      require(broadcasts_to(s.operands[0].shape, shape_attr(s)), "its operand does not broadcast to its shape");
      return {s.operands[0].with_shape(shape_attr(s))};
    },
    .run = [](Frame& frame,
              const Statement& s) { frame.set(s.results[0], frame.get(s.operands[0], s.attrs.list("shape"))); },
    .print =
        [](Printer& p, const Statement& s) {
          const ValueId from = s.operands[0];
          const DType dtype = p.type(from).dtype;
          const std::string shape = python_tuple(s.attrs.list("shape"));
          if (p.program().values[from].constant == Bits{0} && !kFp8.has(dtype)) {
            p.define(s, p.new_tile("zeros", fmt::format("{}, {}", shape, format_of(dtype).spelling), s));
          } else if (p.program().is_constant(from) && !kFp8.has(dtype)) {
            p.define(s, filled(p, s, p.argument(from, Literals::Weak)));
          } else if (p.is_gluon() && p.type(from).is_scalar()) {
            p.define(s, filled(p, s, p.argument(from)));
          } else {
            p.define(s, fmt::format("tl.broadcast_to({}, {})", p.argument(from), shape));
          }
        },
    .is_plumbing = true,
    .layouts = Layouts::Keeps,
};

// Inserts an axis of size 1. An "implicit" one is left to Triton where it would add it by itself.
constexpr Op kExpandDims{
    .name = "expand_dims",
    .attrs = "axis",
    .requests = "implicit",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      Type type = s.operands[0];
      require(!s.attrs.flag("implicit") || s.attrs.number("axis") == 0, "only a first axis can be implicit");
      type.shape.insert(type.shape.begin() + static_cast<std::ptrdiff_t>(s.axis(type.shape.size() + 1)), 1);
      return {type};
    },
    .run = keep_order,
    .print =
        [](Printer& p, const Statement& s) {
          const auto axis = static_cast<std::size_t>(s.attrs.number("axis"));
          if (p.type(s.operands[0]).is_scalar()) {
            const std::string scalar = p.argument(s.operands[0]);
            p.define(s, p.is_gluon() ? filled(p, s, scalar) : fmt::format("tl.expand_dims({}, 0)", scalar));
            return;
          }
          std::string code = p.operand(s.operands[0]);
          std::vector<std::string_view> slices(p.type(s.operands[0]).shape.size(), ":");
          // Triton inserts the axes of one subscript from the left, so two in that order are one.
          const std::size_t open = code.ends_with(']') ? code.rfind('[') : code.size();
          const std::string subscript = code.substr(open);
          const std::vector<std::string_view> earlier = split(subscript, "[], ");
          if (!earlier.empty() &&
              std::count(earlier.begin() + static_cast<std::ptrdiff_t>(axis), earlier.end(), "None") == 0) {
            slices = earlier;
            code.resize(open);
          }
          slices.insert(slices.begin() + static_cast<std::ptrdiff_t>(axis), "None");
          p.define(s, fmt::format("{}[{}]", code, fmt::join(slices, ", ")));
        },
    .is_plumbing = true,
    .only_reshapes = true,
    .layouts = Layouts::NeedsSlice,
};

constexpr Op kReshape{
    .name = "reshape",
    .attrs = "shape",
    .requests = "ravel",
    .needs = {Need{"ravel.can_reorder", has_attr<"ravel">}},
    .infer = [](const TypeQuery& s) -> Types {
      require(count_of(tile_operand(s).shape) == count_of(shape_attr(s)), "changes the number of elements");
      require(!s.attrs.flag("ravel") || shape_attr(s).size() == 1, "only a line is made by ravel");
      return {s.operands[0].with_shape(shape_attr(s))};
    },
    .run = keep_order,
    .print =
        [](Printer& p, const Statement& s) {
          const std::string tile = p.argument(s.operands[0]);
          p.define(s, s.attrs.flag("ravel")
                          ? fmt::format("tl.ravel({})", tile)
                          : fmt::format("tl.reshape({}, {})", tile, python_tuple(s.attrs.list("shape"))));
        },
    .is_plumbing = true,
    .only_reshapes = true,
    .layouts = Layouts::Derives,
};

Shape permuted(const Shape& items, const Shape& order) {
  Shape result;
  for (const std::int64_t axis : order) result.push_back(items[static_cast<std::size_t>(axis)]);
  return result;
}

// Axis i of the result is axis order[i] of the operand.
constexpr Op kPermute{
    .name = "permute",
    .attrs = "order",
    .infer = [](const TypeQuery& s) -> Types {
      const Type& type = tile_operand(s);
      s.order("order", type.shape.size());
      return {type.with_shape(permuted(type.shape, s.attrs.list("order")))};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Shape strides = permuted(strides_of(frame.type(s.operands[0]).shape), s.attrs.list("order"));
          frame.set(s.results[0], frame.get(s.operands[0])->strided(frame.type(s.results[0]).shape, strides));
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::string tile = p.argument(s.operands[0]);
          const Shape& order = s.attrs.list("order");
          p.define(s, order == Shape{1, 0} ? fmt::format("tl.trans({})", tile)
                                           : fmt::format("tl.permute({}, {})", tile, python_tuple(order)));
        },
    .is_plumbing = true,
    .only_reshapes = true,
    .layouts = Layouts::Derives,
};

constexpr std::array kOps{kProgramId, kNumPrograms, kArange, kBroadcast, kExpandDims, kReshape, kPermute};

}  // namespace

std::span<const Op> shape_ops() { return kOps; }

}  // namespace tridiff
