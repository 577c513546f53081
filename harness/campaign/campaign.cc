#include "harness/campaign/campaign.h"

#include <algorithm>
#include <future>
#include <thread>

#include "fuzzers/guidance/guide.h"
#include "harness/campaign/history.h"
#include "harness/campaign/resume.h"
#include "harness/run/replay.h"
#include "harness/triage/triage.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

using namespace std::chrono_literals;

constexpr double kLeastGraceSeconds = 60;
constexpr std::int64_t kMostInvalidKept = 100;
constexpr std::size_t kMostSamples = 300;

void check_guidance(const Executor& executor, const CampaignSettings& settings) {
  if (settings.corpus.empty()) return;
  if (executor.testbed() == nullptr)
    throw BadInput("a guided campaign runs on one machine; use --shard in place of --scheduler");
  const auto gives_features = [](const std::string& name) { return name == "cuda" || name.ends_with("-compile"); };
  if (std::ranges::none_of(executor.platform().backends, gives_features)) {
    throw BadInput(
        "a guided campaign follows what the compiler does; add --backend cuda, cuda-compile or ascend-compile");
  }
}

class Campaign {
 public:
  // Unless it `fuzzes`, it only triages and replays, and the campaign's times stay as they are.
  Campaign(Executor& executor, const CampaignSettings& settings, Store& store, StoredCampaign stored, bool fuzzes)
      : executor_(executor),
        settings_(settings),
        fuzzes_(fuzzes),
        stored_(std::move(stored)),
        state_(parse_record<CampaignState>(stored_.state)),
        earlier_seconds_(stored_.summary.seconds),
        in_order_(fuzzes ? has_case_limit(settings) && settings.corpus.empty() : state_.to_regroup),
        triages_(fuzzes ? settings.triage_share != 0 : state_.to_regroup),
        is_thorough_(triages_ && std::isinf(settings.seconds)),
        triage_(store,
                {in_order_, is_thorough_, stored_.shard_count / stored_.shards.size(), [&] { return seconds(); }}),
        replays_(replays_due(store.campaigns(), stored_)) {
    triage_.adopt(stored_.summary, store.failures(), state_.in_order);
    if (fuzzes) redo_ = progress().open;
  }

  Summary run() {
    const bool is_new = stored_.id == 0;
    if (fuzzes_ && stored_.finished) {
      if (redo_.empty() && !has_index(progress().next) && (!triages_ || triage_.is_idle())) {
        settings_.say(fmt::format("The campaign with seed {} in {} is complete already.", stored_.summary.seed,
                                  settings_.out.string()));
        return stored_.summary;
      }
      stored_.renewed = utc_now();
      state_.renewed_after = earlier_seconds_;
    }
    if (fuzzes_) {
      if (std::exchange(state_.limits, limits_of(settings_)) != limits_of(settings_))
        state_.renewed_after = earlier_seconds_;
      stored_.finished = state_.in_order = false;
      announce(is_new);
    }
    commit();
    const auto uncancel = [](Executor* executor) { executor->set_cancelled(false); };
    const std::unique_ptr<Executor, decltype(uncancel)> guard(&executor_, uncancel);
    std::vector<std::future<void>> lanes;
    lanes.push_back(start([&] { prepare(); }));
    supervise(lanes);
    try {
      if (fuzzes_) stored_.finished = !failed_ && !was_interrupted_;
      state_.in_order |= in_order_ && triage_.is_idle();
      state_.to_regroup &= !state_.in_order;
      commit();
    } catch (const CannotTest&) {
      if (!failed_) throw;  // the first error says more
    }
    for (std::future<void>& lane : lanes) lane.get();
    return stored_.summary;
  }

  std::int64_t id() const { return stored_.id; }

 private:
  ShardProgress& progress() { return state_.shards.at(settings_.shard); }
  double seconds() const { return earlier_seconds_ + (fuzzes_ ? clock_.seconds() : 0); }
  std::uint64_t index_of(std::uint64_t number) const { return number * settings_.shards + settings_.shard - 1; }
  bool has_index(std::uint64_t number) const { return fuzzes_ && index_of(number) < settings_.cases; }

