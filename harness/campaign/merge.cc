#include "harness/campaign/merge.h"

#include <algorithm>
#include <list>

#include "harness/campaign/campaign.h"
#include "harness/campaign/replays.h"
#include "harness/campaign/state.h"
#include "harness/triage/triage.h"
#include "reports/store/record_json.h"
#include "support/files.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// A campaign, or some of its shards, as one folder has it.
struct Part {
  const Database* database;
  bool is_ours;  // it is in the folder that is merged into
  StoredCampaign campaign;
  CampaignState state = {};
};

using Parts = std::vector<Part>;

Part part_of(const Database& database, bool is_ours, StoredCampaign campaign) {
  Part part{&database, is_ours, std::move(campaign)};
  if (part.campaign.identity.empty()) {
    part.state.shards[1].seconds = part.campaign.summary.seconds;
  } else {
    part.state = parse_campaign_state(part.campaign.state);
  }
  return part;
}

bool is_further(const ShardProgress& a, const ShardProgress& b) { return !b.continues(a); }

// The same for all parts of one campaign.
std::string name_of(const StoredCampaign& campaign) {
  const std::string start =
      campaign.identity.empty() ? campaign.started + campaign.state + setup_text(campaign) : campaign.identity;
  return fmt::format("{} {} {}", start, campaign.summary.seed, campaign.shard_count);
}

// Format 2 does not say which runs have worked on a shard, and a sweep has no shards. There, only its findings can show
// that a copy has gone its own way.
bool holds_findings_of(const Part& later, const Part& earlier) {
  const auto has = [&](const Finding& finding) {
    return std::ranges::count(later.campaign.summary.findings, finding.key(), &Finding::key) != 0;
  };
  const bool lists_runs = !earlier.state.shards.begin()->second.runs.empty();
  return lists_runs || later.state.shards.size() > 1 || std::ranges::all_of(earlier.campaign.summary.findings, has);
}

// Two runs of one shard are two campaigns, and so are two copies that were each continued: a finding may be in either.
bool is_one_campaign(const Part& one, const Part& other) {
  return std::ranges::all_of(one.state.shards, [&](const auto& shard) {
    const auto same = other.state.shards.find(shard.first);
    if (same == other.state.shards.end()) return true;
    if (one.campaign.identity.empty() && one.campaign.finished && other.campaign.finished)
      return one.campaign.summary.seconds == other.campaign.summary.seconds;
    return (shard.second.continues(same->second) && holds_findings_of(one, other)) ||
           (same->second.continues(shard.second) && holds_findings_of(other, one));
  });
}

// Those that hold each shard once, and as far as it has come. Ours are first in `parts`.
Parts choose(const Parts& parts) {
  std::map<std::uint64_t, ShardProgress> wanted;
  std::set<std::size_t, std::greater<>> sizes;
  for (const Part& part : parts) {
    sizes.insert(part.state.shards.size());
    for (const auto& [shard, progress] : part.state.shards) {
      if (!wanted.contains(shard) || is_further(progress, wanted[shard])) wanted[shard] = progress;
    }
  }
  const auto is_wanted = [&](const auto& shard) {
    return wanted.contains(shard.first) && !is_further(wanted[shard.first], shard.second);
  };
  Parts chosen;
  for (const std::size_t size : sizes) {
    for (const Part& part : parts) {
      if (part.state.shards.size() != size || !std::ranges::all_of(part.state.shards, is_wanted)) continue;
      for (const auto& [shard, progress] : part.state.shards) wanted.erase(shard);
      chosen.push_back(part);
    }
  }
  if (wanted.empty()) return chosen;
  const StoredCampaign& campaign = parts.front().campaign;
  throw BadInput(
      "the campaign with seed {} has shard {}/{} only in a merge with others that are outdated or given twice; "
      "give that shard's own folder too",
      campaign.summary.seed, wanted.begin()->first, campaign.shard_count);
}

// Shards run side by side, so their progress adds up at each time.
std::vector<Checkpoint> joined_samples(const Parts& parts, const Summary& joined) {
  const auto seconds = [](const Part& part) { return part.campaign.summary.seconds; };
  std::vector<Checkpoint> samples = std::ranges::max_element(parts, {}, seconds)->campaign.samples;
  for (Checkpoint& sample : samples) {
    sample = {sample.seconds};
    for (const Part& part : parts) {
      Checkpoint last = seconds(part) <= sample.seconds ? checkpoint_of(part.campaign.summary) : Checkpoint();
      for (const Checkpoint& each : part.campaign.samples) {
        if (each.seconds <= sample.seconds && each.seconds >= last.seconds) last = each;
      }
      sample.cases += last.cases;
      sample.executions += last.executions;
    }
    sample.findings = std::ranges::count_if(joined.findings, [&](const Finding& finding) {
      return (finding.known || finding.blame) && finding.found_after <= sample.seconds;
    });
  }
  return samples;
}

