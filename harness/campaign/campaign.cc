#include "harness/campaign/campaign.h"

#include <algorithm>
#include <cmath>
#include <thread>

#include "fuzzers/generator/generator.h"
#include "fuzzers/guidance/guide.h"
#include "harness/campaign/replays.h"
#include "harness/campaign/state.h"
#include "harness/capture/case_files.h"
#include "harness/triage/cause_json.h"
#include "harness/triage/failure_state.h"
#include "harness/triage/record_json.h"
#include "kernel/case_file/case_file.h"
#include "reports/store/record_json.h"
#include "reports/summary/summary.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

using namespace std::chrono_literals;

constexpr double kLeastGraceSeconds = 60;
// The indices from here on are not of generated cases. This one is for what probing the known issues has found.
constexpr std::uint64_t kProbesIndex = std::uint64_t{1} << 62;

std::string limits_of(const CampaignSettings& settings) {
  return fmt::format("{} cases, {} s", settings.cases, settings.seconds);
}

// Stored campaigns are continued by this hash, so its text must not change. It leaves out which known issues are
// active, so that a flaky one does not split a campaign, and the device's name.
std::string identity_of(StoredCampaign campaign, const std::vector<KnownIssue>& known) {
  campaign.summary.seed = 0;
  campaign.summary.device.clear();
  const nlohmann::json issues = list_json(known, [](const KnownIssue& issue) {
    return Json{{"cause", cause_json(issue.cause)},    {"sides", issue.sides},
                {"avoid", patterns_json(issue.avoid)}, {"upstream", issue.upstream},
                {"limitation", issue.limitation},      {"c", case_text(issue.c)}};
  });
  return stable_hash(setup_text(campaign) + stable_hash(issues.dump(-1, ' ', false, Json::error_handler_t::replace)));
}

StoredCampaign new_campaign(const Platform& platform, const CampaignSettings& settings) {
  StoredCampaign campaign = platform.new_campaign(CommandName::Fuzz);
  Setup& setup = campaign.setup;
  setup.profile = kProfileNames.at(static_cast<std::size_t>(settings.profile));
  setup.guided = !settings.corpus.empty();
  setup.generator = kGeneratorVersion;
  setup.input_sets = settings.input_sets;
  setup.source = settings.source ? settings.source->identity : "";
  if (settings.source && !settings.share_captured) setup.source += " withheld";
  campaign.summary.seed = settings.seed;
  campaign.shards = {settings.shard};
  campaign.shard_count = settings.shards;
  campaign.identity = identity_of(campaign, settings.known);
  campaign.state = campaign_state_text({.shards = {{settings.shard, {random_name()}}}, .build = this_build()});
  return campaign;
}

// A command that is not the same must never be left with nothing to test.
bool is_continued(const StoredCampaign& stored, const StoredCampaign& fresh, const CampaignSettings& settings) {
  if (stored.identity != fresh.identity || stored.shards != fresh.shards || stored.shard_count != fresh.shard_count)
    return false;
  const CampaignState state = parse_campaign_state(stored.state);
  if (settings.any_seed)
    return !stored.finished && (settings.cases == UINT64_MAX || state.limits == limits_of(settings));
  return stored.summary.seed == settings.seed &&
         (!stored.finished || (stored.summary.device == fresh.summary.device && state.build == this_build()));
}

// The campaign that these settings continue, or else a new one.
StoredCampaign choose_campaign(Store& store, const Platform& platform, const CampaignSettings& settings) {
  StoredCampaign fresh = new_campaign(platform, settings);
  store.lock_choice();
  std::vector<StoredCampaign> all = store.database().campaigns();
  std::ranges::reverse(all);
  for (const StoredCampaign& stored : all) {
    if (!is_continued(stored, fresh, settings)) continue;
    // A run that was killed a moment ago may not be gone yet.
    for (int tries = 0; tries < 20; ++tries, std::this_thread::sleep_for(50ms)) {
      if (std::optional<StoredCampaign> taken = store.take(stored.id)) return std::move(*taken);
    }
    if (settings.any_seed) continue;
    store.abandon("");
    throw CannotTest("another run is working on this campaign in {}; wait for it, or give another --seed",
                     store.dir().string());
  }
  return fresh;
}

class Fuzzing final : public Workload {
 public:
  // Unless it `generates`, it only replays, and leaves the rest to triage.
  Fuzzing(Executor& executor, const CampaignSettings& settings, const Store& store, const StoredCampaign& campaign,
          bool generates)
      : executor_(executor),
        settings_(settings),
        generates_(generates),
        state_(parse_campaign_state(campaign.state)),
        seed_(campaign.summary.seed),
        replays_(replays_due(store.database().campaigns(), campaign)) {
    if (generates && !state_.shards.contains(settings.shard))
      throw BadInput("results.db is damaged: a campaign lacks its shard");
    if (generates) redo_ = progress().open;
  }

  CampaignState& state() { return state_; }
  bool has_cases_left() { return !redo_.empty() || has_case(progress().next); }

