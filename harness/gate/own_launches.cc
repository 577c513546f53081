#include "harness/gate/own_launches.h"

namespace tridiff {
namespace {

using Kind = LaunchVerdict::Kind;

// What one side's launches of a kernel came to.
struct KernelRecord {
  bool has_right = false;
  bool has_failure = false;
  bool has_raised = false;
  bool is_launched = false;
};
using Kernels = std::map<std::string, KernelRecord>;

OwnLaunch row_of(const std::string& script, BySide<const RecordedLaunch*> sides) {
  const RecordedLaunch& shown = *(sides[kCandidate] != nullptr ? sides[kCandidate] : sides[kBaseline]);
  OwnLaunch row{script, shown.kernel, shown.test, shown.shapes + (shown.is_trial ? " (a trial of its autotuner)" : "")};
  for (const std::size_t n : {kBaseline, kCandidate}) {
    const RecordedLaunch* const launch = sides.at(n);
    if (launch == nullptr) continue;
    row.sides.at(n) = {std::string(launch->verdict.has_raised ? "raised" : launch->verdict.name()),
                       launch->verdict.judged_share, launch->count,
                       launch->code ? std::optional(launch->code->facts) : std::nullopt};
  }
  row.bits = shown.bits;
  row.timing = shown.timing;
  if (row.has_same_code() && row.bits.kind == BitsChange::Kind::NotCompared) row.bits.kind = BitsChange::Kind::Same;
  return row;
}

std::optional<Change> change_in_pair(const LaunchPair& pair) {
  const LaunchVerdict& before = pair.sides[kBaseline]->verdict;
  const LaunchVerdict& now = pair.sides[kCandidate]->verdict;
  if (now.kind == Kind::Right) return before.fails() ? std::optional(Change::Fixed) : std::nullopt;
  // As in a test of an error.
  if (before.has_raised && now.has_raised) return {};
  if (now.has_raised && before.kind == Kind::Right) return Change::Regression;
  // The bits may be those of another repeat, and a race may leave the right ones.
  if (now.fails() && before.kind == Kind::Right && !pair.row.has_same_code()) return Change::Regression;
  if (pair.row.has_same_code() || pair.row.bits.kind == BitsChange::Kind::Same)
    return now.fails() ? std::optional(Change::Both) : std::nullopt;
  // There is no output of the script's for an old failure to hide a new one in.
  const bool has_output = pair.sides[kCandidate]->code && !pair.sides[kCandidate]->is_trial;
  return now.fails() && before.fails() && !has_output ? Change::Both : Change::Undecided;
}

// For a launch that one side alone has made, or has failed to compile. `other` is the other side's record of the
// kernel.
std::optional<Change> change_alone(std::size_t side, const LaunchVerdict& verdict, const KernelRecord& other) {
  const bool is_one_sided = (verdict.kind == Kind::Compiler || verdict.has_raised) && other.has_right &&
                            !other.has_failure && !other.has_raised;
  // The script may have hidden an error, or skipped a test.
  if (side == kBaseline && !other.is_launched && !verdict.has_raised) return Change::Undecided;
  if (side == kBaseline) return is_one_sided ? std::optional(Change::Fixed) : std::nullopt;
  if (verdict.kind == Kind::Right) return {};
  return is_one_sided ? Change::Regression : Change::Undecided;
}

}  // namespace

std::vector<LaunchPair> pair_launches(const std::string& script, BySide<std::span<const RecordedLaunch>> launches) {
  BySide<Kernels> kernels;
  for (const std::size_t side : {kBaseline, kCandidate}) {
    for (const RecordedLaunch& launch : launches.at(side)) {
      KernelRecord& kernel = kernels.at(side)[launch.kernel + launch.test];
      kernel.has_right |= launch.verdict.kind == Kind::Right;
      kernel.is_launched = true;
      kernel.has_raised |= launch.verdict.has_raised;
      kernel.has_failure |= launch.verdict.fails();
    }
  }
  std::vector<LaunchPair> pairs;
  const auto add = [&](BySide<const RecordedLaunch*> sides) {
    const auto is_listed = [](const RecordedLaunch* each) {
      return each != nullptr && (!each->is_trial || each->verdict.fails());
    };
    if (!is_listed(sides[kBaseline]) && !is_listed(sides[kCandidate])) return;
    LaunchPair& pair = pairs.emplace_back(LaunchPair{row_of(script, sides), sides});
    const std::size_t side = sides[kCandidate] != nullptr ? kCandidate : kBaseline;
    const RecordedLaunch& own = *sides.at(side);
    pair.row.change = sides.at(1 - side) != nullptr
                          ? change_in_pair(pair)
                          : change_alone(side, own.verdict, kernels.at(1 - side)[own.kernel + own.test]);
  };
  std::set<std::size_t> paired;
  for (const RecordedLaunch& launch : launches[kCandidate]) {
    if (launch.counterpart) paired.insert(*launch.counterpart);
    add({launch.counterpart ? &launches[kBaseline][*launch.counterpart] : nullptr, &launch});
  }
  for (std::size_t n = 0; n < launches[kBaseline].size(); ++n) {
    if (!paired.contains(n)) add({&launches[kBaseline][n], nullptr});
  }
  return pairs;
}

}  // namespace tridiff
