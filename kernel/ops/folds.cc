// Reductions and scans along one axis. The order in which elements combine is not specified.
#include <algorithm>

#include "kernel/model/float_sum.h"
#include "kernel/ops/elementwise.h"
#include "kernel/ops/floats.h"
#include "kernel/ops/lines.h"
#include "kernel/ops/lists.h"

namespace tridiff {
namespace {

enum class Combine : std::uint8_t { Add, Min, Max, Xor, Or };

// A fold over the elements seen so far, along one line of a tile.
class Accumulator {
 public:
  Accumulator(Combine combine, DType type, bool in_order)
      : combine_(combine), type_(type), in_order_(in_order), sum_(type) {}

  void add(const Element& element) {
    const Allowed& value = element.allowed;
    if (is_float(type_) && combine_ == Combine::Add) {
      sum_.add(element);
    } else if (is_float(type_)) {
      add_to_float_extreme(element);
    } else if (value.is_exact()) {
      add_integer(to_int(type_, value.lo));
    } else {
      unknown_ = true;
      may_overflow |= combine_ == Combine::Add;
    }
    empty_ = false;
  }

  Element result() const {
    if (is_float(type_)) return combine_ == Combine::Add ? Element{sum_.result(), sum_.origin()} : extreme_;
    return {unknown_ ? Allowed::any() : Allowed::exact(wrap(type_, total_))};
  }

  // The result does not fit, so an addition overflows whatever the order.
  bool overflows() const { return !is_float(type_) && !unknown_ && !fits(type_, total_); }
  bool may_overflow = false;

 private:
  void add_integer(Int value) {
    switch (combine_) {
      case Combine::Min: total_ = empty_ ? value : std::min(total_, value); return;
      case Combine::Max: total_ = empty_ ? value : std::max(total_, value); return;
      case Combine::Xor: total_ ^= value; return;
      case Combine::Or: total_ |= value; return;
      case Combine::Add: break;
    }
    total_ += value;
    // The extreme partial sums: of any run that ends here for a scan, of any subset for a reduction.
    highest_ = in_order_ ? std::max<Int>(highest_, 0) + value : highest_ + std::max<Int>(value, 0);
    lowest_ = in_order_ ? std::min<Int>(lowest_, 0) + value : lowest_ + std::min<Int>(value, 0);
    may_overflow |= !fits(type_, highest_) || !fits(type_, lowest_);
  }

  void add_to_float_extreme(const Element& element) {
    const Allowed& a = extreme_.allowed;
    const Allowed b = widen(type_, element.allowed);
    if (element.origin.kind != Origin::Kind::None) extreme_.origin = {.kind = Origin::Kind::UnknownProduct};
    // A NaN that may win, as a signalling one does, may hide any element that it meets.
    const bool hides = element.allowed.is_exact() ? is_signalling(type_, element.allowed.lo)
                                                  : b.or_nan && b.kind != Allowed::Kind::Nan;
    if (a.is_unknown() || b.is_unknown() || hides) {
      extreme_.allowed = Allowed::any();
    } else if (a.kind == Allowed::Kind::Nan) {
      extreme_.allowed = b;
    } else if (b.kind != Allowed::Kind::Nan) {
      const bool larger = combine_ == Combine::Max;
      Allowed result = join(type_, float_extreme(type_, a.lo, b.lo, larger), float_extreme(type_, a.hi, b.hi, larger));
      // A zero inside one range may meet the other zero.
      for (const Bits zero : {Bits{0}, sign_bit(type_)}) {
        if (allows(type_, a, zero) && allows(type_, b, zero ^ sign_bit(type_))) {
          result = join(type_, result, Allowed::range(sign_bit(type_), 0));
        }
      }
      extreme_.allowed = widen(type_, result);
    }
  }

