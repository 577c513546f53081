#include "kernel/numbers/allowed.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace tridiff {
namespace {

using Kind = Allowed::Kind;

// Pairs and ranges hold numbers only; a NaN's bits are given up on the way in.
Allowed without_nan_bits(DType type, const Allowed& allowed) {
  return allowed.is_exact() ? Allowed::computed(type, allowed.lo) : allowed;
}

}  // namespace

bool allows(DType type, const Allowed& allowed, Bits bits) {
  if (allowed.is_exact()) return bits == allowed.lo;
  if (allowed.is_unknown()) return true;
  if (is_nan(type, bits)) return allowed.or_nan;
  if (allowed.kind == Kind::Range) {
    const std::int64_t rank = rank_of(type, bits);
    return rank_of(type, allowed.lo) <= rank && rank <= rank_of(type, allowed.hi);
  }
  return allowed.kind == Kind::Pair && (bits == allowed.lo || bits == allowed.hi);
}

bool overlap(DType type, const Allowed& a, const Allowed& b) {
  const auto reaches = [type](const Allowed& from, const Allowed& into) {
    if (from.kind == Kind::Nan) return into.or_nan;
    return allows(type, into, from.lo) || allows(type, into, from.hi) || (from.or_nan && into.or_nan);
  };
  return a.is_unknown() || b.is_unknown() || reaches(a, b) || reaches(b, a);
}

Allowed join(DType type, const Allowed& a, const Allowed& b) {
  if (a == b) return a;
  const Allowed x = without_nan_bits(type, a);
  const Allowed y = without_nan_bits(type, b);
  if (x.is_unknown() || y.is_unknown()) return Allowed::any();
  if (x.kind == Kind::Nan || y.kind == Kind::Nan) {
    Allowed other = x.kind == Kind::Nan ? y : x;
    if (other.is_exact()) other.kind = Kind::Pair;
    other.or_nan = true;
    return other;
  }
  const std::array<Bits, 4> ends{x.lo, x.hi, y.lo, y.hi};
  const auto [lo, hi] = std::ranges::minmax(
      ends, {}, [&](Bits bits) { return is_float(type) ? Int{rank_of(type, bits)} : to_int(type, bits); });
  const bool two = x.kind != Kind::Range && y.kind != Kind::Range &&
                   std::ranges::all_of(ends, [lo = lo, hi = hi](Bits bits) { return bits == lo || bits == hi; });
  if (!two && !is_float(type)) return Allowed::any();
  return {lo, hi, two ? Kind::Pair : Kind::Range, x.or_nan || y.or_nan};
}

Allowed widen(DType type, const Allowed& allowed, std::int64_t steps) {
  const Allowed x = without_nan_bits(type, allowed);
  if (x.kind == Kind::Nan || x.is_unknown()) return x;
  if (!is_float(type)) return x.is_exact() ? x : Allowed::any();
  return Allowed::range(step(type, x.lo, -steps), step(type, x.hi, steps), x.or_nan);
}

Bits example_of(DType type, const Allowed& allowed) {
  if (allowed.is_unknown()) return 0;
  return allowed.kind == Kind::Nan ? nan_bits(type) : allowed.lo;
}

std::string describe(DType type, Bits bits) {
  return fmt::format("{} ({})", bits_text(type, bits), number_text(type, bits));
}

std::string describe(DType type, const Allowed& allowed) {
  if (allowed.kind == Kind::Nan) return "any NaN";
  if (allowed.kind == Kind::Any) return "anything";
  if (allowed.kind == Kind::Old) return "an atomic's old value";
  std::string text = describe(type, allowed.lo);
  if (allowed.hi != allowed.lo) text += (allowed.kind == Kind::Range ? " to " : " or ") + describe(type, allowed.hi);
  return allowed.or_nan ? text + " or NaN" : text;
}

}  // namespace tridiff
