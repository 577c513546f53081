#include "harness/campaign.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <thread>

#include "fuzzers/generator.h"
#include "fuzzers/guide.h"
#include "harness/parallel.h"
#include "harness/triage.h"
#include "kernel/case_file.h"
#include "kernel/json.h"
#include "kernel/verify.h"

namespace tridiff {
namespace {

using namespace std::chrono_literals;

constexpr double kLeastGraceSeconds = 60;

GeneratorSettings generator_for(const Rig& rig, const CampaignSettings& settings, const KnownIssues& known) {
  GeneratorSettings generator{rig.target(), settings.profile, settings.input_sets};
  generator.target.avoid = known.to_avoid();
  return generator;
}

// All that the campaign's cases depend on, and what they ran on.
std::string setup_of(const Rig& rig, const CampaignSettings& settings, const GeneratorSettings& generator) {
  Json avoid = Json::array();
  for (const Pattern& pattern : generator.target.avoid) avoid.push_back(pattern.clauses);
  return json_text(
      {{"seed", settings.seed},
       {"guided", !settings.corpus.empty()},
       {"generator", kGeneratorVersion},
       {"profile", kProfileNames.at(static_cast<std::size_t>(settings.profile))},
       {"input_sets", settings.input_sets},
       {"target", {{"name", generator.target.name}, {"missing", generator.target.missing}, {"avoid", avoid}}},
       {"triton", rig.toolchain().triton_version},
       {"fingerprint", rig.toolchain().fingerprint},
       {"backends", rig.backend_names()},
       {"device", start_summary(rig).device}});
}

std::unique_ptr<Corpus> corpus_for(const Rig& rig, const CampaignSettings& settings,
                                   const GeneratorSettings& generator) {
  if (settings.corpus.empty()) return nullptr;
  if (rig.find("cuda") == nullptr && rig.find("cuda-compile") == nullptr)
    throw BadInput("a guided campaign follows what the compiler does; add --backend cuda or --backend cuda-compile");
  return std::make_unique<Corpus>(settings.corpus, corpus_setup(generator, rig.toolchain()));
}

class Campaign {
 public:
  Campaign(const Rig& rig, const CampaignSettings& settings)
      : rig_(rig),
        settings_(settings),
        known_(rig, settings.known),
        generator_(generator_for(rig, settings, known_)),
        corpus_(corpus_for(rig, settings, generator_)),
        store_(settings.out, setup_of(rig, settings, generator_)),
        triage_(rig, known_, store_),
        summary_(start_summary(rig)) {
    summary_.seed = settings.seed;
    summary_.fixed = known_.fixed();
  }

  Summary run() {
    std::future<void> lanes = std::async(std::launch::async, [&] {
      parallel_for(lane_count(), lane_count(), [&](std::size_t) { guarded([&] { lane(); }); });
    });
    for (int tick = 1; lanes.wait_for(100ms) != std::future_status::ready; ++tick) {
      // Triage's time limit must not cut off a case that is still running: it may be a hang.
      if (fuzzing_ended_ == 0 && handed_out_ && fuzzing_ == 0) fuzzing_ended_ = clock_.seconds();
      cancelled_ = must_stop();
      rig_.set_cancelled(cancelled_);
      if (tick % 10 == 0) guarded([&] { settings_.progress(checkpoint()); });
    }
    rig_.set_cancelled(false);
    Summary summary = checkpoint();
    lanes.get();
    return summary;
  }

 private:
  // A few more lanes than workers keep the compilers busy while some lanes wait for the device.
  std::size_t lane_count() const { return rig_.jobs() + (rig_.device() ? rig_.jobs() / 2 : 0); }

  // An error in one thread ends all. What is cancelled leaves its failure stored, and not triaged.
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

  Summary checkpoint() {
    std::unique_lock lock(mutex_);
    Summary summary = summary_;
    lock.unlock();
    summary.seconds = clock_.seconds();
    if (corpus_) summary.corpus = corpus_->files();
    triage_.checkpoint(summary);
    return summary;
  }