  void announce(bool is_new) const {
    const Platform& platform = executor_.platform();
    const std::string shard =
        settings_.shards == 1 ? "" : fmt::format(", as shard {} of {}", settings_.shard, settings_.shards);
    settings_.say(fmt::format("Fuzzing Triton {} with seed {} on {}{}, into {}.", platform.triton, stored_.summary.seed,
                              fmt::join(platform.backends, " and "), shard, settings_.out.string()));
    if (!is_new) {
      settings_.say(fmt::format("This continues the campaign of {}, after {} and {:.0f} s.", stored_.started,
                                counted(stored_.summary.cases, "case"), earlier_seconds_));
    }
    if (!platform.no_device_reason.empty()) {
      settings_.say(
          fmt::format("There is no device: {}. Kernels are only compiled and interpreted.", platform.no_device_reason));
    }
  }

  void prepare() {
    if (!state_.brief) {
      const CampaignConfig brief{stored_.summary.seed, settings_.profile, settings_.input_sets,
                                 executor_.probe(settings_.known)};
      const std::scoped_lock lock(mutex_);
      state_.brief = brief;
      stored_.setup = setup_of(executor_.platform(), brief, settings_);
      stored_.summary.fixed = brief.known.fixed;
    }
    if (!settings_.corpus.empty()) {
      generator_ = generator_for(*executor_.testbed(), *state_.brief);
      corpus_ = std::make_unique<Corpus>(settings_.corpus, corpus_setup(*generator_, executor_.testbed()->toolchain()));
    }
    is_prepared_ = true;
  }

  // An error in one thread ends all. What is cancelled stays to be done.
  void guarded(const std::function<void()>& work) {
    try {
      work();
    } catch (const Cancelled&) {
      return;
    } catch (...) {
      failed_ = true;
      throw;
    }
  }

  std::future<void> start(std::function<void()> work) {
    return std::async(std::launch::async, [this, work = std::move(work)] { guarded(work); });
  }

  // Until all lanes have ended. Errors of its own join theirs.
  void supervise(std::vector<std::future<void>>& lanes) {
    const auto is_running = [](const std::future<void>& lane) {
      return lane.wait_for(0s) != std::future_status::ready;
    };
    double next_commit = 0;
    double next_report = 1;
    for (std::size_t started = 0;;) {
      const auto running = std::ranges::find_if(lanes, is_running);
      if (running != lanes.end()) running->wait_for(100ms);
      const bool has_ended = running == lanes.end() && (started != 0 || !is_prepared_);
      if (has_ended) return;
      try {
        for (; is_prepared_ && started < executor_.lanes(); ++started) lanes.push_back(start([&] { lane(); }));
        const double now = clock_.seconds();
        // Triage's time limit must not cut off a case that is still running: it may be a hang.
        if (fuzzing_ended_ == 0 && handed_out_ && horizon() == UINT64_MAX) fuzzing_ended_ = now;
        was_interrupted_ |= settings_.interrupted();
        const bool is_late = !is_thorough_ && fuzzing_ended_ > 0 &&
                             now > fuzzing_ended_ + std::max(kLeastGraceSeconds, fuzzing_ended_ / 10);
        stopped_ = failed_ || was_interrupted_ || is_late;
        executor_.set_cancelled(stopped_);
        if (stopped_) continue;
        if (now >= next_commit || triage_.has_news()) {
          commit();
          next_commit = clock_.seconds() + std::clamp(now / 20, 0.5, 5.0);
        }
        if (now >= next_report) {
          settings_.progress(summary());
          next_report = now + 1;
        }
      } catch (...) {
        failed_ = stopped_ = true;
        std::promise<void> error;
        error.set_exception(std::current_exception());
        lanes.push_back(error.get_future());
      }
    }
  }

  Summary summary() {
    const std::scoped_lock lock(mutex_);
    Summary summary = stored_.summary;
    summary.seconds = seconds();
    triage_.describe(summary);
    return summary;
  }

