// Ops that compute each element from the same element of their operands. One declares only what it
// does with exact operands; broadcasting, NaNs, ranges, fusion and overflow checks are done here.
#pragma once

#include <array>
#include <optional>
#include <string_view>

#include "kernel/model/frame.h"
#include "kernel/printing/source.h"
#include "kernel/program/op.h"

namespace tridiff {

// The operands of one element, and the ways to make its result.
struct Lane {
  DType type;
  DType result;
  Rounding rounding = Rounding::NearestEven;
  std::array<Bits, 3> bits{};
  bool overflowed = false;
  bool flush_to_zero = true;  // the launch's option
  // For an op that is not exact, the error that it is allowed.
  const Op* op = nullptr;
  const Accuracy* accuracy = &nvidia_accuracy();

  int ulps() const { return accuracy->ulps(*op, type); }
  Int integer(std::size_t i) const { return to_int(type, bits[i]); }
  double real(std::size_t i) const { return decode(type, bits[i]); }

  Allowed wrapped(Int value) const { return Allowed::exact(wrap(result, value)); }
  // Wraps, and notes an overflow.
  Allowed checked(Int value) {
    overflowed |= !fits(result, value);
    return wrapped(value);
  }
  Allowed checked_product() {
    Int product = 0;
    overflowed |= __builtin_mul_overflow(integer(0), integer(1), &product);
    return checked(product);
  }
  // Add, subtract, multiply, divide and square root may be done in double first: for formats of
  // up to 25 bits, rounding twice gives the same as rounding once.
  Allowed rounded(double value) const { return Allowed::computed(result, encode(result, value, rounding)); }
};

// The same for integers of up to 32 bits and an integer result. It has no branch and nothing wider than 64 bits, so
// that a loop over such lanes becomes vector code.
struct NarrowLane {
  Bits sign;  // the operands' sign bit, or 0
  Bits mask;  // all of the result's bits
  std::array<Bits, 2> bits{};
  Bits overflowed = 0;

  std::int64_t integer(std::size_t i) const { return static_cast<std::int64_t>((bits[i] ^ sign) - sign); }

  Allowed wrapped(auto value) const { return Allowed::exact(static_cast<Bits>(value) & mask); }
  Allowed checked(auto value) {
    overflowed |= (static_cast<Bits>(value) + sign) & ~mask;
    return wrapped(value);
  }
  Allowed checked_product() { return checked(static_cast<Bits>(integer(0)) * static_cast<Bits>(integer(1))); }
};

// What an op does with exact operands. A lambda that takes `auto&` serves narrow lanes too, and must then be exact.
struct Eval {
  template <typename Function>
  constexpr Eval(Function function) : wide(function) {
    if constexpr (std::is_invocable_v<Function, NarrowLane&>) narrow = function;
    has_narrow = std::is_invocable_v<Function, NarrowLane&>;
  }

  Allowed operator()(Lane& lane) const { return wide(lane); }

  Allowed (*wide)(Lane&);
  Allowed (*narrow)(NarrowLane&) = nullptr;
  bool has_narrow = false;  // under UBSan, GCC cannot compare `narrow` with null while it compiles
};

// An op's part in a fused multiply-add. A division may be compiled as a multiplication. The code of
// a function that approximates may begin with an addition, and end with a multiplication.
enum class Fusion : std::uint8_t { None, Multiplies, Divides, Adds, Subtracts, Approximates };

struct Elementwise {
  std::string_view name;
  std::string_view spelling;
  // The Op's family, if that is not Arithmetic or Compare, and what it needs.
  Family family = Family::None;
  Needs needs = {};
  // A @triton.jit function that its spelling names.
  std::string_view helper = {};
  // It calls a function of triton.language.extra.libdevice.
  bool uses_libdevice = false;
  std::size_t arity = 2;
  DTypeSet types;
  DTypeSet index_types = {};  // as in Op
  Literals literals = Literals::Weak;
  bool gives_bool = false;
  // Over a range of each operand, its extremes lie at the range's ends, at a zero, or at 1 or -1.
  bool monotone = false;
  // Triton computes it in fp32 for bf16, and returns that.
  bool promotes_bf16 = false;
  // It looks at a NaN's bits.
  bool reads_bits = false;
  // Its second operand must be defined in every lane.
  bool divides = false;
  // It branches on its operands, or is undefined for some, so all must be defined in every lane.
  bool steers = false;
  // It depends on Lane::flush_to_zero.
  bool flushes = false;
  // It works on the bits, so a target offers it on every type that it can store.
  bool needs_no_arithmetic = false;
  // An operand that is this integer is the result, whatever the other operand is.
  std::optional<int> absorbing = {};
  Fusion fusion = Fusion::None;
  // The operation that an overflow check names, if it has one.
  std::string_view checked_as = {};
  // Its spelling with the attribute "wrap", which opts out of the check.
  std::string_view wrapping = {};
  Eval eval;
  // For an op that is not monotone: its results where an operand is a range, and none is unknown.
  Allowed (*over_ranges)(Lane&, const std::array<Allowed, 3>&) = nullptr;

