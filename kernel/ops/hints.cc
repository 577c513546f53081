// What a kernel tells the compiler. The compiler trusts it, so a false hint is undefined behaviour.
#include <algorithm>

#include "kernel/model/frame.h"
#include "kernel/ops/lines.h"
#include "kernel/ops/lists.h"
#include "kernel/printing/source.h"

namespace tridiff {
namespace {

constexpr Op kAssume{
    .name = "assume",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      require(s.operands[0] == Type{DType::I1}, "its condition is not an int1 scalar");
      return {};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          if (frame.steering(s.operands[0], "an assumption") == 0) throw ProvenUndefined("an assumption is false");
        },
    .print = [](Printer& p, const Statement& s) { p.line(fmt::format("tl.assume({})", p.argument(s.operands[0]))); },
    .has_effect = true,
    .layouts = Layouts::Keeps,
};

constexpr std::array<std::string_view, 3> kHints{"multiple_of", "max_contiguous", "max_constancy"};

// Along each axis, the elements come in runs of max_contiguous that count up from a multiple of
// multiple_of, and in runs of max_constancy that are equal. Real kernels leave it to the compiler to find the
// runs, so with `allow_common_idioms`, multiple_of speaks only of the first element, and of a line's declared runs.
void check_hints(const Type& type, const Tile& tile, const Attrs& attrs, bool allow_common_idioms) {
  const Shape shape = type.is_scalar() ? Shape{1} : type.shape;
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    const auto hint = [&](std::string_view name) {
      return static_cast<std::size_t>(attrs.has(name) ? attrs.list(name)[axis] : 1);
    };
    const std::size_t multiple = hint("multiple_of");
    const std::size_t contiguous = hint("max_contiguous");
    const std::size_t constant = hint("max_constancy");
    const Lines lines(shape, axis);
    for (std::size_t line = 0; line < lines.count; ++line) {
      const auto value = [&](std::size_t i) { return to_int(type.dtype, tile.bits()[lines.at(line, i)]); };
      for (std::size_t i = 0; i < lines.length; ++i) {
        if (!tile.is_exact(lines.at(line, i))) throw UndefinedBehaviour("a hint is about no single defined value");
        const bool spared = allow_common_idioms && lines.at(line, i) != 0 && (shape.size() > 1 || contiguous == 1);
        const bool holds =
            (i % contiguous == 0 ? spared || value(i) % Int{multiple} == 0 : value(i) == value(i - 1) + 1) &&
            (i % constant == 0 || value(i) == value(i - 1));
        if (!holds) throw ProvenUndefined("a hint about axis {} is false", axis);
      }
    }
  }
}

// hint(x) is x. Each attribute has a power of two for each axis, or one for a scalar.
constexpr Op kHint{
    .name = "hint",
    .requests = "multiple_of max_contiguous max_constancy",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      const Type& type = s.operands[0];
      require(type.is(kIntegers), "takes integers");
      const Shape shape = type.is_scalar() ? Shape{1} : type.shape;
      for (const std::string_view name : kHints) {
        if (!s.attrs.has(name)) continue;
        const Shape& sizes = s.attrs.list(name);
        check_shape(sizes);
        require(sizes.size() == shape.size() &&
                    (name == "multiple_of" || std::ranges::equal(sizes, shape, std::less_equal())),
                "a hint does not fit its operand's shape");
      }
      return {type};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          check_hints(frame.type(s.operands[0]), *frame.get(s.operands[0]), s.attrs,
                      frame.launch().options.allow_common_idioms);
          frame.set(s.results[0], frame.get(s.operands[0]));
        },
    .print =
        [](Printer& p, const Statement& s) {
          std::string code = p.argument(s.operands[0]);
          for (const std::string_view name : kHints) {
            if (!s.attrs.has(name)) continue;
            const Shape& sizes = s.attrs.list(name);
            code = fmt::format("tl.{}({}, {})", name, code,
                               sizes.size() == 1 ? std::to_string(sizes[0]) : python_tuple(sizes));
          }
          p.define(s, std::move(code));
        },
    .annotates = true,
    .layouts = Layouts::Keeps,
};

// An int32 that is a constexpr parameter of the kernel.
constexpr Op kConstexpr{
    .name = "constexpr",
    .attrs = "value",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(0);
      s.attrs.number("value");
      s.within("value", INT32_MIN, INT32_MAX);
      return {{DType::I32}};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          frame.set(s.results[0], Tile(std::vector{wrap(DType::I32, s.attrs.number("value"))}));
        },
    .print = [](Printer& p, const Statement& s) { p.name_constexpr(s.results[0], s.attrs.number("value")); },
    .is_plumbing = true,
    .layouts = Layouts::Keeps,
};

constexpr std::array kOps{kConstexpr, kAssume, kHint};

}  // namespace

std::span<const Op> hint_ops() { return kOps; }

}  // namespace tridiff
