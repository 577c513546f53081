// Ops that put the elements of their operands in other places.
#include "kernel/model/frame.h"
#include "kernel/ops/lines.h"
#include "kernel/ops/lists.h"
#include "kernel/printing/source.h"

namespace tridiff {
namespace {

void print_call(Printer& p, const Statement& s) {
  const std::string axis = s.attrs.has("axis") ? fmt::format(", {}", s.attrs.number("axis")) : "";
  p.define(s, fmt::format("tl.{}({}{})", s.op->name, p.arguments(s.operands), axis));
}

// The type that two operands broadcast to.
Type common_type(const TypeQuery& s) {
  s.expect(2);
  require(s.operands[0].with_shape({}) == s.operands[1].with_shape({}), "its operands differ in type");
  return s.operands[0].with_shape(common_shape(s.operands[0].shape, s.operands[1].shape));
}

void alternate(Frame& frame, const Statement& s) {
  const Shape shape = common_shape(frame.type(s.operands[0]).shape, frame.type(s.operands[1]).shape);
  const std::array<TileRef, 2> tiles{frame.get(s.operands[0], shape), frame.get(s.operands[1], shape)};
  Tile result(2 * tiles[0]->size());
  for (std::size_t i = 0; i < result.size(); ++i) result.set(i, tiles.at(i % 2)->at(i / 2));
  frame.set(s.results[0], std::move(result));
}

// join(a, b) has a new last axis of size 2.
constexpr Op kJoin{
    .name = "join",
    .infer = [](const TypeQuery& s) -> Types {
      Type type = common_type(s);
      type.shape.push_back(2);
      return {type};
    },
    .run = alternate,
    .print = print_call,
    .layouts = Layouts::Derives,
};

// interleave(a, b) takes from each in turn along the last axis.
constexpr Op kInterleave{
    .name = "interleave",
    .infer = [](const TypeQuery& s) -> Types {
      Type type = common_type(s);
      require(!type.is_scalar(), "does not take scalars");
      type.shape.back() *= 2;
      return {type};
    },
    .run = alternate,
    .print = print_call,
    .layouts = Layouts::Derives,
};

// cat(a, b) has the elements of b after those of a, along its axis.
constexpr Op kCat{
    .name = "cat",
    .attrs = "axis",
    .needs = {Need{"cat.dim"}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(2);
      Type type = s.operands[0];
      require(type == s.operands[1], "its operands differ in type");
      type.shape[s.axis(type.shape.size())] *= 2;
      return {type};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Lines from(frame.type(s.operands[0]).shape, s.attrs);
          const Lines to(frame.type(s.results[0]).shape, s.attrs);
          const std::array<TileRef, 2> tiles{frame.get(s.operands[0]), frame.get(s.operands[1])};
          Tile result(2 * tiles[0]->size());
          for (std::size_t line = 0; line < to.count; ++line) {
            for (std::size_t i = 0; i < to.length; ++i)
              result.set(to.at(line, i), tiles.at(i / from.length)->at(from.at(line, i % from.length)));
          }
          frame.set(s.results[0], std::move(result));
        },
    .print =
        [](Printer& p, const Statement& s) {
          p.define(s, fmt::format("tl.cat({}, dim={})", p.arguments(s.operands), s.attrs.number("axis")));
        },
};

constexpr Op kSplit{
    .name = "split",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      Type type = s.operands[0];
      require(!type.is_scalar() && type.shape.back() == 2, "its last axis must have size 2");
      type.shape.pop_back();
      return {type, type};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const TileRef pairs = frame.get(s.operands[0]);
          for (std::size_t half = 0; half < 2; ++half) {
            Tile result(pairs->size() / 2);
            for (std::size_t i = 0; i < result.size(); ++i) result.set(i, pairs->at(2 * i + half));
            frame.set(s.results[half], std::move(result));
          }
        },
    .print = print_call,
};

bool is_along_outer_axis(const Program& program, const Statement& s) {
  return s.attrs.number("axis") + 1 < std::ssize(program.type(s.operands[0]).shape);
}

constexpr Op kFlip{
    .name = "flip",
    .attrs = "axis",
    .needs = {Need{"flip.outer", is_along_outer_axis}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      require(s.operands[0].is(kAllTypes - kBool), "takes numbers");
      s.axis(s.operands[0].shape.size());
      return {s.operands[0]};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Lines lines(frame.type(s.operands[0]).shape, s.attrs);
          const TileRef input = frame.get(s.operands[0]);
          Tile result(input->size());
          for (std::size_t line = 0; line < lines.count; ++line) {
            // Triton swaps by exclusive or, so an undefined element may spoil its whole line.
            bool defined = true;
            for (std::size_t i = 0; i < lines.length; ++i)
              defined &= input->allowed(lines.at(line, i)).kind != Allowed::Kind::Any;
            for (std::size_t i = 0; i < lines.length; ++i)
              result.set(lines.at(line, i),
                         defined ? input->at(lines.at(line, lines.length - 1 - i)) : Element{Allowed::any()});
          }
          frame.set(s.results[0], std::move(result));
        },
    .print = print_call,
};

// gather(source, index). The two differ in size only along the axis, and every index is in range.
constexpr Op kGather{
    .name = "gather",
    .attrs = "axis",
    .needs = {Need{"gather"}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(2);
      const Type& index = s.operands[1];
      require(!s.operands[0].pointer && index.is(kIntegers), "takes numbers and an integer index");
      Shape shape = s.operands[0].shape;
      const std::size_t axis = s.axis(std::min(shape.size(), index.shape.size()));
      shape[axis] = index.shape[axis];
      require(shape == index.shape, "its operands may differ in size only along its axis");
      return {s.operands[0].with_shape(shape)};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Type& index_type = frame.type(s.operands[1]);
          const Lines from(frame.type(s.operands[0]).shape, s.attrs);
          const Lines to(index_type.shape, s.attrs);
          const TileRef source = frame.get(s.operands[0]);
          const TileRef index = frame.get(s.operands[1]);
          Tile result(index->size());
          for (std::size_t line = 0; line < to.count; ++line) {
            for (std::size_t i = 0; i < to.length; ++i) {
              const std::size_t at = to.at(line, i);
              const Int wanted = to_int(index_type.dtype, index->bits()[at]);
              if (!index->is_exact(at)) throw UndefinedBehaviour("a gather's index has no single defined value");
              if (wanted < 0 || wanted >= Int{from.length}) throw ProvenUndefined("a gather's index is out of range");
              result.set(at, source->at(from.at(line, static_cast<std::size_t>(wanted))));
            }
          }
          frame.set(s.results[0], std::move(result));
        },
    .print = print_call,
    .layouts = Layouts::Keeps,
};

// Both operands, in the shape that they have in common.
constexpr Op kBroadcastBoth{
    .name = "broadcast_both",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(2);
      const Shape shape = common_shape(s.operands[0].shape, s.operands[1].shape);
      return {s.operands[0].with_shape(shape), s.operands[1].with_shape(shape)};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          for (std::size_t i = 0; i < 2; ++i)
            frame.set(s.results[i], frame.get(s.operands[i], frame.type(s.results[i]).shape));
        },
    .print = [](Printer& p,
                const Statement& s) { p.define(s, fmt::format("tl.broadcast({})", p.arguments(s.operands))); },
};

constexpr Op kZerosLike{
    .name = "zeros_like",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      require(s.operands[0].is(kAllTypes - kFp8), "takes numbers other than fp8");
      return {s.operands[0]};
    },
    .run = [](Frame& frame, const Statement& s) { frame.set(s.results[0], Tile(frame.get(s.operands[0])->size())); },
    .print = print_call,
};

constexpr std::array kOps{kJoin, kInterleave, kSplit, kFlip, kGather, kBroadcastBoth, kZerosLike, kCat};

}  // namespace

std::span<const Op> move_ops() { return kOps; }

}  // namespace tridiff
