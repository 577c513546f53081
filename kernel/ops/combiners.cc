// Reductions and scans with a combining function of the kernel's own, over one tile or several.
// The functions come from a list, since only associative ones have a meaning.
#include <algorithm>
#include <cmath>

#include "kernel/model/frame.h"
#include "kernel/ops/lines.h"
#include "kernel/ops/lists.h"
#include "kernel/ops/needs.h"
#include "kernel/ops/welford.h"
#include "kernel/printing/source.h"
#include "support/text.h"

namespace tridiff {
namespace {

// One operand's elements on the two sides of a combination, and those of the operand before it.
struct Sides {
  DType type;
  Bits left;
  Bits right;
  Bits right_before;
};

struct Combiner {
  std::string_view name;
  DTypeSet types;
  // {0} and {1} are the two sides, and {2} is the right side of the operand before.
  std::string_view spelling;
  Bits (*eval)(const Sides&);
  // If set, it follows this combiner, and only in a scan.
  std::string_view after = {};
  // In place of `eval`, for floats.
  double (*real)(double left, double right, double right_before) = nullptr;
};

constexpr DTypeSet kCombinedFloats{DType::F16, DType::F32, DType::F64};

// Floats combine alike in any order if they are whole numbers other than -0, and no partial result is rounded.
class WholeFloats {
 public:
  WholeFloats(const Combiner& combiner, DType type) : combiner_(combiner), type_(type) {}

  Bits add(Bits next, Bits before, bool is_first) {
    const bool follows_flags = combiner_.after == "or";
    const double right = decode(type_, next);
    const double other = follows_flags ? static_cast<double>(before) : decode(type_, before);
    const auto size = [](double value) { return std::max(std::abs(value), 1.0); };
    total_ = is_first ? right : combiner_.real(total_, right, other);
    bound_ = is_first ? size(right) : combiner_.real(bound_, size(right), follows_flags ? other : size(other));
    is_exact &= right == std::floor(right) && next != sign_bit(type_) &&
                (follows_flags || other == std::floor(other)) &&
                std::max(bound_, size(right)) < std::ldexp(1.0, format_of(type_).fraction);
    return encode(type_, total_);
  }

  bool is_exact = true;

