#include "reports/store/finding.h"

#include <fmt/format.h>

#include <algorithm>

#include "backends/core/backend_info.h"
#include "support/lists.h"

namespace tridiff {

std::string Finding::key_of(std::string_view other_id) const {
  if (!difference) return std::string(other_id);
  return fmt::format("{}/{}{}{}", name_of(difference->change), other_id, difference->kernel.empty() ? "" : "/",
                     difference->kernel);
}

void Finding::withhold() {
  withheld = true;
  // A label is a name, or a suite and a name. Only a name such as captured-0a1b2c3d tells nothing.
  std::erase_if(cases, [](std::string_view label) {
    const std::string_view name = label.substr(label.find(' ') + 1);
    return !name.starts_with("captured-") || name.size() != std::string_view("captured-0a1b2c3d").size();
  });
  if (!known) {
    title = fmt::format("{} in {} (withheld; --share-captured includes it)", kind_name(),
                        cases.empty() ? "a captured kernel" : cases.front());
  }
  if (blame) blame->evidence.clear();
  signature.clear();
  if (difference) difference->detail.clear();
}

std::string_view Finding::kind_name() const {
  if (difference && difference->slower_by) return "slower";
  return difference && difference->rejected ? "rejected" : name_of(kind);
}

std::int64_t Summary::new_findings() const { return std::ranges::count(findings, false, &Finding::known); }

void Summary::sort_findings() {
  std::ranges::sort(findings, {}, [](const Finding& f) {
    return std::tuple(f.difference ? f.difference->change : Change(), is_interpreter(f.backend), !f.blame, -f.count,
                      std::string_view(f.id));
  });
}

void Summary::add_counts(const Summary& other) {
  for (const auto& [name, count] : kSummaryCounts) this->*count += other.*count;
  for (const auto tally : {&Summary::skips, &Summary::skip_reasons, &Summary::facts_not_checked, &Summary::features}) {
    for (const auto& [name, count] : other.*tally) (this->*tally)[name] += count;
  }
  for (const auto& [name, counts] : other.by_backend) {
    by_backend[name].judged += counts.judged;
    by_backend[name].skipped += counts.skipped;
  }
  for (const std::string& obstacle : other.obstacles) add_once(obstacles, obstacle);
}

}  // namespace tridiff