void add_part(StoredCampaign& joined, CampaignState& state, const Part& part) {
  const StoredCampaign& campaign = part.campaign;
  joined.summary.add_counts(campaign.summary);
  joined.summary.seconds = std::max(joined.summary.seconds, campaign.summary.seconds);
  joined.summary.corpus = std::max(joined.summary.corpus, campaign.summary.corpus);
  joined.started = std::min(joined.started, campaign.started);
  joined.updated = std::max(joined.updated, campaign.updated);
  joined.renewed = std::min(joined.renewed, campaign.renewed);
  joined.finished &= campaign.finished;
  joined.shards.insert(joined.shards.end(), campaign.shards.begin(), campaign.shards.end());
  std::ranges::sort(joined.shards);
  for (const auto& [id, replay] : campaign.replays) {
    Replay& shown = joined.replays.emplace(id, replay).first->second;
    if (shown == Replay::Passes || replay == Replay::Fails) shown = replay;
  }
  state.shards.insert(part.state.shards.begin(), part.state.shards.end());
  if (!state.config) state.config = part.state.config;
}

// Replaces what the store has of one campaign, and returns its id there. An empty `night` changes none.
std::int64_t join(Store& store, const Parts& all, const std::string& night) {
  Parts parts = choose(all);
  const auto ours = std::ranges::count(all, true, &Part::is_ours);
  const StoredCampaign& first = parts.front().campaign;
  const bool keeps_night = night.empty() || night == first.night_name();
  if (parts.size() == 1 && parts.front().is_ours && ours == 1 && keeps_night) return first.id;
  for (const Part& part : all) {
    if (part.is_ours && !store.take(part.campaign.id)) {
      throw CannotTest("a run is still working on the campaign with seed {} in {}; merge once it has ended",
                       part.campaign.summary.seed, store.dir().string());
    }
  }
  Triage triage(&store, {.in_order = true});
  for (Part& part : parts) {
    // Read again, now with its features, and with the failures that go with just these findings.
    std::vector<KeptFailure> failures;
    const Database& database = *part.database;
    database.transact([&] {
      part = part_of(database, part.is_ours, database.campaign(part.campaign.id));
      if (!part.campaign.identity.empty()) failures = database.failures(part.campaign.id, Database::Detail::Full);
    });
    triage.adopt(part.campaign.summary, failures, false);
  }
  StoredCampaign joined = parts.front().campaign;
  CampaignState state = parts.front().state;
  joined.id = 0;
  if (!night.empty()) joined.night = night;
  if (parts.size() > 1) {
    for (std::size_t i = 1; i < parts.size(); ++i) add_part(joined, state, parts[i]);
    const bool in_order =
        std::ranges::all_of(parts, [](const Part& part) { return part.state.in_order || part.state.to_regroup; });
    state.in_order = in_order && triage.is_idle();
    state.to_regroup = in_order && !triage.is_idle();
    triage.describe(joined.summary);
    joined.samples = joined_samples(parts, joined.summary);
    joined.state = campaign_state_text(state);
  }
  triage.commit(joined);
  store.release();
  return joined.id;
}

// All that belongs to no one campaign. Of two files with one name the later stays.
void copy_the_rest(const fs::path& dir, const fs::path& out) {
  constexpr std::size_t kMaxBytes = std::size_t{256} << 20;
  for (const std::string folder : {"", "corpus", "unconfirmed"}) {
    std::error_code absent;
    if (!folder.empty() && fs::is_symlink(dir / folder)) continue;
    for (const fs::directory_entry& entry : fs::directory_iterator(dir / folder, absent)) {
      const std::string name = entry.path().filename();
      const bool is_wanted = !folder.empty() || name == "sweep.table" || name.starts_with("invalid-");
      if (!is_wanted || name.ends_with(".part") || entry.is_symlink() || !entry.is_regular_file()) continue;
      const fs::path copy = path_inside(out, fs::path(folder) / name);
      if (fs::exists(copy) && fs::last_write_time(copy) >= entry.last_write_time()) continue;
      make_folders(copy.parent_path());
      write_synced(copy, read_file(entry, kMaxBytes));
      fs::last_write_time(copy, entry.last_write_time());
    }
  }
}

