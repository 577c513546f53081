#include "reports/store/campaign.h"

#include <algorithm>
#include <ctime>
#include <random>

#include "support/lists.h"
#include "support/text.h"

namespace tridiff {

std::string random_name() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}", random(), random());
}

std::string utc_now() {
  const std::time_t now = std::time(nullptr);
  std::tm parts{};
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%FT%TZ", gmtime_r(&now, &parts))};
}

std::int64_t seconds_of(const std::string& time) {
  std::tm parts{};
  return strptime(time.c_str(), "%FT%TZ", &parts) != nullptr ? timegm(&parts) : 0;
}

Checkpoint checkpoint_of(const Summary& summary) {
  return {summary.seconds, summary.cases, summary.executions,
          std::ranges::count_if(summary.findings, [](const Finding& each) { return each.known || each.blame; })};
}

std::vector<const Notice*> GateRecord::about(Topic topic) const {
  std::vector<const Notice*> found;
  for (const Notice& notice : notices) {
    if (notice.topic == topic) found.push_back(&notice);
  }
  return found;
}

bool GateRecord::fails_on(Topic topic) const { return contains(fail_on, topic) && !about(topic).empty(); }

std::string StoredCampaign::night_name() const {
  return night.empty() ? stable_hash(fmt::format("{} {} {}", started, summary.seed, setup.fingerprint)) : night;
}

}  // namespace tridiff
