#include "kernel/model/atomic_total.h"

#include <algorithm>

#include "kernel/model/float_sum.h"

namespace tridiff {
namespace {

Allowed float_total(DType type, Bits initial, const std::vector<AtomicUpdate>& updates) {
  FloatSum sum(type);
  sum.add({Allowed::exact(initial)});
  for (const AtomicUpdate& update : updates) sum.add({Allowed::exact(update.value)});
  // PTX's fp32 atomic add flushes subnormal operands and results.
  const bool may_flush = type == DType::F32 && sum.origin().b < decode(type, Bits{1} << format_of(type).fraction);
  if (may_flush) return Allowed::any();
  if (updates.size() == 1) return Allowed::computed(type, updates.front().apply(type, initial));
  // Unlike a reduction, it starts from the cell's value, so negative zeros add up to -0.
  const Allowed total = sum.result();
  return total.kind == Allowed::Kind::Pair ? Allowed::exact(sign_bit(type)) : total;
}

}  // namespace

Allowed accumulated(DType type, const Allowed& initial, const std::vector<Allowed>& terms) {
  FloatSum sum(type);
  sum.add({initial});
  for (const Allowed& term : terms) sum.add({term});
  const double normal = decode(type, Bits{1} << format_of(type).fraction);
  if (type == DType::F32 && sum.origin().b < normal) {
    // Each update may flush both operands and its result.
    const double lost = 3 * normal * static_cast<double>(terms.size());
    sum.add({Allowed::range(encode(type, -lost), encode(type, lost))});
  }
  return sum.result();
}

Allowed final_value(DType type, Bits initial, const std::vector<AtomicUpdate>& updates) {
  const AtomicKind kind = updates.front().kind;
  if (std::ranges::any_of(updates, [&](const AtomicUpdate& update) { return update.kind != kind; })) {
    return Allowed::any();
  }
  if (kind == AtomicKind::Add && is_float(type)) return float_total(type, initial, updates);
  if (updates.front().replaces()) {
    const AtomicUpdate& first = updates.front();
    const auto same = [&](const AtomicUpdate& u) { return u.value == first.value && u.expected == first.expected; };
    return std::ranges::all_of(updates, same) ? Allowed::exact(first.apply(type, initial)) : Allowed::any();
  }
  Bits value = initial;
  for (const AtomicUpdate& update : updates) {
    if (is_nan(type, value) || is_nan(type, update.value)) return Allowed::any();
    value = update.apply(type, value);
  }
  return Allowed::exact(value);
}

}  // namespace tridiff
