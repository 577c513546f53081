#include "harness/gate/notices.h"

#include <algorithm>

#include "backends/core/image.h"

namespace tridiff {
namespace {

// The first element whose bits differ between the sides. Those that may differ from launch to launch
// do not count.
std::optional<std::string> changed_result(const Case& c, const std::vector<Expectation>& expected,
                                          const BySide<Trial>& trials) {
  const ImageLayout layout(c);
  const auto& [baseline, candidate] = trials;
  for (std::size_t n = 0; n < std::min(baseline.outcomes.size(), candidate.outcomes.size()); ++n) {
    const std::string& before = baseline.outcomes[n].image;
    const std::string& now = candidate.outcomes[n].image;
    const Expectation& expectation = expected[baseline.sets[n]];
    if (before.empty() || now.empty() || before == now || !expectation.atomics.empty()) continue;
    for (std::size_t b = 0; b < c.buffers.size(); ++b) {
      const Expectation::Contents& contents = expectation.buffers[b];
      for (std::size_t i = 0; i < contents.written.size(); ++i) {
        const Bits was = layout.read(before, b, i);
        const Bits is = layout.read(now, b, i);
        if (was == is || !contents.written[i] || contents.allowed.allowed(i).is_unknown()) continue;
        return fmt::format("element {} of {} was {}, and is {}", i, buffer_name(c, b),
                           describe(c.buffers[b].dtype, was), describe(c.buffers[b].dtype, is));
      }
    }
  }
  return {};
}

// The costs of a kernel that grew both by a factor and by an amount that matters.
std::vector<Notice> grown_costs(const std::string& subject, const Code& before, const Code& now) {
  std::vector<Notice> notices;
  if (now.seconds >= 3 * before.seconds && now.seconds >= before.seconds + 1)
    notices.push_back(
        {Topic::CompileTime, subject, fmt::format("from {:.2f} s to {:.2f} s", before.seconds, now.seconds)});
  const auto bytes = [&](Topic topic, std::int64_t was, std::int64_t is, std::int64_t least) {
    if (is >= 2 * was && is >= was + least)
      notices.push_back({topic, subject, fmt::format("from {} to {} bytes", was, is)});
  };
  bytes(Topic::SharedMemory, before.shared, now.shared, 16 << 10);
  bytes(Topic::Spills, before.spilled, now.spilled, 128);
  return notices;
}

}  // namespace

std::vector<Notice> notices_for(const Comparison& comparison, const Work& work, const Case& c,
                                const std::vector<Expectation>& expected, const BySide<Trial>& trials,
                                bool is_private) {
  const auto& [baseline, candidate] = trials;
  const std::string subject = fmt::format("{} on {}", work.label(), candidate.backend->name());
  const auto costs = [&](const BySide<Trial>& of) {
    const std::optional<Code>& before = of[kBaseline].outcomes.front().code;
    const std::optional<Code>& now = of[kCandidate].outcomes.front().code;
    return before && now ? grown_costs(subject, *before, *now) : std::vector<Notice>();
  };
  std::vector<Notice> notices = costs(trials);
  // A time counts only if it is measured twice.
  if (std::ranges::count(notices, Topic::CompileTime, &Notice::topic) != 0)
    notices = costs(comparison.run(c, {baseline.sets.front()}, expected));
  if (candidate.is_skipped() && !baseline.is_skipped())
    notices.push_back({Topic::Skips, subject, candidate.skip_text()});
  if (baseline.passed() && candidate.passed()) {
    if (const auto text = changed_result(c, expected, trials))
      notices.push_back({Topic::Results, subject, is_private ? "some elements have other bits" : *text});
  }
  return notices;
}

std::vector<Notice> notices_for(const OwnLaunch& launch, const std::string& subject) {
  const auto& [before, now] = launch.sides;
  if (!before || !now || !before->code || !now->code) return {};
  const auto costs = [](const CodeFacts& code) {
    return Code{.digest = {}, .shared = code.shared_bytes, .spilled = code.spilled_bytes};
  };
  std::vector<Notice> notices = grown_costs(subject, costs(*before->code), costs(*now->code));
  if (launch.bits.kind == BitsChange::Kind::Changed && !launch.change)
    notices.push_back({Topic::Results, subject, "some elements have other bits"});
  return notices;
}

}  // namespace tridiff
