#include "harness/campaign/merge.h"

#include <algorithm>

#include "harness/campaign/campaign.h"
#include "harness/campaign/history.h"
#include "harness/triage/triage.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// A campaign, or some of its shards, as one folder has it.
struct Part {
  fs::path dir;
  bool is_ours;  // it is in the folder that is merged into
  StoredCampaign campaign;
  CampaignState state = {};
};

using Parts = std::vector<Part>;

Part part_of(const fs::path& dir, bool is_ours, StoredCampaign campaign) {
  Part part{dir, is_ours, std::move(campaign)};
  if (part.campaign.identity.empty()) {
    part.state.shards[1].seconds = part.campaign.summary.seconds;
  } else {
    part.state = parse_record<CampaignState>(part.campaign.state);
  }
  return part;
}

bool is_further(const ShardProgress& a, const ShardProgress& b) { return a.seconds > b.seconds; }

// Two runs of one shard are two campaigns: a flaky failure may be in either.
bool is_one_campaign(const Part& one, const Part& other) {
  const StoredCampaign& a = one.campaign;
  const StoredCampaign& b = other.campaign;
  if (a.identity != b.identity || a.summary.seed != b.summary.seed || a.shard_count != b.shard_count) return false;
  if (a.identity.empty()) return a.started == b.started && a.setup == b.setup && a.summary.seconds == b.summary.seconds;
  return std::ranges::all_of(one.state.shards, [&](const auto& shard) {
    const auto same = other.state.shards.find(shard.first);
    return same == other.state.shards.end() || same->second.run == shard.second.run;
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
  for (const auto& [id, passed] : campaign.replays) joined.replays.emplace(id, passed).first->second &= passed;
  state.shards.insert(part.state.shards.begin(), part.state.shards.end());
  if (!state.brief) state.brief = part.state.brief;
}

// Replaces what the store has of one campaign, and returns its id there. An empty `night` changes none.
std::int64_t join(Store& store, const fs::path& out, const Parts& all, const std::string& night) {
  Parts parts = choose(all);
  const auto ours = std::ranges::count(all, true, &Part::is_ours);
  const StoredCampaign& first = parts.front().campaign;
  const bool keeps_night = night.empty() || night == first.night || first.identity.empty();
  if (parts.size() == 1 && parts.front().is_ours && ours == 1 && keeps_night) return first.id;
  for (const Part& part : all) {
    if (part.is_ours && !store.take(part.campaign.id)) {
      throw CannotTest("a run is still working on the campaign with seed {} in {}; merge once it has ended",
                       part.campaign.summary.seed, out.string());
    }
  }
  Triage triage(store, {.in_order = true});
  for (Part& part : parts) {
    // Read again, now with its features, and with the failures that go with just these findings.
    std::vector<KeptFailure> failures;
    part = part_of(part.dir, part.is_ours, read_campaign(part.dir, part.campaign.id, failures));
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
    joined.state = record_text(state);
  }
  triage.commit(joined);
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
      const fs::path copy = out / folder / name;
      const bool is_wanted = !folder.empty() || name == "sweep.table" || name.starts_with("invalid-");
      if (!is_wanted || name.ends_with(".part") || entry.is_symlink() || !entry.is_regular_file()) continue;
      if (fs::exists(copy) && fs::last_write_time(copy) >= entry.last_write_time()) continue;
      fs::create_directories(copy.parent_path());
      write_file(copy, read_file(entry, kMaxBytes));
      fs::last_write_time(copy, entry.last_write_time());
    }
  }
}

// Does what needs the campaign's toolchain, if this machine has it.
void settle(const MergeSettings& settings, std::int64_t id) {
  const std::vector<StoredCampaign> all = Database(settings.out, Database::Access::Read).campaigns(0);
  const auto campaign = std::ranges::find(all, id, &StoredCampaign::id);
  if (campaign == all.end() || campaign->identity.empty()) return;
  const auto state = parse_record<CampaignState>(campaign->state);
  if (!state.brief || (!state.to_regroup && replays_due(all, *campaign).empty())) return;
  TestbedSettings wanted = settings.testbed;
  wanted.backends = campaign->summary.backends;
  wanted.arch = campaign->target;
  std::optional<Testbed> testbed;
  try {
    Toolchain toolchain = Toolchain::probe(wanted.installation, wanted.toolchain);
    if (toolchain.fingerprint != campaign->fingerprint)
      throw CannotTest("the Triton in {} is not the one that was tested; name that with --toolchain", toolchain.python);
    testbed.emplace(wanted.checked(), std::move(toolchain));
  } catch (const Error& error) {
    settings.say(fmt::format(
        "{}: {}.",
        state.to_regroup ? "Findings are joined by their ids alone, so a cause may have more names than in one run"
                         : "Some earlier findings were not replayed",
        error.what()));
    return;
  }
  if (state.to_regroup) settings.say("Grouping the shards' failures as one run would.");
  LocalExecutor executor(*testbed);
  settle_campaign(executor, {.out = settings.out, .interrupted = settings.interrupted, .say = settings.say}, id);
}

