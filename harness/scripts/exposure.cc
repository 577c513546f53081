#include "harness/scripts/exposure.h"

#include <algorithm>

#include "harness/check/model_run.h"
#include "support/lists.h"

namespace tridiff {

std::vector<std::string> matching_issues(const ScriptLaunch& launch, Script& script,
                                         std::span<const KnownIssue> issues) {
  constexpr int kMostLooks = 2;  // at one statement, since each reads all of its operands
  if (!launch.kernel.model || issues.empty()) return {};
  PagedMemory before(launch.allocations, [&](Bits address, std::span<char> bytes) { script.read(address, bytes); });
  LaunchModel model(launch, before, 1);
  Options options = launch.kernel.options;
  options.num_ctas = launch.kernel.num_ctas();
  const std::vector<Traits> traits = traits_of(model.program(), options, [&](const Observer& observer) {
    std::map<const Statement*, int> looks;
    model.run({0}, {.observer = [&](const Frame& frame, const Statement& statement) {
                if (looks[&statement]++ < kMostLooks) observer(frame, statement);
              }});
  });
  std::vector<std::string> ids;
  for (const auto& issue : issues) {
    const Cause& cause = issue.cause;
    if (contains(issue.sides, "cuda") && !Failure{cause.kind, cause.signature + cause.symptom}.is_in_compiler() &&
        cause.matches_any(traits))
      ids.push_back(cause.id);
  }
  return ids;
}

}  // namespace tridiff
