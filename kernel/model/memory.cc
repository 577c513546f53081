#include "kernel/model/memory.h"

namespace tridiff {

Bits AtomicUpdate::apply(DType type, Bits old) const {
  const auto below = [&](Bits a, Bits b) {
    return is_float(type) ? rank_of(type, a) < rank_of(type, b) : to_int(type, a) < to_int(type, b);
  };
  switch (kind) {
    case AtomicKind::Add:
      return is_float(type) ? encode(type, decode(type, old) + decode(type, value)) : (old + value) & all_ones(type);
    case AtomicKind::Min: return below(value, old) ? value : old;
    case AtomicKind::Max: return below(old, value) ? value : old;
    case AtomicKind::And: return old & value;
    case AtomicKind::Or: return old | value;
    case AtomicKind::Xor: return old ^ value;
    case AtomicKind::Exchange: return value;
    case AtomicKind::CompareExchange: return old == expected ? value : old;
  }
  return old;
}

}  // namespace tridiff
