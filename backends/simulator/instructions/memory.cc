// Loads and stores, and the hints and fences around them.
#include "backends/simulator/access.h"
#include "backends/simulator/instructions/atomics.h"
#include "backends/simulator/instructions/lists.h"

namespace tridiff::ptx {
namespace {

constexpr Word kWidest = 32;  // bytes
using Bytes = std::array<char, kWidest + sizeof(Bits)>;

struct Form {
  explicit Form(Decoder& d)
      : is_volatile(d.take("volatile")),
        order(memory_order(d, false)),
        space(d.space()),
        has_policy(d.has("L2::cache_hint")),
        count(Word{1} << (1 + d.choose("v2 v4 v8"))),
        type(d.type()) {
    d.skip_cache_hints();
    d.take("weak");
    d.require(type.bits() >= 8 && size() <= kWidest);
  }

  Word size() const { return count * type.bytes(); }

  bool is_volatile;
  MemoryOrder order;
  Space space;
  bool has_policy;
  Word count;
  const Type& type;
};

Action load(Decoder& d) {
  const Form form(d);
  const std::vector<Register> results = d.results(form.type.bits(), form.count);
  const Address address = d.address(form.space);
  if (form.has_policy) d.source(64);
  // A compare-and-swap corrects a guess that is out of date.
  const bool may_race = (form.is_volatile && address.space <= Space::Global) || d.makes_guess();
  const bool is_uniform = address.space == Space::Param && address.is_symbol;
  return [=](Warp& warp) {
    Access access(warp, form.order.is_atomic);
    const Word step = form.type.bytes();
    const Word unused = 64 - form.type.bits();
    Bytes bytes{};
    const auto element = [&](Word i) {
      Bits value = 0;
      std::memcpy(&value, &bytes[std::size_t{i} * step], sizeof value);
      return form.type.is_signed() ? static_cast<Bits>(static_cast<std::int64_t>(value << unused) >> unused)
                                   : value << unused >> unused;
    };
    if (is_uniform) {
      access.read(locate(warp, address, 0), bytes.data(), form.size(), 0);
      for (Word i = 0; i < form.count; ++i) warp.fill(results[i], element(i));
      return;
    }
    for (const Word lane : EachLane(warp.active)) {
      const Location at = locate(warp, address, lane);
      if (may_race) {
        access.peek(at, bytes.data(), form.size(), static_cast<Who>(lane));
      } else {
        access.read(at, bytes.data(), form.size(), static_cast<Who>(lane));
      }
      if (form.is_volatile || form.order.is_atomic)
        access.synchronize(at, {form.order.in(warp).acquires, false, form.order.in(warp).is_local});
      for (Word i = 0; i < form.count; ++i) warp.set(results[i], lane, element(i));
    }
    if (form.is_volatile || form.order.is_atomic) warp.note_poll();
  };
}

Action store(Decoder& d) {
  const Form form(d);
  const Address address = d.address(form.space);
  const std::vector<Register> sources = d.sources(form.type.bits(), form.count);
  if (form.has_policy) d.source(64);
  return [=](Warp& warp) {
    Access access(warp, form.order.is_atomic || form.is_volatile);
    const Word step = form.type.bytes();
    Bytes bytes{};
    for (const Word lane : EachLane(warp.active)) {
      for (Word i = 0; i < form.count; ++i) {
        const Bits value = warp.bits(sources[i], lane);
        std::memcpy(&bytes[std::size_t{i} * step], &value, sizeof value);
      }
      const Location at = locate(warp, address, lane);
      access.write(at, bytes.data(), form.size(), static_cast<Who>(lane));
      if (form.is_volatile || form.order.is_atomic)
        access.synchronize(at, {false, form.order.in(warp).releases, form.order.in(warp).is_local});
    }
    if (address.space <= Space::Global) warp.block.cluster.polls = 0;
    if (form.order.is_atomic && form.order.in(warp).releases) warp.tick();
  };
}

// A cache policy changes no result.
Action create_policy(Decoder& d) {
  d.require(d.take("fractional"));
  d.skip_cache_hints();
  d.type("b64");
  const Register result = d.result(64);
  if (d.operands_left() != 0) d.source(32);
  return [result](Warp& warp) { warp.fill(result, 0); };
}

Action prefetch(Decoder& d) {
  d.choose("L1 L2 tensormap");
  d.skip_cache_hints();
  d.address(d.space());
  return [](Warp&) {};
}

// Memory is always up to date here, so a fence only changes which accesses count as ordered.
Action fence(Decoder& d) {
  d.choose("sc acq_rel acquire release");
  d.choose("cta cluster gpu sys gl");
  d.take_prefixed("sync_restrict::");
  if (!d.take("mbarrier_init")) d.program().has_fence = true;
  return [](Warp&) {};
}

Action proxy_fence(Decoder& d) {
  if (d.take("tensormap::generic")) {
    d.choose("acquire release");
    d.choose("cta cluster gpu sys");
    while (d.operands_left() != 0) d.next_is(Operand::Kind::Address) ? d.address(Space::Generic).offset : d.literal();
    return [](Warp&) {};
  }
  d.require(d.take("async"));
  if (d.space() == Space::Global) return [](Warp&) {};
  return [](Warp& warp) {
    warp.tick();
    for (const Warp& writer : warp.block.cluster.warps)
      warp.clock.raise(writer.agent(Unit::Fenced), warp.clock[writer.agent(Unit::Threads)]);
  };
}

constexpr std::array kDefinitions{
    Definition{"ld", load},
    Definition{"st", store},
    Definition{"createpolicy", create_policy},
    Definition{"prefetch", prefetch},
    Definition{"fence", fence},
    Definition{"membar", fence},
    Definition{"fence.proxy", proxy_fence},
};

}  // namespace

Definitions memory_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