  // Its result may be a product that an addition takes unrounded.
  constexpr bool may_multiply() const {
    return fusion == Fusion::Multiplies || fusion == Fusion::Divides || fusion == Fusion::Approximates;
  }
};

// One run of an elementwise statement.
class ElementwiseRun {
 public:
  ElementwiseRun(const Elementwise& op, Frame& frame, const Statement& statement);

  // Specialized for each op, so that the common lanes need no call.
  template <const Elementwise& kOp>
  void run() {
    const std::size_t size = operands_[0]->size();
    if constexpr (kOp.eval.has_narrow) {
      if (simple_ && !is_float(lane_.type) && width_of(lane_.type) <= 32 && !is_float(lane_.result)) {
        finish(run_narrow<kOp>());
        return;
      }
    }
    Tile result(size);
    Lane lane = lane_;
    for (std::size_t i = 0; i < size; ++i) {
      if (!simple_) {
        result.set(i, general(i));
        continue;
      }
      for (std::size_t k = 0; k < kOp.arity; ++k) lane.bits[k] = operands_[k]->bits()[i];
      result.set(i, {kOp.eval(lane)});
    }
    overflows_ |= lane.overflowed;
    finish(std::move(result));
  }

 private:
  using Operands = std::array<Element, 3>;

  template <const Elementwise& kOp>
  Tile run_narrow() {
    const NarrowLane like{is_signed(lane_.type) ? sign_bit(lane_.type) : 0, all_ones(lane_.result)};
    std::vector<Bits> result(operands_[0]->size());
    const Bits* const a = operands_[0]->bits().data();
    const Bits* const b = operands_[kOp.arity - 1]->bits().data();
    Bits overflowed = 0;
    for (std::size_t i = 0; i < result.size(); ++i) {
      NarrowLane lane = like;
      lane.bits = {a[i], b[i]};
      result[i] = kOp.eval.narrow(lane).lo;
      overflowed |= lane.overflowed;
    }
    overflows_ = overflowed != 0;
    return Tile(std::move(result));
  }

  Allowed evaluate();
  Element general(std::size_t i);
  Allowed over_all(const Operands& operands);
  Allowed with_fusion(const Operands& operands, const Allowed& unfused);
  Allowed with_unrounded(Operands operands, const Allowed& unfused);
  Origin product_of(const Operands& operands, const Allowed& result) const;
  Origin origin_of(const Operands& operands, const Allowed& result) const;
  void finish(Tile result);

  const Elementwise& op_;
  Frame& frame_;
  const Statement& statement_;
  std::array<TileRef, 3> operands_;
  Lane lane_;
  bool tolerated_;      // the accuracy has a tolerance for this op and type
  bool simple_ = true;  // exact operands, and a result that needs no origin
  bool overflows_ = false;
  bool may_overflow_ = false;
};

// An overflow check branches on its operands, so they must be defined. Throws UndefinedBehaviour.
void require_checkable(const Options& options, DType type, const Allowed& operand);

Types infer_elementwise(const Elementwise& op, const TypeQuery& query);
void print_elementwise(Printer& printer, const Statement& statement);

template <const Elementwise& kOp>
void run_elementwise(Frame& frame, const Statement& statement) {
  ElementwiseRun(kOp, frame, statement).run<kOp>();
}

template <const Elementwise& kOp>
constexpr Op declare() {
  return {
      .name = kOp.name,
      .family = kOp.family != Family::None ? kOp.family
                : kOp.gives_bool           ? Family::Compare
                                           : Family::Arithmetic,
      .attrs = kOp.wrapping.empty() ? "" : "wrap",
      .needs = kOp.needs,
      .infer = [](const TypeQuery& query) { return infer_elementwise(kOp, query); },
      .run = run_elementwise<kOp>,
      .print = print_elementwise,
      .may_trap = !kOp.checked_as.empty(),
      .may_multiply = kOp.may_multiply(),
      .approximates = kOp.fusion == Fusion::Approximates,
      .index_types = kOp.index_types,
      .types = kOp.types,
      .elementwise = &kOp,
      .layouts = Layouts::Keeps,
  };
}

}  // namespace tridiff