 private:
  const Combiner& combiner_;
  DType type_;
  double total_ = 0;
  double bound_ = 0;  // on every partial result
};

bool is_less(const Sides& x) { return to_int(x.type, x.left) < to_int(x.type, x.right); }

// Integer arithmetic wraps.
constexpr std::array kCombiners{
    Combiner{"add", kIntegers, "tl.add({0}, {1}, sanitize_overflow=False)",
             [](const Sides& x) { return x.left + x.right; }},
    Combiner{"mul", kIntegers, "tl.mul({0}, {1}, sanitize_overflow=False)",
             [](const Sides& x) { return x.left * x.right; }},
    Combiner{"min", kIntegers, "tl.minimum({0}, {1})", [](const Sides& x) { return is_less(x) ? x.left : x.right; }},
    Combiner{"max", kIntegers, "tl.maximum({0}, {1})", [](const Sides& x) { return is_less(x) ? x.right : x.left; }},
    Combiner{"and", kIntegers | kBool, "{0} & {1}", [](const Sides& x) { return x.left & x.right; }},
    Combiner{"or", kIntegers | kBool, "{0} | {1}", [](const Sides& x) { return x.left | x.right; }},
    Combiner{"xor", kIntegers | kBool, "{0} ^ {1}", [](const Sides& x) { return x.left ^ x.right; }},
    // The recurrence x = a * x + b, with the a's before it.
    Combiner{"linear", kIntegers, "tl.add(tl.mul({0}, {2}, sanitize_overflow=False), {1}, sanitize_overflow=False)",
             [](const Sides& x) { return x.left * x.right_before + x.right; }, "mul"},
    // A sum that starts again at each flag.
    Combiner{"segments", kIntegers, "tl.where({2}, {1}, tl.add({0}, {1}, sanitize_overflow=False))",
             [](const Sides& x) { return x.right + (x.right_before != 0 ? 0 : x.left); }, "or"},
    // The element at the latest flag.
    Combiner{"latest", kAllTypes, "tl.where({2}, {1}, {0})",
             [](const Sides& x) { return x.right_before != 0 ? x.right : x.left; }, "or"},
    Combiner{"fadd", kCombinedFloats, "{0} + {1}", nullptr, {}, [](double a, double b, double) { return a + b; }},
    Combiner{"fmul", kCombinedFloats, "{0} * {1}", nullptr, {}, [](double a, double b, double) { return a * b; }},
    Combiner{"fmin",
             kCombinedFloats,
             "tl.minimum({0}, {1})",
             nullptr,
             {},
             [](double a, double b, double) { return std::min(a, b); }},
    Combiner{"fmax",
             kCombinedFloats,
             "tl.maximum({0}, {1})",
             nullptr,
             {},
             [](double a, double b, double) { return std::max(a, b); }},
    Combiner{"flinear", kCombinedFloats, "{0} * {2} + {1}", nullptr, "fmul",
             [](double a, double b, double factor) { return a * factor + b; }},
    Combiner{"fsegments", kCombinedFloats, "tl.where({2}, {1}, {0} + {1})", nullptr, "or",
             [](double a, double b, double flag) { return flag != 0 ? b : a + b; }},
};

std::vector<const Combiner*> combiners_of(const Attrs& attrs) {
  std::vector<const Combiner*> combiners;
  for (const std::string_view name : split(attrs.text("combine"), ",")) {
    const auto* const found = std::ranges::find(kCombiners, name, &Combiner::name);
    if (found == kCombiners.end()) throw BadInput("has no combiner '{:.40}'", name);
    combiners.push_back(found);
  }
  return combiners;
}

// "combine" names one combiner for each operand, separated by commas.
Types infer_combined(const TypeQuery& s, bool is_scan) {
  if (!is_scan && is_welford(s.attrs)) return infer_welford(s);
  s.expect(1, 4);
  const std::vector<const Combiner*> combiners = combiners_of(s.attrs);
  require(combiners.size() == s.operands.size(), "needs one combiner for each operand");
  const Shape reduced = reduced_shape(s);
  s.attrs.flag("reverse");
  Types results;
  for (std::size_t i = 0; i < combiners.size(); ++i) {
    const Type& type = s.operands[i];
    require(type.is(combiners[i]->types) && type.shape == s.operands[0].shape,
            "an operand does not suit its combiner, or differs in shape");
    const std::string_view after = combiners[i]->after;
    require(after.empty() || (is_scan && i > 0 && combiners[i - 1]->name == after &&
                              s.operands[i - 1].dtype == (after == "or" ? DType::I1 : type.dtype)),
            "a combiner lacks the operand that must come before it");
    results.push_back(is_scan ? type : type.with_shape(reduced));
  }
  return results;
}

void run_combined(Frame& frame, const Statement& s, bool is_scan) {
  if (is_welford(s.attrs)) {
    run_welford(frame, s);
    return;
  }
  const std::vector<const Combiner*> combiners = combiners_of(s.attrs);
  const Lines lines(frame.type(s.operands[0]).shape, s.attrs);
  const bool reverse = s.attrs.flag("reverse");
  for (std::size_t k = 0; k < combiners.size(); ++k) {
    const DType type = frame.type(s.operands[k]).dtype;
    const TileRef input = frame.get(s.operands[k]);
    const TileRef before = combiners[k]->after.empty() ? input : frame.get(s.operands[k - 1]);
    frame.count_work(input->size());
    Tile result(is_scan ? input->size() : lines.count);
    for (std::size_t line = 0; line < lines.count; ++line) {
      Bits total = 0;
      bool known = true;
      WholeFloats floats(*combiners[k], type);
      for (std::size_t i = 0; i < lines.length; ++i) {
        const std::size_t at = lines.at(line, reverse ? lines.length - 1 - i : i);
        const Bits next = input->bits()[at];
        known &= input->is_exact(at) && before->is_exact(at) && input->at(at).origin.kind == Origin::Kind::None;
        if (combiners[k]->real != nullptr) {
          total = floats.add(next, before->bits()[at], i == 0);
          known &= floats.is_exact;
        } else {
          total = i == 0 ? next : combiners[k]->eval({type, total, next, before->bits()[at]}) & all_ones(type);
        }
        if (is_scan || i + 1 == lines.length)
          result.set(is_scan ? at : line, {known ? Allowed::exact(total) : Allowed::any()});
      }
    }
    frame.set(s.results[k], std::move(result));
  }
}

// Adds the combining function to the source, and returns its name.
std::string print_combiner(Printer& p, const Attrs& attrs) {
  if (is_welford(attrs)) {
    p.helper(std::string(kWelfordSource));
    return "combine_welford";
  }
  std::string name = "combine";
  std::vector<std::string> left;
  std::vector<std::string> right;
  std::vector<std::string> results;
  for (const Combiner* combiner : combiners_of(attrs)) {
    const std::string before = right.empty() ? "" : right.back();
    name += fmt::format("_{}", combiner->name);
    left.push_back(fmt::format("a{}", left.size()));
    right.push_back(fmt::format("b{}", right.size()));
    results.push_back(fmt::format(fmt::runtime(combiner->spelling), left.back(), right.back(), before));
  }
  p.helper(fmt::format("def {}({}, {}):\n    return {}", name, fmt::join(left, ", "), fmt::join(right, ", "),
                       fmt::join(results, ", ")));
  return name;
}

void print_combined(Printer& p, const Statement& s) {
  const std::string operands = p.arguments(s.operands);
  p.define(s, fmt::format("tl.{}({}, {}, {}{}{})", s.op->name, s.operands.size() > 1 ? "(" + operands + ")" : operands,
                          s.attrs.number("axis"), print_combiner(p, s.attrs), flag_keyword(s, "reverse"),
                          flag_keyword(s, "keep_dims")));
}

constexpr Op kReduce{
    .name = "reduce",
    .family = Family::Reduction,
    .attrs = "axis combine keep_dims",
    .needs = {Need{"mul", attr_says<"combine", "mul">}},
    .infer = [](const TypeQuery& s) { return infer_combined(s, false); },
    .run = [](Frame& frame, const Statement& s) { run_combined(frame, s, false); },
    .print = print_combined,
    .may_trap = true,
    .layouts = Layouts::Derives,
};

constexpr Op kScan{
    .name = "associative_scan",
    .family = Family::Scan,
    .attrs = "axis combine reverse",
    .needs = {Need{"mul", attr_says<"combine", "mul">}},
    .infer = [](const TypeQuery& s) { return infer_combined(s, true); },
    .run = [](Frame& frame, const Statement& s) { run_combined(frame, s, true); },
    .print = print_combined,
    .may_trap = true,
    .layouts = Layouts::NeedsBlocked,
};

// reduce_all(x) or reduce_all(x, y): every element, combined into a scalar. It is where the ops stand
// that may put elements in any order: tl.cat for two operands, and with "view" tl.view.
constexpr Op kReduceAll{
    .name = "reduce_all",
    .attrs = "combine",
    .requests = "view",
    .needs = {Need{"view", has_attr<"view">}, Need{"mul", attr_says<"combine", "mul">}},
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1, s.attrs.flag("view") ? 1 : 2);
      const std::vector<const Combiner*> combiners = combiners_of(s.attrs);
      const Type& type = s.operands[0];
      require(combiners.size() == 1 && combiners[0]->after.empty() && combiners[0]->real == nullptr &&
                  type.is(combiners[0]->types) && !type.is_scalar(),
              "takes a tile of integers, and one combiner that suits it");
      require(s.operands.size() == 1 || (s.operands[1] == type && type.shape.size() == 1),
              "joins only two lines of one type");
      return {type.with_shape({})};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Combiner& combiner = *combiners_of(s.attrs)[0];
          const DType type = frame.type(s.results[0]).dtype;
          std::optional<Bits> total;
          bool known = true;
          for (const ValueId id : s.operands) {
            const TileRef input = frame.get(id);
            frame.count_work(input->size());
            for (std::size_t i = 0; i < input->size(); ++i) {
              known &= input->is_exact(i);
              total = total ? combiner.eval({type, *total, input->bits()[i], 0}) & all_ones(type) : input->bits()[i];
            }
          }
          Tile result(1);
          result.set(0, {known && total ? Allowed::exact(*total) : Allowed::any()});
          frame.set(s.results[0], std::move(result));
        },
    .print =
        [](Printer& p, const Statement& s) {
          std::string input = p.arguments(s.operands);
          if (s.operands.size() == 2) input = fmt::format("tl.cat({}, can_reorder=True)", input);
          if (s.attrs.flag("view"))
            input = fmt::format("tl.view({}, ({},))", input, count_of(p.type(s.operands[0]).shape));
          p.define(s, fmt::format("tl.reduce({}, None, {})", input, print_combiner(p, s.attrs)));
        },
};

