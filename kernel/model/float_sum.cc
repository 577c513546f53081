#include "kernel/model/float_sum.h"

#include <algorithm>

namespace tridiff {
namespace {

// A sum that is added to itself doubles its count of terms, which must not wrap.
constexpr std::uint32_t kMostTerms = 1U << 30;

}  // namespace

void FloatSum::add(const Element& term) {
  const Origin& origin = term.origin;
  const bool product = origin.kind == Origin::Kind::Product || origin.kind == Origin::Kind::UnknownProduct;
  // A fused product enters unrounded, which is within one step of its rounded value.
  const Allowed value =
      term.is_plain() && !is_nan(type_, term.allowed.lo) ? term.allowed : widen(type_, term.allowed, product ? 1 : 0);
  if (value.kind == Allowed::Kind::Nan) {
    nan_ = true;
    return;
  }
  const double lo = decode(type_, value.lo);
  const double hi = decode(type_, value.hi);
  const double size = std::max(std::abs(lo), std::abs(hi));
  unknown_ |= value.is_unknown() || value.or_nan || (std::isinf(size) && lo != hi);
  all_negative_zero_ &= lo <= 0 && hi >= 0 && std::signbit(lo);
  lo_ += lo;
  hi_ += hi;
  // An op may have changed a sum since, so its value counts as well as its terms.
  const bool sum = origin.kind == Origin::Kind::Sum;
  const bool sized = std::isfinite(size) && size != 0;
  terms_ = std::min(kMostTerms, terms_ + (sum ? origin.terms : 1));
  magnitude_ += std::max(sum ? origin.a : 0, sized ? size : 0);
  positive_ += std::max(sum ? origin.a : 0, sized ? hi : 0);
  negative_ += std::max(sum ? origin.a : 0, sized ? -lo : 0);
  if (sum) quantum_ = std::min(quantum_, origin.b);
  if (sum && origin.dot_bits != 0 && (dot_bits_ == 0 || origin.dot_bits < dot_bits_)) dot_bits_ = origin.dot_bits;
  if (sized) quantum_ = lo == hi ? std::min(quantum_, lowest_bit(lo)) : 0;
}

Allowed FloatSum::result() const {
  if (unknown_) return Allowed::any();
  if (nan_) return Allowed::nan();
  const int precision = std::min(dot_bits_ != 0 ? dot_bits_ : 64, format_of(type_).fraction + 1);
  const bool exact = magnitude_ < std::ldexp(quantum_, precision);
  // Each addition is off by at most u times its result, and none exceeds the terms of one sign. That gives the
  // bound n u / (1 - n u) times their sum. Tensor cores cut off more, and in fp64 this class's own arithmetic counts.
  const bool usual = dot_bits_ == 0 && type_ != DType::F64;
  const double reach = usual ? 1.001 * std::max(positive_, negative_) : 2 * magnitude_;
  const double share = std::ldexp(terms_, -precision);
  const double error = exact ? 0 : reach * share / (1 - share);
  const double largest = decode(type_, max_finite(type_));
  if ((!exact && (share > 0.25 || terms_ == kMostTerms)) || !(magnitude_ + error <= largest)) return Allowed::any();
  if (!std::isfinite(lo_)) return Allowed::computed(type_, encode(type_, lo_));
  if (!exact) return widen(type_, Allowed::range(encode(type_, lo_ - error), encode(type_, hi_ + error)), 1);
  const Allowed sum = Allowed::exact(encode(type_, lo_));
  // A sum may start from +0, or from its first term.
  return all_negative_zero_ ? join(type_, sum, Allowed::exact(sign_bit(type_))) : sum;
}

}  // namespace tridiff
