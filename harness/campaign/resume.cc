#include "harness/campaign/resume.h"

#include <algorithm>
#include <random>
#include <thread>

#include "harness/campaign/records.h"
#include "support/text.h"

namespace tridiff {
namespace {

using namespace std::chrono_literals;

// It leaves out which known issues are active, so that a flaky one does not split a campaign, and the device's name.
std::string identity_of(Platform platform, const CampaignSettings& settings) {
  platform.device.clear();
  return stable_hash(setup_of(platform, {0, settings.profile, settings.input_sets}, settings) +
                     digest_of(settings.known));
}

// A run that was killed a moment ago may not be gone yet.
std::optional<StoredCampaign> take_soon(Store& store, std::int64_t id) {
  for (int tries = 0;; ++tries) {
    std::optional<StoredCampaign> campaign = store.take(id);
    if (campaign || tries == 20) return campaign;
    std::this_thread::sleep_for(50ms);
  }
}

// Of a campaign with the same identity. A command that is not the same must never be left with nothing to test.
bool is_wanted(const StoredCampaign& stored, const Platform& platform, const CampaignSettings& settings) {
  if (!settings.any_seed) {
    return stored.summary.seed == settings.seed &&
           (!stored.finished || (stored.summary.device == platform.device &&
                                 parse_record<CampaignState>(stored.state).build == this_build()));
  }
  return !stored.finished &&
         (!has_case_limit(settings) || parse_record<CampaignState>(stored.state).limits == limits_of(settings));
}

}  // namespace

bool has_case_limit(const CampaignSettings& settings) { return settings.cases != UINT64_MAX; }

std::string limits_of(const CampaignSettings& settings) {
  return fmt::format("{} cases, {} s", settings.cases, settings.seconds);
}

std::string setup_of(const Platform& platform, const CampaignConfig& brief, const CampaignSettings& settings) {
  return setup_text(platform, brief, !settings.corpus.empty(), settings.source ? settings.source->identity : "");
}

StoredCampaign find_campaign(Store& store, const Platform& platform, const CampaignSettings& settings) {
  StoredCampaign fresh;
  fresh.identity = identity_of(platform, settings);
  fresh.shards = {settings.shard};
  fresh.shard_count = settings.shards;
  std::vector<StoredCampaign> all = store.campaigns();
  std::ranges::reverse(all);
  for (const StoredCampaign& stored : all) {
    if (stored.identity != fresh.identity || stored.shards != fresh.shards || stored.shard_count != fresh.shard_count ||
        !is_wanted(stored, platform, settings)) {
      continue;
    }
    if (std::optional<StoredCampaign> taken = take_soon(store, stored.id)) return std::move(*taken);
    if (settings.any_seed) continue;
    throw CannotTest("another run is working on this campaign in {}; wait for it, or give another --seed",
                     settings.out.string());
  }
  fresh.started = fresh.updated = utc_now();
  fresh.finished = false;
  fresh.setup = setup_of(platform, {settings.seed, settings.profile, settings.input_sets}, settings);
  fresh.fingerprint = platform.fingerprint;
  fresh.target = platform.target;
  fresh.summary.seed = settings.seed;
  fresh.summary.triton = platform.triton;
  fresh.summary.device = platform.device;
  fresh.summary.backends = platform.backends;
  std::random_device random;
  fresh.state = record_text(CampaignState{
      .shards = {{settings.shard, {fmt::format("{:08x}{:08x}", random(), random())}}}, .build = this_build()});
  return fresh;
}

}  // namespace tridiff