  // A case is marked as done, counted and reported under one lock, so that all of it is stored or none.
  void commit() {
    const std::scoped_lock lock(mutex_);
    if (fuzzes_) {
      stored_.updated = utc_now();
      stored_.summary.seconds = progress().seconds = seconds();
      if (is_prepared_ && corpus_) stored_.summary.corpus = corpus_->files();
      triage_.describe(stored_.summary);
      sample();
    }
    stored_.state = record_text(state_);
    triage_.commit(stored_);
  }

  // They are evenly spread, however long it runs.
  void sample() {
    std::vector<Checkpoint>& samples = stored_.samples;
    if (!samples.empty() && seconds() < samples.back().seconds + 2 * seconds() / kMostSamples) return;
    samples.push_back(checkpoint_of(stored_.summary));
    if (samples.size() <= kMostSamples) return;
    std::vector<Checkpoint> fewer;
    for (const Checkpoint& each : samples) {
      if (fewer.empty() || each.seconds >= fewer.back().seconds + 2 * seconds() / kMostSamples) fewer.push_back(each);
    }
    samples = std::move(fewer);
  }

  void lane() {
    while (!stopped_ && replay()) {
    }
    std::optional<Guide> guide;
    if (corpus_) {
      const Testbed& testbed = *executor_.testbed();
      guide.emplace(*generator_, *corpus_, testbed.toolchain().installation, testbed.scratch(), state_.brief->seed,
                    &stopped_);
    }
    while (!stopped_) {
      // Most causes show early, so triage may run ahead of its share, but not spend it all at once.
      const double planned = std::isinf(settings_.seconds) ? kLeastGraceSeconds : settings_.seconds / 4;
      const double budget =
          std::max(planned, clock_.seconds()) * static_cast<double>(executor_.jobs() * settings_.triage_share) / 100;
      if (is_thorough_ && triage_.is_behind()) {
        triage_or_wait();
        continue;
      }
      if (triages_ && triage_seconds_ < budget && triage()) continue;
      const std::optional<std::uint64_t> number = take_case();
      if (!number) break;
      fuzz(*number, guide);
    }
    handed_out_ = true;
    while (triages_ && !stopped_ && (horizon() != UINT64_MAX || !triage_.is_idle())) triage_or_wait();
  }

  // As after `adopt`.
  bool is_known_now(const Finding& finding, const Case& c) {
    if (state_.brief->known.issues.empty()) return false;
    std::vector<Lead> leads = executor_.test(*state_.brief, 0, c).leads;
    std::erase_if(
        leads, [&](const Lead& lead) { return implementation_of(lead.backend) != implementation_of(finding.backend); });
    return !leads.empty() && std::ranges::all_of(leads, [](const Lead& lead) { return lead.known.has_value(); });
  }

  // False if there is none left.
  bool replay() {
    const std::size_t next = next_replay_++;
    if (next >= replays_.size()) return false;
    const Finding& finding = replays_[next];
    std::optional<bool> passed;
    try {
      const Case c = load_defined_case(finding.dir / "case.json");
      passed = executor_.replay(finding, c);
      if (!passed.value_or(true) && !finding.known && is_known_now(finding, c)) return true;
    } catch (const BadInput& error) {
      settings_.say(fmt::format("The finding {} cannot be replayed: {}.", finding.id, error.what()));
    }
    const std::scoped_lock lock(mutex_);
    // A known issue's case is not reduced, and may fail for another cause.
    if (passed && (*passed || !finding.known)) stored_.replays[finding.id] = *passed;
    return true;
  }

  // The first index that is being run.
  std::uint64_t horizon() {
    const std::scoped_lock lock(mutex_);
    return in_hand_.empty() ? UINT64_MAX : index_of(*in_hand_.begin());
  }

  std::optional<std::uint64_t> take_case() {
    const std::scoped_lock lock(mutex_);
    if (!fuzzes_) return {};
    std::uint64_t number = progress().next;
    if (!redo_.empty()) {
      number = redo_.extract(redo_.begin()).value();
    } else if (has_index(number) && (number == 0 || seconds() - state_.renewed_after < settings_.seconds)) {
      progress().open.insert(progress().next++);
    } else {
      return {};
    }
    in_hand_.insert(number);
    return number;
  }