// Does what needs the campaigns' toolchain, if this machine has it.
void settle(const MergeSettings& settings, Store& store, const std::vector<std::int64_t>& ids) {
  std::optional<Toolchain> toolchain;
  for (const std::int64_t id : ids) {
    const StoredCampaign campaign = store.database().campaign(id);
    if (campaign.identity.empty()) continue;
    const CampaignState state = parse_campaign_state(campaign.state);
    if (!state.config || (!state.to_regroup && replays_due(store.database().campaigns(), campaign).empty())) continue;
    TestbedSettings wanted = settings.testbed;
    wanted.backends = campaign.summary.backends;
    wanted.arch = campaign.setup.target;
    std::optional<Testbed> testbed;
    try {
      if (!toolchain) toolchain = Toolchain::probe(wanted.installation, wanted.toolchain);
      if (toolchain->fingerprint != campaign.setup.fingerprint)
        throw CannotTest("the Triton in {} is not the one that was tested; name that with --toolchain",
                         toolchain->python);
      testbed.emplace(wanted.checked(), *toolchain);
    } catch (const Error& error) {
      settings.console.say(fmt::format(
          "{}: {}.",
          state.to_regroup ? "Findings are joined by their ids alone, so a cause may have more names than in one run"
                           : "Some earlier findings were not replayed",
          error.what()));
      if (toolchain) continue;
      return;
    }
    if (state.to_regroup) settings.console.say("Grouping the shards' failures as one run would.");
    LocalExecutor executor(*testbed);
    settle_campaign(executor, store, id, settings.console);
  }
}

// The parts of each campaign, the oldest campaign first. Ours are first among its parts.
std::vector<Parts> group_parts(const Database& out, Parts theirs) {
  std::map<std::string, std::vector<Parts>> by_name;
  const auto place = [&](Part part) {
    std::vector<Parts>& namesakes = by_name[name_of(part.campaign)];
    auto same = std::ranges::find_if(namesakes, [&](const Parts& parts) {
      return std::ranges::all_of(parts, [&](const Part& other) { return is_one_campaign(part, other); });
    });
    if (same == namesakes.end()) same = namesakes.emplace(same);
    same->push_back(std::move(part));
  };
  std::vector<Parts> campaigns;
  for (StoredCampaign& campaign : out.campaigns()) {
    Part part = part_of(out, true, std::move(campaign));
    // A shard that was stopped in this very folder could not be continued once it was joined.
    if (theirs.empty() && !part.campaign.finished && part.campaign.shards.size() == 1) {
      campaigns.push_back({std::move(part)});
    } else {
      place(std::move(part));
    }
  }
  for (Part& part : theirs) place(std::move(part));
  for (auto& [name, namesakes] : by_name) std::ranges::move(namesakes, std::back_inserter(campaigns));
  for (const Parts& parts : campaigns) choose(parts);
  std::ranges::sort(campaigns, {}, [](const Parts& parts) {
    const StoredCampaign& first = parts.front().campaign;
    return std::pair(first.order(first.started), first.id);
  });
  return campaigns;
}

}  // namespace

Merged merge_results(const MergeSettings& settings) {
  // All are read before anything is written.
  std::list<Database> inputs;
  Parts theirs;
  bool out_is_input = false;
  for (const fs::path& dir : settings.inputs) {
    const Database& database = inputs.emplace_back(dir, Database::Access::Read);
    std::error_code absent;
    const bool is_out = fs::equivalent(dir, settings.out, absent);
    out_is_input |= is_out;
    for (StoredCampaign& campaign : database.campaigns()) {
      if (!is_out) theirs.push_back(part_of(database, false, std::move(campaign)));
    }
  }
  Store store(settings.out);
  const std::vector<Parts> campaigns = group_parts(store.database(), std::move(theirs));
  const auto is_given = [&](const Part& part) { return !part.is_ours || out_is_input; };
  const auto is_latest = [&](const Parts& parts) {
    return std::ranges::any_of(parts, [&](const Part& part) { return is_given(part) && part.campaign.tonight; });
  };
  // What is summed here is one night in the report too, even if its campaigns ran one after another. It joins a night
  // of `out` that looks later, since a clock may be wrong.
  std::map<CommandName, const StoredCampaign*> last;
  for (const Parts& parts : campaigns) {
    for (const Part& part : parts) {
      const StoredCampaign& each = part.campaign;
      const StoredCampaign*& latest = last.emplace(each.setup.command, &each).first->second;
      if (each.order(each.updated) >= latest->order(latest->updated)) latest = &each;
    }
  }

  const auto check_interrupted = [&] {
    if (settings.console.interrupted()) throw CannotTest("interrupted; the same command goes on with the merge");
  };
  std::vector<std::int64_t> latest;
  for (const Parts& parts : campaigns) {
    check_interrupted();
    if (std::ranges::none_of(parts, is_given)) continue;
    const std::int64_t id =
        join(store, parts, is_latest(parts) ? last.at(parts.front().campaign.setup.command)->night_name() : "");
    if (is_latest(parts)) latest.push_back(id);
  }
  for (const fs::path& dir : settings.inputs) {
    if (!fs::equivalent(dir, settings.out)) copy_the_rest(dir, settings.out);
  }
  settle(settings, store, latest);
  check_interrupted();

  const std::vector<StoredCampaign> all = read_results(settings.out).campaigns;
  std::vector<const StoredCampaign*> summed;
  for (const StoredCampaign& campaign : all) {
    if (contains(latest, campaign.id)) summed.push_back(&campaign);
  }
  Merged merged{sum_of(summed), conclude(summed)};
  add_history(merged.summary, all, latest);
  return merged;
}

}  // namespace tridiff