Merged sum_of(const MergeSettings& settings, const std::vector<std::int64_t>& ids) {
  Summary sum;
  bool is_complete = true;
  std::map<std::string, Finding> findings;
  std::set<std::string> versions;
  std::set<std::string> backends;
  const std::vector<StoredCampaign> all = read_results(settings.out).campaigns;
  for (const StoredCampaign& campaign : all) {
    if (std::ranges::count(ids, campaign.id) == 0) continue;
    const Summary& summary = campaign.summary;
    if (campaign.shards.size() != campaign.shard_count || !campaign.finished) {
      is_complete = false;
      settings.say(fmt::format("The campaign with seed {} is not complete: it has {} of its {}{}.", summary.seed,
                               campaign.shards.size(),
                               counted(static_cast<std::int64_t>(campaign.shard_count), "shard"),
                               campaign.finished ? "" : ", and not all have finished"));
    }
    sum.add_counts(summary);
    sum.seconds = std::max(sum.seconds, summary.seconds);
    if (!campaign.identity.empty())
      std::tie(sum.seed, sum.fixed, sum.corpus) = std::tie(summary.seed, summary.fixed, summary.corpus);
    if (!summary.device.empty()) sum.device = summary.device;
    versions.insert(summary.triton);
    backends.insert(summary.backends.begin(), summary.backends.end());
    for (Finding finding : summary.findings) {
      const auto [place, is_first] = findings.emplace(finding.id, finding);
      Finding& joined = place->second;
      if (!is_first) finding.count = joined.count += finding.count;
      if (finding.blame || !joined.blame) joined = std::move(finding);
    }
  }
  sum.triton = fmt::format("{}", fmt::join(versions, " and "));
  sum.backends.assign(backends.begin(), backends.end());
  for (auto& [id, finding] : findings) sum.findings.push_back(std::move(finding));
  sum.sort_findings();
  add_history(sum, all, ids);
  return {std::move(sum), is_complete};
}

}  // namespace

Merged merge_results(const MergeSettings& settings) {
  const auto is_out = [&](const fs::path& dir) {
    std::error_code absent;
    return fs::equivalent(dir, settings.out, absent);
  };
  // All are read before anything is written.
  Parts theirs;
  for (const fs::path& dir : settings.inputs) {
    for (StoredCampaign& campaign : Database(dir, Database::Access::Read).campaigns(0)) {
      if (!is_out(dir)) theirs.push_back(part_of(dir, false, std::move(campaign)));
    }
  }
  std::vector<Parts> campaigns;
  const auto place = [&](Part part) {
    auto same = std::ranges::find_if(campaigns, [&](const Parts& parts) {
      return std::ranges::all_of(parts, [&](const Part& other) { return is_one_campaign(part, other); });
    });
    if (same == campaigns.end()) same = campaigns.emplace(same);
    same->push_back(std::move(part));
  };
  const bool out_is_input = std::ranges::any_of(settings.inputs, is_out);
  Parts stopped;  // shards that ran in this very folder, and could not be continued once they were joined
  for (StoredCampaign& campaign : Store(settings.out).campaigns()) {
    Part part = part_of(settings.out, true, std::move(campaign));
    if (theirs.empty() && !part.campaign.finished && part.campaign.shards.size() == 1) {
      stopped.push_back(std::move(part));
    } else {
      place(std::move(part));
    }
  }
  for (Part& part : theirs) place(std::move(part));
  for (Part& part : stopped) campaigns.push_back({std::move(part)});
  for (const Parts& parts : campaigns) choose(parts);
  std::ranges::sort(campaigns, {}, [](const Parts& parts) {
    return std::pair(parts.front().campaign.started, parts.front().campaign.id);
  });

  const auto is_given = [&](const Part& part) { return !part.is_ours || out_is_input; };
  const auto is_latest = [&](const Parts& parts) {
    return std::ranges::any_of(parts, [&](const Part& part) { return is_given(part) && part.campaign.tonight; });
  };
  // What is summed here is one night in the report too, even if its campaigns ran one after another.
  std::vector<std::string> starts;
  for (const Parts& parts : campaigns) {
    if (is_latest(parts)) starts.push_back(parts.front().campaign.started + parts.front().campaign.setup);
  }
  const std::string night = starts.size() > 1 ? stable_hash(fmt::to_string(fmt::join(starts, " "))) : "";

  std::vector<std::int64_t> latest;
  for (const Parts& parts : campaigns) {
    if (settings.interrupted()) throw CannotTest("interrupted; the same command goes on with the merge");
    if (std::ranges::none_of(parts, is_given)) continue;
    Store store(settings.out);
    const std::int64_t id = join(store, settings.out, parts, is_latest(parts) ? night : "");
    if (is_latest(parts)) latest.push_back(id);
  }
  for (const fs::path& dir : settings.inputs) {
    if (!is_out(dir)) copy_the_rest(dir, settings.out);
  }
  for (const std::int64_t id : latest) settle(settings, id);
  if (settings.interrupted()) throw CannotTest("interrupted; the same command goes on with the merge");
  return sum_of(settings, latest);
}

}  // namespace tridiff
