#include "harness/scripts/bits.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "harness/check/model_run.h"
#include "harness/check/simulation.h"

namespace tridiff {
namespace {

using Kind = BitsChange::Kind;

double value_at(DType type, std::string_view bytes, std::size_t at) {
  Bits bits = 0;
  std::memcpy(&bits, bytes.data() + at, static_cast<std::size_t>(size_of(type)));
  return is_float(type) ? decode(type, bits) : static_cast<double>(to_int(type, bits));
}

// Null unless it ran to its end.
std::unique_ptr<SimulatedLaunch> simulate(const ScriptLaunch& launch, PagedMemory& before, ptx::Launch how) try {
  const auto copy = [&before](Bits address, std::span<char> bytes) {
    std::memcpy(bytes.data(), before.at(address), bytes.size());
  };
  auto done = launch.kernel.code ? std::make_unique<SimulatedLaunch>(launch, copy, std::move(how)) : nullptr;
  return done && done->has_finished() ? std::move(done) : nullptr;
} catch (const ptx::Refusal&) {
  return {};
}

}  // namespace

void BitsTally::add(Bits address, BySide<std::string_view> bytes) {
  const auto& [before, now] = bytes;
  has_changed_ |= before != now;
  for (const Argument& tensor : launch_.arguments) {
    if (!tensor.allocation) continue;
    const DType type = tensor.type.dtype;
    const auto size = static_cast<std::size_t>(size_of(type));
    for (std::size_t at = 0; at + size <= now.size(); at += size) {
      if (!tensor.extent.contains(address + at)) continue;
      const double was = value_at(type, before, at);
      const double is = value_at(type, now, at);
      Largest& largest = tensors_[&tensor];
      if (std::isfinite(was) && std::isfinite(is)) {
        largest.difference = std::max(largest.difference, std::abs(is - was));
        largest.magnitude = std::max({largest.magnitude, std::abs(was), std::abs(is)});
      } else {
        largest.has_lost_finite |= was != is && !(std::isnan(was) && std::isnan(is));
      }
    }
  }
}

BitsChange BitsTally::result() const {
  BitsChange change{has_changed_ ? Kind::Changed : Kind::Same};
  for (const auto& [tensor, largest] : tensors_) {
    if (largest.has_lost_finite) change.largest = 1;
    if (largest.difference != 0)
      change.largest = std::max(change.largest, std::min(largest.difference / largest.magnitude, 1.0));
  }
  return change;
}

BitsChange simulate_sides(BySide<const ScriptLaunch*> launches, Script& script, std::size_t jobs, double seconds) {
  const ScriptLaunch& launch = *launches[kCandidate];
  PagedMemory before(launch.allocations, [&](Bits address, std::span<char> bytes) { script.read(address, bytes); });
  ptx::Launch how{.finds_races = false, .host_threads = jobs};
  // On other grids, the programs of one number write other elements.
  if (launches[kBaseline]->grid == launch.grid) {
    const auto choose = [&](std::int64_t count) {
      std::vector<std::int64_t> sample = sample_of(launch.grid, count);
      std::ranges::sort(sample);
      how.only_clusters.assign(sample.begin(), sample.end());
    };
    choose(2);
    const std::unique_ptr<SimulatedLaunch> first = simulate(launch, before, how);
    if (!first) return {};
    const double steps = static_cast<double>(first->result.steps + 1) / static_cast<double>(how.only_clusters.size());
    const double affordable = seconds * static_cast<double>(jobs) * kSimulatedStepsInSecond / steps;
    choose(std::max<std::int64_t>(2, std::llround(std::min(affordable, static_cast<double>(launch.programs())))));
  }
  const BySide<std::unique_ptr<SimulatedLaunch>> done{simulate(*launches[kBaseline], before, how),
                                                      simulate(launch, before, how)};
  if (!done[kBaseline] || !done[kCandidate]) return {};
  std::map<Bits, std::size_t> written;
  for (const auto& side : done)
    side->memory.for_each(PagedMemory::Pages::Written,
                          [&](Bits address, std::span<char> bytes) { written.emplace(address, bytes.size()); });
  BitsTally tally(launch);
  for (const auto& [address, size] : written) {
    tally.add(address, {std::string_view(done[kBaseline]->memory.at(address), size),
                        std::string_view(done[kCandidate]->memory.at(address), size)});
  }
  BitsChange change = tally.result();
  const unsigned freedoms = done[kBaseline]->result.freedoms | done[kCandidate]->result.freedoms;
  if (change.kind == Kind::Changed && (freedoms & ptx::kOpenOrder) != 0) change.kind = Kind::Vary;
  return change;
}

}  // namespace tridiff
