#include "harness/pipeline/pipeline.h"

#include <algorithm>
#include <cmath>
#include <future>
#include <thread>

#include "harness/triage/triage.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kMostSamples = 300;
constexpr std::uint64_t kNoCase = UINT64_MAX;

// They stay evenly spread, however long the campaign runs.
void add_sample(StoredCampaign& campaign) {
  std::vector<Checkpoint>& samples = campaign.samples;
  const double gap = 2 * campaign.summary.seconds / kMostSamples;
  if (!samples.empty() && campaign.summary.seconds < samples.back().seconds + gap) return;
  samples.push_back(checkpoint_of(campaign.summary));
  if (samples.size() <= kMostSamples) return;
  std::vector<Checkpoint> fewer;
  for (const Checkpoint& each : samples) {
    if (fewer.empty() || each.seconds >= fewer.back().seconds + gap) fewer.push_back(each);
  }
  samples = std::move(fewer);
}

class Pipeline {
 public:
  Pipeline(Workload& workload, Executor& executor, Store* store, StoredCampaign& campaign,
           const PipelineSettings& settings)
      : workload_(workload),
        executor_(executor),
        store_(store),
        campaign_(campaign),
        settings_(settings),
        earlier_seconds_(campaign.summary.seconds),
        is_thorough_(std::isinf(settings.triage_seconds)),
        triage_(store, {settings.in_order, is_thorough_, campaign.shard_count / campaign.shards.size(),
                        [&] { return seconds(); }}) {
    if (campaign.id != 0)
      triage_.adopt(campaign.summary, store->database().failures(campaign.id, Database::Detail::Brief),
                    settings.was_in_order);
  }

  void run() {
    if (!settings_.keeps_times) {
      campaign_.finished = false;
      campaign_.summary.obstacles.clear();
    }
    commit();
    std::vector<std::future<void>> threads;
    threads.push_back(start([&] { workload_.prepare(); }));
    supervise(threads);
    if (!stopped_) {
      is_prepared_ = true;
      supervise(threads);
    }
    executor_.set_cancelled(false);
    guarded([&] { executor_.check_toolchain(); });
    // If the disk is full, the first error says more.
    guarded([&] { finish(); });
    if (error_) std::rethrow_exception(error_);
  }

 private:
  double seconds() const { return earlier_seconds_ + (settings_.keeps_times ? 0 : clock_.seconds()); }

  // An error in one thread ends all. What is cancelled stays to be done.
  void guarded(const std::function<void()>& work) {
    try {
      work();
    } catch (const Cancelled&) {
      return;
    } catch (const std::exception& error) {
      const std::scoped_lock lock(mutex_);
      stopped_ = true;
      if (error_) return;
      error_ = std::current_exception();
      if (!settings_.keeps_times) campaign_.summary.obstacles.push_back("The run ended early: " + obstacle_of(error));
    }
  }

  std::future<void> start(std::function<void()> work) {
    return std::async(std::launch::async, [this, work = std::move(work)] { guarded(work); });
  }

  // Until all threads have ended. Once the workload is prepared, it starts as many as the executor can keep busy.
  void supervise(std::vector<std::future<void>>& threads) {
    const auto is_running = [](const std::future<void>& each) {
      return each.wait_for(0s) != std::future_status::ready;
    };
    for (std::size_t started = 0;;) {
      for (; is_prepared_ && !stopped_ && started < executor_.threads(); ++started)
        threads.push_back(start([this, started] { work(started); }));
      const auto running = std::ranges::find_if(threads, is_running);
      if (running == threads.end()) return;
      if (running->wait_for(100ms) != std::future_status::ready) guarded([&] { tick(); });
      executor_.set_cancelled(stopped_);
    }
  }

  void tick() {
    const double now = clock_.seconds();
    // Triage's time limit must not cut off a case that is still running: it may be a hang.
    if (!cases_ended_ && handed_out_ && horizon() == kNoCase) cases_ended_ = now;
    was_interrupted_ |= settings_.console.interrupted();
    if (was_interrupted_ || (cases_ended_ && now > *cases_ended_ + settings_.triage_seconds)) stopped_ = true;
    if (stopped_ || !is_prepared_) return;
    if (now >= next_commit_ || triage_.has_news()) {
      commit();
      next_commit_ = clock_.seconds() + std::clamp(now / 20, 0.5, 5.0);
    }
    if (now < next_report_) return;
    next_report_ = now + 1;
    executor_.check_toolchain();
    std::unique_lock lock(mutex_);
    Summary summary = campaign_.summary;
    lock.unlock();
    summary.seconds = seconds();
    triage_.describe(summary);
    settings_.console.progress(summary);
  }

  void stamp() {
    if (settings_.keeps_times) return;
    campaign_.updated = std::max(campaign_.resumed.empty() ? campaign_.started : campaign_.resumed, utc_now());
    campaign_.summary.seconds = seconds();
  }

  // A case is marked as done, counted and reported under this lock, so that all of it is stored or none.
  void commit() {
    const std::scoped_lock lock(mutex_);
    stamp();
    triage_.describe(campaign_.summary);
    if (!settings_.keeps_times) add_sample(campaign_);
    workload_.save(campaign_);
    triage_.commit(campaign_);
  }

