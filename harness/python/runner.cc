#include "harness/python/runner.h"

#include <algorithm>

#include "backends/core/image.h"
#include "harness/run/replay.h"

namespace tridiff {

std::vector<std::vector<Bits>> RunResult::memory(std::string_view backend, std::size_t set) const {
  const auto image =
      std::ranges::find_if(images, [&](const Image& each) { return each.backend == backend && each.set == set; });
  if (image == images.end()) {
    throw BadInput("{} did not run input set {} to its end, so it has no outputs; the backends were {}", backend, set,
                   fmt::join(backends, ", "));
  }
  const ImageLayout layout(c);
  std::vector<std::vector<Bits>> buffers(c.buffers.size());
  for (std::size_t b = 0; b < buffers.size(); ++b) {
    for (std::size_t i = 0; std::cmp_less(i, c.buffers[b].size); ++i)
      buffers[b].push_back(layout.read(image->bytes, b, i));
  }
  return buffers;
}

RunResult Runner::run(const Case& c) {
  testbed_.set_cancelled(false);
  const CaseTrials verdict = replay(testbed_, c);
  RunResult result{c, testbed_.backend_names()};
  for (const Trial& trial : verdict.trials) {
    const std::string backend(trial.backend->name());
    for (std::size_t i = 0; i < trial.outcomes.size(); ++i) {
      if (trial.outcomes[i].status == Outcome::Status::Ran)
        result.images.push_back({backend, trial.sets[i], trial.outcomes[i].image});
    }
    if (trial.failure) {
      result.failures.push_back(
          {backend, std::string(name_of(trial.failure->kind)), explain(verdict.evidence(c, trial))});
      if (const KnownIssue* const issue = issues_.empty() ? nullptr : known().explain(c, trial))
        result.failures.back().known = issue->cause.id;
    } else if (!trial.passed()) {
      result.skips.push_back({backend, trial.outcomes.back().log});
    }
  }
  return result;
}

const KnownIssues& Runner::known() {
  const std::scoped_lock lock(mutex_);
  if (!known_) known_.emplace(testbed_, issues_);
  return *known_;
}

}  // namespace tridiff
