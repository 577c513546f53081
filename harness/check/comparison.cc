#include "harness/check/comparison.h"

#include <algorithm>
#include <cmath>
#include <cstring>

namespace tridiff {

bool is_within_tolerance(DType type, const Allowed& allowed, Bits bits) {
  if (!is_float(type) || allowed.kind == Allowed::Kind::Nan) return false;
  const double value = decode(type, bits);
  const double nearest = std::min(std::max(value, decode(type, allowed.lo)), decode(type, allowed.hi));
  return std::abs(value - nearest) <= usual_tolerance(type) * (1 + std::abs(nearest)) && std::isfinite(nearest);
}

std::string WrongElement::text(const ScriptLaunch& launch) const {
  return fmt::format("{} of the elements that were judged {} wrong. The first is {}: it is {}, and should be {}.",
                     count, count == 1 ? "is" : "are", place(launch), describe(expected.type, actual),
                     describe(expected.type, expected.value));
}

std::string WrongElement::place(const ScriptLaunch& launch) const {
  return fmt::format("{}, which {} stores at {}", launch.element_text(expected.address, expected.type, expected.param),
                     launch.program_text(expected.program), launch.kernel.place(expected.line));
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

std::optional<Bits> find_change_outside_tensors(const ScriptLaunch& launch, PagedMemory& before, PagedMemory& after) {
  const auto some = [&](const auto& holds) { return std::ranges::any_of(launch.arguments, holds); };
  std::optional<Bits> first;
  after.for_each(PagedMemory::Pages::Written, [&](Bits start, std::span<char> bytes) {
    const Bits end = start + bytes.size();
    const auto owns = [&](const Argument& each) {
      return each.allocation && each.allocation->address <= start && end <= each.allocation->end();
    };
    if (first || !some(owns) || some([&](const Argument& each) { return each.extent.covers(start, end); })) return;
    const char* const old = before.at(start);
    for (Bits at = start; at < end && !first; ++at) {
      if (bytes[at - start] != old[at - start] && !some([&](const Argument& each) { return each.extent.contains(at); }))
        first = at;
    }
  });
  return first;
}

Holding holding_of(std::span<const Write> writes, std::span<const Write> estimates) {
  struct Tensor {
    std::int64_t lead = 0;  // of its open elements over the others
    const Write* open = nullptr;
  };
  PrecisionCounter counter;
  std::map<std::uint16_t, Tensor> tensors;
  auto estimate = estimates.begin();
  for (const Write& write : writes) {
    const bool is_estimated = estimate != estimates.end() && estimate->address == write.address;
    const Allowed& value = is_estimated ? (estimate++)->value : write.value;
    counter.add(write.type, value);
    Tensor& tensor = tensors[write.param];
    tensor.lead += value.kind == Allowed::Kind::Any ? 1 : -1;
    if (value.kind == Allowed::Kind::Any && tensor.open == nullptr) tensor.open = &write;
  }
  Holding holding{std::move(counter).result()};
  holding.precision.estimated = std::ssize(estimates);
  for (const auto& [param, tensor] : tensors) {
    if (tensor.open != nullptr && !holding.has_open_tensor) holding.open = *tensor.open;
    holding.has_open_tensor |= tensor.lead > 0;
  }
  return holding;
}

}  // namespace tridiff