  void fuzz(std::uint64_t number, std::optional<Guide>& guide) {
    const CampaignConfig& brief = *state_.brief;
    const std::uint64_t index = index_of(number);
    std::optional<Case> given;
    if (guide) given = guide->next(index);
    if (!guide && settings_.source) given = settings_.source->make(brief.seed, index);
    CaseResult result = executor_.test(brief, index, given);
    if (guide) {
      // The mutants of a case that meets a compiler's bug would mostly meet it again.
      const bool is_sound =
          std::ranges::all_of(result.leads, [](const Lead& lead) { return lead.backend == "interpreter"; });
      guide->learn(is_sound ? result.features : std::vector<std::string>());
    }
    std::vector<Triage::Compared> failures;
    failures.reserve(result.leads.size());
    for (Lead& lead : result.leads) failures.push_back(triage_.compare(executor_, brief, index, std::move(lead)));

    const std::scoped_lock lock(mutex_);
    for (Triage::Compared& failure : failures) triage_.add(std::move(failure));
    if (!result.invalid.empty() && stored_.summary.invalid < kMostInvalidKept)
      triage_.keep(fmt::format("invalid-{}-{}.json", brief.seed, index), std::move(result.invalid));
    stored_.summary.add_counts(result.counts);
    progress().open.erase(number);
    in_hand_.erase(number);
  }

  bool triage() {
    const Stopwatch stopwatch;
    const bool worked = triage_.work(executor_, *state_.brief, horizon());
    // Its threads share the workers with the other lanes, and all but one are idle half of the time.
    const std::size_t jobs = executor_.jobs();
    const std::size_t threads = executor_.testbed() != nullptr ? reduction_threads(jobs) : 1;
    triage_seconds_ +=
        stopwatch.seconds() * static_cast<double>((threads + 1) * jobs) / static_cast<double>(2 * executor_.lanes());
    return worked;
  }

  void triage_or_wait() {
    if (!triage()) std::this_thread::sleep_for(20ms + 1ms * executor_.lanes());
  }

  Executor& executor_;
  const CampaignSettings& settings_;
  const bool fuzzes_;
  Stopwatch clock_;
  std::mutex mutex_;  // for the next four
  StoredCampaign stored_;
  CampaignState state_;
  std::set<std::uint64_t> redo_;     // cases that an earlier run had in hand, by their numbers in the shard
  std::set<std::uint64_t> in_hand_;  // likewise
  const double earlier_seconds_;
  const bool in_order_;
  const bool triages_;
  const bool is_thorough_;  // triage goes on to its end
  Triage triage_;
  const std::vector<Finding> replays_;
  std::optional<GeneratorSettings> generator_;  // these two if it is guided
  std::unique_ptr<Corpus> corpus_;
  double fuzzing_ended_ = 0;
  bool was_interrupted_ = false;
  std::atomic<bool> is_prepared_ = false;
  std::atomic<std::size_t> next_replay_ = 0;
  std::atomic<bool> handed_out_ = false;  // every case
  std::atomic<double> triage_seconds_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> stopped_ = false;
};

}  // namespace

Summary run_campaign(Executor& executor, const CampaignSettings& settings) {
  if (settings.shard < 1 || settings.shard > settings.shards)
    throw BadInput("there is no shard {} of {}; they are numbered from 1", settings.shard, settings.shards);
  if (settings.cases < settings.shard)
    throw BadInput("shard {} would have none of the {}", settings.shard,
                   counted(static_cast<std::int64_t>(settings.cases), "case"));
  check_guidance(executor, settings);
  Store store(settings.out);
  Campaign campaign(executor, settings, store, find_campaign(store, executor.platform(), settings), true);
  Summary summary = campaign.run();
  add_history(summary, store.campaigns(), {campaign.id()});
  return summary;
}

Summary run_campaign(const Testbed& testbed, const CampaignSettings& settings) {
  LocalExecutor executor(testbed);
  return run_campaign(executor, settings);
}

void settle_campaign(Executor& executor, const CampaignSettings& settings, std::int64_t id) {
  Store store(settings.out);
  if (std::optional<StoredCampaign> stored = store.take(id))
    Campaign(executor, settings, store, std::move(*stored), false).run();
}

}  // namespace tridiff