  void prepare() override {
    if (!state_.config)
      state_.config = {seed_, settings_.profile, settings_.input_sets, executor_.probe(settings_.known)};
    if (settings_.shard != 1) state_.config->known.changed.clear();
    has_probes_to_report_ = !known().changed.empty();
    if (settings_.corpus.empty()) return;
    const auto& local = dynamic_cast<const LocalExecutor&>(executor_);
    generator_ = local.generator(*state_.config);
    corpus_ = std::make_unique<Corpus>(settings_.corpus, corpus_setup(*generator_, local.testbed().toolchain()));
    guides_.resize(executor_.threads());
  }

  const ActiveIssues& known() override { return state_.config->known; }

  std::optional<std::uint64_t> take(bool has_time) override {
    if (next_replay_ < replays_.size()) return kProbesIndex + ++next_replay_;
    if (std::exchange(has_probes_to_report_, false)) return kProbesIndex;
    if (!redo_.empty()) return index_of(redo_.extract(redo_.begin()).value());
    if (!generates_ || !has_case(progress().next) || (progress().next != 0 && !has_time)) return {};
    progress().open.insert(progress().next);
    return index_of(progress().next++);
  }

  CaseResult test(std::uint64_t index, std::size_t thread) override {
    if (index == kProbesIndex) return {.failures = known().changed};
    if (index > kProbesIndex) return replay(replays_[index - kProbesIndex - 1]);
    const CampaignConfig& config = *state_.config;
    if (corpus_) return test_guided(index, guides_[thread]);
    if (!settings_.source) return executor_.test(config, index, {});
    CaseResult result = executor_.test(config, index, settings_.source->make(config.seed, index));
    if (!settings_.source->is_captured(index) || settings_.share_captured) return result;
    result.invalid.clear();
    std::ranges::for_each(result.failures, withhold);
    return result;
  }

  void mark_done(std::uint64_t index) override {
    if (index < kProbesIndex) progress().open.erase(index / settings_.shards);
    has_reported_probes_ |= index == kProbesIndex;
    if (index <= kProbesIndex) return;
    const DueReplay& due = replays_[index - kProbesIndex - 1];
    if (due.result) replayed_[due.finding.id] = *due.result;
  }

  void save(StoredCampaign& campaign) override {
    campaign.replays.merge(replayed_);
    if (generates_) progress().runs[run_name_] = progress().seconds = campaign.summary.seconds;
    if (corpus_) campaign.summary.corpus = corpus_->files();
    CampaignState stored = state_;
    if (stored.config) {
      if (has_reported_probes_) stored.config->known.changed.clear();
      campaign.summary.fixed = known().fixed;
      campaign.setup.avoided.clear();
      for (const Pattern& pattern : known().avoid) campaign.setup.avoided.push_back(pattern.clauses);
    }
    campaign.state = campaign_state_text(stored);
  }

  void finish(StoredCampaign& campaign, Ending ending, Changes& /*changes*/) override {
    state_.in_order |= is_in_order() && ending.is_triaged;
    state_.to_regroup &= !state_.in_order;
    save(campaign);
  }

  bool is_in_order() const {
    return generates_ ? settings_.cases != UINT64_MAX && settings_.corpus.empty() : state_.to_regroup;
  }

 private:
  ShardProgress& progress() { return state_.shards.at(settings_.shard); }
  std::uint64_t index_of(std::uint64_t number) const { return number * settings_.shards + settings_.shard - 1; }
  bool has_case(std::uint64_t number) const { return index_of(number) < settings_.cases; }

  CaseResult test_guided(std::uint64_t index, std::unique_ptr<Guide>& guide) {
    const auto& local = dynamic_cast<const LocalExecutor&>(executor_);
    if (!guide) {
      guide = std::make_unique<Guide>(*generator_, *corpus_, local.testbed().toolchain().installation,
                                      local.testbed().scratch(), seed_, &local.cancelled());
    }
    CaseResult result = executor_.test(*state_.config, index, guide->next(index));
    // The mutants of a case that meets a compiler's bug would mostly meet it again.
    const bool is_sound = std::ranges::all_of(
        result.failures, [](const FailureRecord& each) { return is_interpreter(each.failing.backend); });
    guide->learn(is_sound ? result.features : std::vector<std::string>());
    return result;
  }

  CaseResult replay(DueReplay& due) {
    Finding finding = due.finding;
    if (!due.passing_proves_fixed) finding.failure_rate = 1;  // so one try is enough
    try {
      const Case c = load_defined_case(path_inside(finding.dir.parent_path(), finding.dir.filename() / "case.json"));
      ReplayResult result = executor_.replay(known(), finding, c);
      if (result.replay != Replay::Passes || due.passing_proves_fixed) due.result = result.replay;
      if (c.source && !settings_.share_captured) std::ranges::for_each(result.failures, withhold);
      return {.failures = std::move(result.failures)};
    } catch (const BadInput& error) {
      settings_.console.say(fmt::format("The finding {} cannot be replayed: {}.", finding.id, error.what()));
      return {};
    }
  }

