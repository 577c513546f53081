#include "harness/python/runner.h"

#include <algorithm>

#include "backends/core/image.h"
#include "harness/run/run.h"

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
  const CaseTrials all = replay(testbed_, c);
  RunResult result{c, testbed_.backend_names()};
  result.is_judged = all.is_judged();
  for (const Trial& trial : all.trials) {
    const std::string backend(trial.backend->name());
    for (std::size_t i = 0; i < trial.outcomes.size(); ++i) {
      if (trial.outcomes[i].status == Outcome::Status::Ran)
        result.images.push_back({backend, trial.sets[i], trial.outcomes[i].image});
    }
    if (trial.failure) {
      result.failures.push_back(
          {backend, std::string(name_of(trial.failure->kind)), explain(all.failing_case(c, trial))});
      const KnownMatch match = match_known(testbed_, c, trial, known_.get());
      if (match.cause && match.records.size() == 1) result.failures.back().known = match.cause->id;
    } else if (!trial.passed()) {
      result.skips.push_back({backend, trial.skip()->key()});
    }
  }
  return result;
}

}  // namespace tridiff
