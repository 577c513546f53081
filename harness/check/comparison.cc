#include "harness/check/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tridiff {
namespace {

bool is_within_tolerance(DType type, const Allowed& allowed, Bits bits) {
  if (!is_float(type) || allowed.kind == Allowed::Kind::Nan) return false;
  const double value = decode(type, bits);
  const double nearest = std::min(std::max(value, decode(type, allowed.lo)), decode(type, allowed.hi));
  return std::abs(value - nearest) <= usual_tolerance(type) * (1 + std::abs(nearest)) && std::isfinite(nearest);
}

}  // namespace

std::string WrongElement::text(const ScriptLaunch& launch) const {
  return fmt::format(
      "{} of the elements that were judged {} wrong. The first is {}, which {} stores at {}: it is {}, and should be "
      "{}.",
      count, count == 1 ? "is" : "are", launch.element_text(expected.address, expected.type, expected.param),
      launch.program_text(expected.program), launch.kernel.place(expected.line), describe(expected.type, actual),
      describe(expected.type, expected.value));
}

std::optional<WrongElement> find_wrong(std::span<const Write> expected, PagedMemory& after, bool is_tolerant) {
  std::optional<WrongElement> first;
  for (const Write& write : expected) {
    const Bits actual = after.element(write.address, write.type);
    if (allows(write.type, write.value, actual) ||
        (is_tolerant && is_within_tolerance(write.type, write.value, actual)))
      continue;
    if (!first) first = {write, actual};
    ++first->count;
  }
  return first;
}

std::vector<Write> as_in(std::span<const Write> elements, PagedMemory& memory) {
  std::vector<Write> held;
  for (const Write& write : elements) {
    if (write.value.is_unknown()) continue;
    held.emplace_back(write).value = Allowed::computed(write.type, memory.element(write.address, write.type));
  }
  return held;
}

std::optional<Bits> find_change(PagedMemory& pages_of, PagedMemory::Pages which, PagedMemory& before,
                                PagedMemory& after, std::span<const Write> writes) {
  std::optional<Bits> first;
  pages_of.for_each(which, [&](Bits address, std::span<char> bytes) {
    if (first) return;
    const std::string_view now(after.at(address), bytes.size());
    std::string allowed(before.at(address), bytes.size());
    for (auto write = std::ranges::lower_bound(writes, address, {}, &Write::address);
         write != writes.end() && write->address < address + bytes.size(); ++write) {
      const std::size_t offset = write->address - address;
      now.copy(&allowed[offset], static_cast<std::size_t>(size_of(write->type)), offset);
    }
    if (now != allowed) first = address + static_cast<Bits>(std::ranges::mismatch(now, allowed).in1 - now.begin());
  });
  return first;
}

Precision precision_of(std::span<const Write> writes) {
  PrecisionCounter counter;
  for (const Write& write : writes) counter.add(write.type, write.value);
  return std::move(counter).result();
}

}  // namespace tridiff
