// atom and red. The lanes of a warp take their turns from the lowest up.
#include "backends/simulator/instructions/atomics.h"

#include <cmath>

#include "backends/simulator/instructions/lists.h"
#include "kernel/numbers/number.h"

namespace tridiff::ptx {
namespace {

Bits reduce_floats(Reduction reduction, const Type& type, Bits old, Bits operand, bool flushes) {
  const DType format = parse_dtype(type.format.name);
  const auto flushed = [&](Bits bits) {
    return flushes && is_subnormal(format, bits) ? bits & sign_bit(format) : bits;
  };
  const double a = decode(format, flushed(old));
  const double b = decode(format, flushed(operand));
  if (reduction == Reduction::Add)
    return std::isnan(a + b) && format != DType::F64 ? nan_bits(format) : flushed(encode(format, a + b));
  if (std::isnan(a) || std::isnan(b)) return !std::isnan(a) ? old : !std::isnan(b) ? operand : nan_bits(format);
  return (rank_of(format, old) < rank_of(format, operand)) == (reduction == Reduction::Max) ? operand : old;
}

Action atomic(Decoder& d, bool has_result) {
  const MemoryOrder order = memory_order(d, true);
  const Space space = d.space();
  const Reduction reduction = reduction_of(d);
  const bool has_policy = d.has("L2::cache_hint");
  d.skip_cache_hints();
  const Word count = Word{1} << (1 + d.choose("v2 v4 v8"));
  const Type& type = d.type("b16 b32 b64 u32 u64 s32 s64 f32 f64 f16 bf16 f16x2 bf16x2");
  d.require(!type.is_float() || reduction <= Reduction::Max);
  const bool flushes = !d.take("noftz") && type.name == "f32" && space <= Space::Global;
  const bool is_used = has_result && d.next_is_read_later();
  const std::vector<Register> results = has_result ? d.results(type.bits(), count) : std::vector<Register>();
  const Address address = d.address(space);
  const std::vector<Register> operands = d.sources(type.bits(), count);
  const Register other = reduction == Reduction::CompareAndSwap ? d.source(type.bits()) : operands[0];
  if (has_policy) d.source(64);
  if (is_used || type.is_float() || reduction >= Reduction::Exchange) d.allow(kOpenOrder);
  return [=, &type](Warp& warp) {
    Access access(warp, true);
    Semantics semantics = order.in(warp);
    semantics.acquires &= has_result;
    for (const Word lane : EachLane(warp.active)) {
      Location at = locate(warp, address, lane);
      access.require_alignment(at, count * type.bytes(), static_cast<Who>(lane));
      for (Word i = 0; i < count; ++i, at.address += type.bytes()) {
        const auto next = [&](Bits found) {
          return reduce(reduction, type, found, warp.bits(operands[i], lane), warp.bits(other, lane), flushes);
        };
        const Bits old =
            access.update(at, type.bytes(), static_cast<Who>(lane), next, reduction == Reduction::CompareAndSwap);
        access.synchronize(at, semantics);
        if (has_result) warp.set(results[i], lane, old);
      }
    }
    if (semantics.releases) warp.tick();
    if (access.has_changed()) {
      warp.block.cluster.polls = 0;
    } else if (is_used) {
      warp.note_poll();
    }
  };
}

constexpr std::array kDefinitions{Definition{"atom", [](Decoder& d) { return atomic(d, true); }},
                                  Definition{"red", [](Decoder& d) { return atomic(d, false); }}};

}  // namespace

MemoryOrder memory_order(Decoder& d, bool is_atomic) {
  const int order = d.choose("relaxed acquire release acq_rel");
  const int scope = d.choose("cta cluster gpu sys");
  return {is_atomic || order >= 0, {order == 1 || order == 3, order >= 2, scope == 0 || scope == 1}};
}

Reduction reduction_of(Decoder& d) {
  const int found = d.choose("add min max and or xor inc dec exch cas");
  d.require(found >= 0);
  return static_cast<Reduction>(found);
}

Bits reduce(Reduction reduction, const Type& type, Bits old, Bits operand, Bits other, bool flushes) {
  const Bits mask = ~Bits{0} >> (64 - type.element_bits);
  if (type.is_float()) {
    Bits packed = 0;
    for (Word at = 0; at < type.bits(); at += type.element_bits)
      packed |= reduce_floats(reduction, type, (old >> at) & mask, (operand >> at) & mask, flushes) << at;
    return packed;
  }
  operand &= mask;
  const Bits sign = type.is_signed() ? mask / 2 + 1 : 0;
  switch (reduction) {
    case Reduction::Add: return old + operand;
    case Reduction::Min: return std::min(old ^ sign, operand ^ sign) ^ sign;
    case Reduction::Max: return std::max(old ^ sign, operand ^ sign) ^ sign;
    case Reduction::And: return old & operand;
    case Reduction::Or: return old | operand;
    case Reduction::Xor: return old ^ operand;
    case Reduction::Increment: return old >= operand ? 0 : old + 1;
    case Reduction::Decrement: return old == 0 || old > operand ? operand : old - 1;
    case Reduction::Exchange: return operand;
    case Reduction::CompareAndSwap: break;
  }
  return old == operand ? other : old;
}

Definitions atomic_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