  Executor& executor_;
  const CampaignSettings& settings_;
  const bool generates_;
  CampaignState state_;
  const std::uint64_t seed_;
  const std::string run_name_ = random_name();
  std::set<std::uint64_t> redo_;  // cases that an earlier run had in hand, by their numbers in the shard
  std::vector<DueReplay> replays_;
  std::size_t next_replay_ = 0;
  std::map<std::string, Replay> replayed_;  // since the last commit
  bool has_probes_to_report_ = false;
  bool has_reported_probes_ = false;
  std::optional<GeneratorSettings> generator_;  // these three if it is guided
  std::unique_ptr<Corpus> corpus_;
  std::vector<std::unique_ptr<Guide>> guides_;  // by thread
};

void check_settings(const Executor& executor, const CampaignSettings& settings) {
  if (settings.corpus.empty()) return;
  if (dynamic_cast<const LocalExecutor*>(&executor) == nullptr)
    throw BadInput("a guided campaign runs on one machine; use --shard in place of --scheduler");
  if (std::ranges::none_of(executor.platform().backends,
                           [](const std::string& name) { return backend_info(name).shows_code; }))
    throw BadInput(
        "a guided campaign follows what the compiler does; add --backend cuda, cuda-compile or ascend-compile");
}

void announce(const Platform& platform, const StoredCampaign& campaign, const Store& store,
              const CampaignSettings& settings) {
  const auto& say = settings.console.say;
  const std::string shard =
      settings.shards == 1 ? "" : fmt::format(", as shard {} of {}", settings.shard, settings.shards);
  say(fmt::format("Fuzzing Triton {} with seed {} on {}{}, into {}.", platform.triton, campaign.summary.seed,
                  fmt::join(platform.backends, " and "), shard, store.dir().string()));
  if (campaign.id != 0) {
    say(fmt::format("This continues the campaign of {}, after {} and {:.0f} s.", campaign.started,
                    counted(campaign.summary.cases, "case"), campaign.summary.seconds));
  }
  if (!platform.no_device_reason.empty())
    say(fmt::format("There is no device: {}. {}", platform.no_device_reason,
                    execution_text(platform.new_campaign(CommandName::Fuzz).summary)));
}

bool awaits_triage(const Store& store, std::int64_t id) {
  return std::ranges::any_of(store.database().failures(id, Database::Detail::Brief), [](const KeptFailure& row) {
    const FailureState state = parse_failure_state(row.state);
    return state.waiting && state.bytes != 0;
  });
}

void continue_campaign(Executor& executor, Store& store, StoredCampaign& campaign, const CampaignSettings& settings) {
  Fuzzing fuzzing(executor, settings, store, campaign, true);
  CampaignState& state = fuzzing.state();
  const bool triages = settings.triage_share != 0;
  if (campaign.finished && !fuzzing.has_cases_left() && (!triages || !awaits_triage(store, campaign.id))) {
    settings.console.say(fmt::format("The campaign with seed {} in {} is complete already.", campaign.summary.seed,
                                     store.dir().string()));
    store.abandon("");
    return;
  }
  if (campaign.finished) campaign.renewed = utc_now();
  if (std::exchange(state.limits, limits_of(settings)) != limits_of(settings) || campaign.finished)
    state.renewed_after = campaign.summary.seconds;
  announce(executor.platform(), campaign, store, settings);
  run_pipeline(fuzzing, executor, &store, campaign,
               {.console = settings.console,
                .seconds = settings.seconds - (campaign.summary.seconds - state.renewed_after),
                .triage_share = settings.triage_share,
                .triage_seconds = triages ? std::max(kLeastGraceSeconds, settings.seconds / 10) : 0,
                .in_order = fuzzing.is_in_order(),
                .was_in_order = std::exchange(state.in_order, false)});
}

}  // namespace

StoredCampaign run_campaign(Executor& executor, Store& store, const CampaignSettings& settings) {
  check_settings(executor, settings);
  StoredCampaign campaign = choose_campaign(store, executor.platform(), settings);
  continue_campaign(executor, store, campaign, settings);
  add_history(campaign.summary, store.database().campaigns(), {campaign.id});
  return campaign;
}

void settle_campaign(Executor& executor, Store& store, std::int64_t id, const Console& console) {
  std::optional<StoredCampaign> campaign = store.take(id);
  if (!campaign) return;
  const CampaignSettings settings{.console = console};
  Fuzzing fuzzing(executor, settings, store, *campaign, false);
  run_pipeline(fuzzing, executor, &store, *campaign,
               {.console = console,
                .triage_share = fuzzing.is_in_order() ? 100U : 0U,
                .triage_seconds = fuzzing.is_in_order() ? kForever : 0,
                .in_order = fuzzing.is_in_order(),
                .was_in_order = fuzzing.state().in_order,
                .keeps_times = true});
  store.release();
}

}  // namespace tridiff