  Combine combine_;
  DType type_;
  bool in_order_;
  bool empty_ = true;
  bool unknown_ = false;
  Int total_ = 0;
  Int highest_ = 0;
  Int lowest_ = 0;
  FloatSum sum_;
  Element extreme_{Allowed::nan()};
};

struct Fold {
  std::string_view name;
  Combine combine;
  bool is_scan;
  DTypeSet types;
  // {0} is the operand, {1} the axis and {2} the keywords.
  std::string_view spelling;
  std::string_view helper = {};
  Needs needs = {};
};

void run_fold(const Fold& fold, Frame& frame, const Statement& s) {
  const Type& type = frame.type(s.operands[0]);
  const Lines lines(type.shape, s.attrs);
  const std::size_t length = lines.length;
  const bool reverse = s.attrs.flag("reverse");
  const TileRef input = frame.get(s.operands[0]);
  frame.count_work(input->size());
  Tile result(fold.is_scan ? input->size() : lines.count);
  bool overflows = false;
  bool may_overflow = false;
  const auto emit = [&](std::size_t index, const Accumulator& accumulator) {
    Element element = accumulator.result();
    // Only in a loop does Triton merge a reduction with the additions around it.
    const bool merges = !fold.is_scan && !frame.loops.empty();
    if (element.origin.kind == Origin::Kind::Sum && !merges) element.origin = {};
    result.set(index, element);
    overflows |= accumulator.overflows();
  };
  for (std::size_t line = 0; line < lines.count; ++line) {
    Accumulator accumulator(fold.combine, type.dtype, fold.is_scan);
    for (std::size_t i = 0; i < length; ++i) {
      const std::size_t index = lines.at(line, reverse ? length - 1 - i : i);
      if (fold.combine == Combine::Add) require_checkable(frame.launch().options, type.dtype, input->allowed(index));
      // Triton merges a dot with no addition but the very next.
      const Element term = input->at(index);
      accumulator.add(term.origin.dot_bits != 0 ? Element{term.allowed} : term);
      // The fold of one element is that element, and a product stays fusable.
      if (i == 0 && (fold.is_scan || length == 1) && term.origin.kind != Origin::Kind::None) {
        result.set(fold.is_scan ? index : line, term);
      } else if (fold.is_scan || i + 1 == length) {
        emit(fold.is_scan ? index : line, accumulator);
      }
    }
    may_overflow |= accumulator.may_overflow && length > 1;
  }
  if (may_overflow) frame.overflow(type.dtype, "add", overflows);
  frame.set(s.results[0], std::move(result));
}

Types infer_fold(const Fold& fold, const TypeQuery& s) {
  s.expect(1);
  const Type& type = s.operands[0];
  if (!type.is(fold.types)) throw BadInput("does not take {}", type_text(type));
  const Shape reduced = reduced_shape(s);
  s.attrs.flag("reverse");
  return {fold.is_scan ? type : type.with_shape(reduced)};
}

// Triton widens narrow types in its own folds, so the spelling asks for the operand's type again.
void print_fold(const Fold& fold, Printer& p, const Statement& s) {
  const DType dtype = p.type(s.operands[0]).dtype;
  const std::string_view spelled = format_of(dtype).spelling;
  const bool narrow = width_of(dtype) < 32;
  std::string keywords = flag_keyword(s, "reverse") + flag_keyword(s, "keep_dims");
  if (fold.combine == Combine::Add && narrow && dtype != DType::F16) keywords += fmt::format(", dtype={}", spelled);
  std::string code =
      fmt::format(fmt::runtime(fold.spelling), p.argument(s.operands[0]), s.attrs.number("axis"), keywords);
  const bool extreme = fold.combine == Combine::Min || fold.combine == Combine::Max;
  if (extreme && !fold.is_scan) code += narrowing(dtype);
  if (!fold.helper.empty()) p.helper(std::string(fold.helper));
  p.define(s, std::move(code));
}

template <const Fold& kFold>
constexpr Op declare() {
  return {
      .name = kFold.name,
      .family = kFold.is_scan ? Family::Scan : Family::Reduction,
      .attrs = kFold.is_scan ? "axis reverse" : "axis keep_dims",
      .needs = kFold.needs,
      .infer = [](const TypeQuery& s) { return infer_fold(kFold, s); },
      .run = [](Frame& frame, const Statement& s) { run_fold(kFold, frame, s); },
      .print = [](Printer& p, const Statement& s) { print_fold(kFold, p, s); },
      .may_trap = true,
      .types = kFold.types,
      .layouts = kFold.is_scan ? Layouts::NeedsBlocked : Layouts::Derives,
  };
}

// Triton sums these types in 32 bits, unless it is given a dtype.
bool is_widened(const Program& program, const Statement& s) {
  const DType dtype = program.type(s.operands[0]).dtype;
  return width_of(dtype) < 32 && dtype != DType::F16;
}

constexpr DTypeSet kNumbers = kIntegers | kStandardFloats;
// tl.minimum and tl.maximum would turn bf16 into fp32 inside a combiner.
constexpr DTypeSet kCombinable = kNumbers - DTypeSet{DType::BF16};

constexpr Fold kSum{"sum", Combine::Add, false, kNumbers, "tl.sum({0}, {1}{2})", {}, {Need{"sum.dtype", is_widened}}};
constexpr Fold kMin{"reduce_min", Combine::Min, false, kNumbers, "tl.min({0}, {1}{2})"};
constexpr Fold kMax{"reduce_max", Combine::Max, false, kNumbers, "tl.max({0}, {1}{2})"};
constexpr Fold kXor{"xor_sum", Combine::Xor, false, kIntegers | kBool, "tl.xor_sum({0}, {1}{2})"};
constexpr Fold kOr{"reduce_or", Combine::Or,        false, kIntegers | kBool, "tl.reduce_or({0}, {1}{2})",
                   {},          {Need{"reduce_or"}}};
constexpr Fold kCumSum{
    "cumsum", Combine::Add, true, kNumbers, "tl.cumsum({0}, {1}{2})", {}, {Need{"cumsum.dtype", is_widened}}};
constexpr Fold kCumMin{"cummin",
                       Combine::Min,
                       true,
                       kCombinable,
                       "tl.associative_scan({0}, {1}, smaller{2})",
                       "def smaller(a, b):\n    return tl.minimum(a, b)"};
constexpr Fold kCumMax{"cummax",
                       Combine::Max,
                       true,
                       kCombinable,
                       "tl.associative_scan({0}, {1}, larger{2})",
                       "def larger(a, b):\n    return tl.maximum(a, b)"};
constexpr Fold kCumXor{"cumxor",
                       Combine::Xor,
                       true,
                       kIntegers | kBool,
                       "tl.associative_scan({0}, {1}, xor{2})",
                       "def xor(a, b):\n    return a ^ b"};

constexpr std::array kOps{declare<kSum>(),    declare<kMin>(),    declare<kMax>(),    declare<kXor>(),   declare<kOr>(),
                          declare<kCumSum>(), declare<kCumMin>(), declare<kCumMax>(), declare<kCumXor>()};

}  // namespace

std::span<const Op> fold_ops() { return kOps; }

}  // namespace tridiff