  bool must_stop() const {
    const double end = fuzzing_ended_;
    return failed_ || settings_.interrupted() ||
           (end > 0 && clock_.seconds() > end + std::max(kLeastGraceSeconds, end / 10));
  }

  void lane() {
    std::optional<Guide> guide;
    if (corpus_)
      guide.emplace(generator_, *corpus_, rig_.toolchain().installation, rig_.scratch(), settings_.seed, &cancelled_);
    while (!must_stop()) {
      // Most causes show early, so triage may run ahead of its share, but not spend it all at once.
      const double planned = std::isinf(settings_.seconds) ? kLeastGraceSeconds : settings_.seconds / 4;
      const double budget =
          std::max(planned, clock_.seconds()) * static_cast<double>(rig_.jobs() * settings_.triage_share) / 100;
      if (triage_seconds_ < budget && triage()) continue;
      ++fuzzing_;
      const std::uint64_t index = next_++;
      const bool more = index < settings_.cases && (index == 0 || clock_.seconds() < settings_.seconds);
      if (more && guide) guide->learn(fuzz(guide->next(index), index));
      if (more && !guide)
        fuzz(settings_.source ? settings_.source->make(settings_.seed, index)
                              : generate(generator_, settings_.seed, index),
             index);
      --fuzzing_;
      if (!more) break;
    }
    handed_out_ = true;
    while (settings_.triage_share != 0 && !must_stop() && (fuzzing_ > 0 || !triage_.is_idle())) {
      if (!triage()) std::this_thread::sleep_for(20ms);
    }
  }

  bool triage() {
    const std::size_t threads = std::max<std::size_t>(1, rig_.jobs() / 8);
    const Stopwatch stopwatch;
    const bool worked = triage_.work(threads, [&] { return must_stop(); });
    // Its threads share the workers with the other lanes, and all but one are idle half of the time.
    triage_seconds_ +=
        stopwatch.seconds() * static_cast<double>((threads + 1) * rig_.jobs()) / static_cast<double>(2 * lane_count());
    return worked;
  }

  // Returns the features that are worth breeding for.
  std::vector<std::string> fuzz(const Case& c, std::uint64_t index) {
    std::optional<Verdict> verdict;
    try {
      verify(c);
      verdict = examine(rig_, c);
    } catch (const BadInput&) {
      save_case(c, settings_.out / fmt::format("invalid-{}-{}.json", settings_.seed, index));
      const std::scoped_lock lock(mutex_);
      ++summary_.cases;
      ++summary_.invalid;
      return {};
    }
    // The mutants of a case that meets a compiler's bug would mostly meet it again.
    bool is_sound = true;
    for (const Trial* trial : verdict->distinct_failures()) {
      triage_.report(*trial->backend, Specimen::of(c, trial->failure.value()));
      is_sound &= trial->backend->is_interpreter();
    }
    const std::scoped_lock lock(mutex_);
    verdict->count_in(summary_);
    return is_sound ? verdict->features() : std::vector<std::string>();
  }

  const Rig& rig_;
  const CampaignSettings& settings_;
  Stopwatch clock_;
  KnownIssues known_;
  GeneratorSettings generator_;
  std::unique_ptr<Corpus> corpus_;  // if it is guided
  Store store_;
  Triage triage_;
  std::mutex mutex_;  // for summary_
  Summary summary_;
  std::atomic<std::uint64_t> next_ = 0;
  std::atomic<int> fuzzing_ = 0;          // lanes that have a case in hand
  std::atomic<bool> handed_out_ = false;  // every case
  std::atomic<double> fuzzing_ended_ = 0;
  std::atomic<double> triage_seconds_ = 0;
  std::atomic<bool> failed_ = false;
  std::atomic<bool> cancelled_ = false;
};

}  // namespace

Summary run_campaign(const Rig& rig, const CampaignSettings& settings) { return Campaign(rig, settings).run(); }

}  // namespace tridiff
