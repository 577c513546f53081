#include "harness/triage.h"

#include <algorithm>

#include "harness/investigate.h"
#include "harness/parallel.h"
#include "kernel/case_file.h"

namespace tridiff {
namespace {

constexpr double kSecondsPerReduction = 120;
constexpr std::string_view kComparing = "comparing";
constexpr std::string_view kShrinking = "shrinking";  // a crash that is named already

std::string symptom_of(const Backend& backend, const Failure& failure) {
  return fmt::format("{} {} {}", side_of(backend.name()), name_of(failure.kind), failure.signature);
}

}  // namespace

std::vector<Cause> Triage::causes(const Backend& backend) const {
  std::vector<Cause> all = known_.causes(backend.name());
  const std::scoped_lock lock(mutex_);
  if (const auto own = learned_.find(side_of(backend.name())); own != learned_.end())
    all.insert(all.end(), own->second.begin(), own->second.end());
  return all;
}

void Triage::count(const Backend& backend, const Cause& cause, const Case& example, std::int64_t cases) {
  const bool learned = findings_.contains(cause.id) && !findings_.at(cause.id).known;
  Finding finding = learned ? findings_.at(cause.id) : finding_of(*known_.find(cause.id), backend.name());
  if (const auto found = findings_.find(finding.id); found != findings_.end()) {
    found->second.count += cases;
    return;
  }
  finding.count = cases;
  finding.dir = store_.make_folder(finding.id);
  save_case(example, finding.dir / "case.json");
  store_.put(findings_[finding.id] = finding);
}

Finding Triage::withdraw(const std::string& id) {
  Finding finding = std::move(findings_.extract(id).mapped());
  store_.remove(finding);
  return finding;
}

void Triage::learn(const Backend& backend, const Cause& cause) {
  const std::string side = side_of(backend.name());
  std::vector<Cause>& causes = learned_[side];
  lessons_[side].push_back(cause);
  const auto same = std::ranges::find(causes, cause.id, &Cause::id);
  if (same == causes.end()) {
    causes.push_back(cause);
    return;
  }
  if (same->symptom != cause.symptom) same->symptom.clear();
  for (const Pattern& pattern : cause.patterns) {
    if (std::ranges::count(same->patterns, pattern) == 0) same->patterns.push_back(pattern);
  }
}

void Triage::report(Backend& backend, const Specimen& specimen, bool is_rest) {
  std::unique_lock lock(mutex_);
  const std::size_t lessons = lessons_[side_of(backend.name())].size();
  lock.unlock();
  const std::vector<Cause> all = causes(backend);
  const Attribution attribution = attribute(backend, specimen, all);
  lock.lock();
  if (attribution.cause) {
    count(backend, all[*attribution.cause], specimen.c, 1);
    return;
  }

  const auto& [c, failure] = attribution.rest.value();
  Finding finding = raw_finding(c, backend.name(), failure);
  if (const auto found = findings_.find(finding.id); found != findings_.end()) {
    ++found->second.count;
    return;
  }
  finding.dir = store_.make_folder(finding.id);
  save_case(c, finding.dir / "case.json");
  store_.put(findings_[finding.id] = finding);
  waiting_.push_back({finding.id, &backend, failure, lessons, is_rest});
}

std::string Triage::task_of(const Waiting& waiting) {
  if (speaks_for_itself(waiting.failure)) return std::string(kShrinking);
  const std::string side = side_of(waiting.backend->name());
  return waiting.lessons == lessons_[side].size() ? side : std::string(kComparing);
}

// Time may run out. So a failure that may be anything comes before a crash that has its name, a
// device's before the interpreter's, and a rare symptom before a flood.
std::deque<Triage::Waiting>::iterator Triage::most_urgent() {
  // Comparing one with new causes is quick, and any thread may do it. More reductions at once than
  // this would mostly be of the same common bug.
  const int most = std::max(2, static_cast<int>(rig_.jobs() / 4));
  const auto rank = [&](const Waiting& each) {
    const std::string task = task_of(each);
    return std::tuple(task != kComparing && working_[task] >= most, task == kShrinking, each.backend->is_interpreter(),
                      task != kComparing, turns_[symptom_of(*each.backend, each.failure)]);
  };
  const auto next = std::ranges::min_element(waiting_, {}, rank);
  return next == waiting_.end() || std::get<0>(rank(*next)) ? waiting_.end() : next;
}

bool Triage::work(std::size_t threads, const std::function<bool()>& stop) {
  std::unique_lock lock(mutex_);
  const auto next = most_urgent();
  if (next == waiting_.end()) return false;
  const Waiting waiting = std::move(*next);
  waiting_.erase(next);
  const std::string task = task_of(waiting);
  const std::vector<Cause>& all_lessons = lessons_[side_of(waiting.backend->name())];
  const std::vector<Cause> lessons(all_lessons.begin() + static_cast<std::ptrdiff_t>(waiting.lessons),
                                   all_lessons.end());
  const std::filesystem::path file = findings_.at(waiting.id).dir / "case.json";
  ++working_[task];
  if (task != kComparing) ++turns_[symptom_of(*waiting.backend, waiting.failure)];
  lock.unlock();

  if (task == kComparing) {
    compare(waiting, file, lessons);
  } else {
    const Specimen specimen{load_case(file), waiting.failure};
    // Only once for a case, since a cause's patterns may never account for all of it.
    if (settle(waiting, specimen, threads, stop) && !waiting.is_rest) report_rest(*waiting.backend, specimen);
  }
  lock.lock();
  --working_[task];
  return true;
}

void Triage::compare(Waiting waiting, const std::filesystem::path& file, std::span<const Cause> lessons) {
  const Specimen specimen{load_case(file), waiting.failure};
  const std::vector<Cause> all = causes(*waiting.backend);
  const Attribution attribution =
      may_account_for(lessons, specimen) ? attribute(*waiting.backend, specimen, all) : Attribution();
  if (attribution.rest) {
    save_case(attribution.rest->c, file);
    waiting.failure = attribution.rest->failure;
  }
  waiting.lessons += lessons.size();
  const std::scoped_lock lock(mutex_);
  if (attribution.cause) {
    count(*waiting.backend, all[*attribution.cause], specimen.c, withdraw(waiting.id).count);
  } else {
    waiting_.push_front(std::move(waiting));
  }
}

void Triage::report_rest(Backend& backend, const Specimen& specimen) {
  const std::optional<Specimen> rest = attribute(backend, specimen, causes(backend)).rest;
  if (rest && case_text(rest->c) != case_text(specimen.c)) report(backend, *rest, true);
}

bool Triage::settle(const Waiting& waiting, const Specimen& specimen, std::size_t threads,
                    const std::function<bool()>& stop) {
  Backend& backend = *waiting.backend;
  std::unique_lock lock(mutex_);
  const std::filesystem::path raw_folder = findings_.at(waiting.id).dir;
  const std::vector<Cause> others = learned_[side_of(backend.name())];
  lock.unlock();

  Investigation investigation(rig_, backend, specimen, raw_folder, threads);
  if (!investigation.confirm()) {
    store_.keep_unconfirmed(raw_folder);
    lock.lock();
    unconfirmed_ += withdraw(waiting.id).count;
    return false;
  }
  const Stopwatch stopwatch;
  investigation.reduce(known_.causes(backend.name()), others,
                       [&] { return stop() || stopwatch.seconds() > kSecondsPerReduction; });
  // A cause named from half a reduction would be a guess.
  if (stop()) return false;
  Cause cause = investigation.cause();
  // An adopted issue has its finding's id. It did not account for this failure, so it must not absorb it.
  if (known_.find(cause.id) != nullptr) cause.id += "-variant";

  lock.lock();
  if (cause.id != waiting.id && findings_.contains(cause.id)) {
    learn(backend, cause);
    findings_.at(cause.id).count += withdraw(waiting.id).count;
    return true;
  }
  if (cause.id != waiting.id) {
    Finding named = findings_.at(waiting.id);
    named.id = cause.id;
    named.title = cause.title;
    named.dir = store_.make_folder(cause.id);
    std::filesystem::copy(raw_folder, named.dir);
    store_.put(findings_[cause.id] = named);
    withdraw(waiting.id);
  }
  learn(backend, cause);
  const std::filesystem::path folder = findings_.at(cause.id).dir;
  lock.unlock();

  Finding concluded = investigation.conclude(folder);
  lock.lock();
  concluded.id = cause.id;
  concluded.count = findings_.at(cause.id).count;
  store_.put(findings_[cause.id] = concluded);
  return true;
}

bool Triage::is_idle() const {
  const std::scoped_lock lock(mutex_);
  return waiting_.empty() && std::ranges::all_of(working_, [](const auto& task) { return task.second == 0; });
}

void Triage::checkpoint(Summary& summary) {
  const std::scoped_lock lock(mutex_);
  summary.unconfirmed = unconfirmed_;
  summary.findings.clear();
  for (const auto& [id, finding] : findings_) summary.findings.push_back(finding);
  std::ranges::sort(summary.findings, {},
                    [](const Finding& f) { return std::tuple(f.backend == "interpreter", !f.blame, -f.count, f.id); });
  store_.put(summary);
}

}  // namespace tridiff