  void finish() {
    commit();
    const bool is_complete = !error_ && !was_interrupted_;
    Changes changes;
    workload_.finish(campaign_, {is_complete, triage_.is_idle()}, changes);
    stamp();
    if (!settings_.keeps_times) {
      campaign_.finished = is_complete;
      if (was_interrupted_) campaign_.summary.obstacles.emplace_back("The run was interrupted before its end.");
    }
    if (store_ != nullptr) store_->commit(campaign_, changes);
  }

  void work(std::size_t thread) {
    while (!stopped_) {
      // Most causes show early, so triage may run ahead of its share, but not spend it all at once.
      const double planned = std::isinf(settings_.seconds) ? 60 : settings_.seconds / 4;
      const double budget =
          std::max(planned, clock_.seconds()) * static_cast<double>(executor_.jobs() * settings_.triage_share) / 100;
      if (is_thorough_ && triage_.is_behind()) {
        triage_or_wait();
      } else if ((triage_seconds_ >= budget || !triage()) && !test_next(thread)) {
        break;
      }
    }
    handed_out_ = true;
    while (settings_.triage_seconds != 0 && !stopped_ && (horizon() != kNoCase || !triage_.is_idle())) triage_or_wait();
  }

  // False if there is no case left.
  bool test_next(std::size_t thread) {
    std::unique_lock lock(mutex_);
    const std::optional<std::uint64_t> index = workload_.take(clock_.seconds() < settings_.seconds);
    if (!index) return false;
    running_.insert(*index);
    lock.unlock();
    CaseResult result = workload_.test(*index, thread);
    std::vector<Triage::Matched> failures;
    if (!result.failures.empty())
      failures = triage_.match(executor_, workload_.known(), *index, std::move(result.failures));
    lock.lock();
    triage_.add(std::move(failures));
    if (!result.invalid.empty())
      triage_.keep_invalid(fmt::format("invalid-{}-{}.json", campaign_.summary.seed, *index),
                           std::move(result.invalid));
    campaign_.summary.add_counts(result.counts);
    workload_.mark_done(*index);
    running_.erase(*index);
    return true;
  }

  // The first index that is being run.
  std::uint64_t horizon() {
    const std::scoped_lock lock(mutex_);
    return running_.empty() ? kNoCase : *running_.begin();
  }

  bool triage() {
    if (triage_.is_idle()) return false;
    const Stopwatch stopwatch;
    const bool worked = triage_.work(executor_, workload_.known(), horizon());
    // A reduction's threads share the workers with the others, and all but one are idle half of the time.
    triage_seconds_ += stopwatch.seconds() *
                       static_cast<double>((executor_.reduction_threads() + 1) * executor_.jobs()) /
                       static_cast<double>(2 * executor_.threads());
    return worked;
  }

  void triage_or_wait() {
    if (!triage()) std::this_thread::sleep_for(10ms + 1ms * executor_.threads());
  }

  Workload& workload_;
  Executor& executor_;
  Store* store_;
  std::mutex mutex_;  // for the next three, and for what the workload does one thread at a time
  StoredCampaign& campaign_;
  std::set<std::uint64_t> running_;
  std::exception_ptr error_;
  const PipelineSettings& settings_;
  const Stopwatch clock_;
  const double earlier_seconds_;
  const bool is_thorough_;  // triage goes on to its end
  Triage triage_;
  // Only the supervising thread uses these.
  bool is_prepared_ = false;
  bool was_interrupted_ = false;
  std::optional<double> cases_ended_;
  double next_commit_ = 0;
  double next_report_ = 1;
  std::atomic<bool> handed_out_ = false;  // every case
  std::atomic<double> triage_seconds_ = 0;
  std::atomic<bool> stopped_ = false;
};

}  // namespace

std::optional<std::uint64_t> Workload::take(bool has_time) {
  return has_time && next_ < size_ ? std::optional(next_++) : std::nullopt;
}

void run_pipeline(Workload& workload, Executor& executor, Store* store, StoredCampaign& campaign,
                  const PipelineSettings& settings) {
  Pipeline(workload, executor, store, campaign, settings).run();
}

StoredCampaign with_results(const std::filesystem::path& dir, CommandName command,
                            const std::function<StoredCampaign(const std::function<Store&()>& open)>& run) {
  std::optional<Store> store;
  const auto open = [&]() -> Store& {
    if (!store) store.emplace(dir).begin(command);
    return *store;
  };
  if (std::filesystem::exists(dir / "results.db")) open();
  try {
    return run(open);
  } catch (const std::exception& error) {
    try {
      if (store) store->abandon("The run could not start: " + obstacle_of(error));
    } catch (const CannotTest&) {  // NOLINT(bugprone-empty-catch): the entry shows even so that the run did not finish
    }
    throw;
  }
}

std::string obstacle_of(const std::exception& error) {
  return dynamic_cast<const PrivateInput*>(&error) != nullptr ? "a captured case was refused; the reason is on stderr"
                                                              : error.what();
}

void withhold(FailureRecord& record) {
  record.finding.withheld = true;
  record.files.clear();
  if (record.finding.difference) record.finding.difference->detail.clear();
}

}  // namespace tridiff