// Triton would return an fp32 for a bf16.
constexpr DTypeSet kMultiplied = (kIntegers | kStandardFloats) - DTypeSet{DType::BF16};

// Held to a value only for whole numbers whose every product is exact. For integers nothing else is
// defined, since Triton checks them for overflow.
constexpr Op kCumProd{
    .name = "cumprod",
    .family = Family::Scan,
    .attrs = "axis reverse",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      require(s.operands[0].is(kMultiplied), "takes integers, fp16, fp32 or fp64");
      s.axis(s.operands[0].shape.size());
      s.attrs.flag("reverse");
      return {s.operands[0]};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const DType type = frame.type(s.operands[0]).dtype;
          const Lines lines(frame.type(s.operands[0]).shape, s.attrs);
          const TileRef input = frame.get(s.operands[0]);
          const double limit =
              std::ldexp(1.0, is_float(type) ? format_of(type).fraction : std::min(width_of(type) - 1, 52));
          Tile result(input->size());
          for (std::size_t line = 0; line < lines.count; ++line) {
            double product = 1;
            double bound = 1;
            for (std::size_t i = 0; i < lines.length; ++i) {
              const std::size_t at = lines.at(line, s.attrs.flag("reverse") ? lines.length - 1 - i : i);
              const Bits bits = input->bits()[at];
              const double value = is_float(type) ? decode(type, bits) : static_cast<double>(to_int(type, bits));
              product *= value;
              bound *= input->is_exact(at) && value == std::floor(value) ? std::max(std::abs(value), 1.0) : HUGE_VAL;
              if (bound >= limit && !is_float(type)) throw UndefinedBehaviour("an integer cumprod may overflow");
              const auto exact = [&] {
                return is_float(type) ? encode(type, product) : wrap(type, static_cast<Int>(product));
              };
              result.set(at, {bound < limit ? Allowed::exact(exact()) : Allowed::any()});
            }
          }
          frame.set(s.results[0], std::move(result));
        },
    .print =
        [](Printer& p, const Statement& s) {
          const DType type = p.type(s.operands[0]).dtype;
          std::string code = fmt::format("tl.cumprod({}, {}{})", p.argument(s.operands[0]), s.attrs.number("axis"),
                                         flag_keyword(s, "reverse"));
          // Later releases widen narrow integers, and earlier ones have no `dtype=`. Every product fits.
          if (!is_float(type)) code += narrowing(type);
          p.define(s, std::move(code));
        },
    .may_trap = true,
    .types = kMultiplied,
    .layouts = Layouts::NeedsBlocked,
};

constexpr std::array kOps{kCumProd, kReduce, kScan, kReduceAll};

}  // namespace

std::span<const Op> combiner_ops() { return kOps; }

}  // namespace tridiff
