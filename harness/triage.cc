#include "harness/triage.h"

#include <algorithm>

#include "harness/investigate.h"
#include "harness/parallel.h"
#include "kernel/case_file.h"

namespace tridiff {
namespace {

constexpr double kSecondsPerReduction = 120;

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
  ++lessons_[side];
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
  const std::size_t lessons = lessons_[side_of(backend.name())];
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
  // A device's failures matter more than the interpreter's.
  const Waiting waiting{finding.id, &backend, failure, lessons, is_rest};
  const auto place = std::ranges::find_if(
      waiting_, [&](const Waiting& other) { return !backend.is_interpreter() && other.backend->is_interpreter(); });
  waiting_.insert(place, waiting);
}

bool Triage::work(std::size_t threads, const std::function<bool()>& stop) {
  std::unique_lock lock(mutex_);
  const auto is_current = [&](const Waiting& each) {
    return each.lessons == lessons_[side_of(each.backend->name())] || speaks_for_itself(each.failure);
  };
  // Comparing one with new causes is quick, and any thread may do it. More reductions at once than
  // this would mostly be of the same common bug.
  const int most = std::max(2, static_cast<int>(rig_.jobs() / 4));
  const auto has_room = [&](const Waiting& each) {
    return !is_current(each) || working_[side_of(each.backend->name())] < most;
  };
  const auto next = std::ranges::find_if(waiting_, has_room);
  if (next == waiting_.end()) return false;
  Waiting waiting = std::move(*next);
  waiting_.erase(next);
  const std::string side = side_of(waiting.backend->name());
  const bool reduces = is_current(waiting);
  const std::string task = reduces ? side : "comparing";
  const std::size_t lessons = lessons_[side];
  const std::filesystem::path file = findings_.at(waiting.id).dir / "case.json";
  ++working_[task];
  lock.unlock();

  const Specimen specimen{load_case(file), waiting.failure};
  if (reduces) {
    // Only once for a case, since a cause's patterns may never account for all of it.
    if (settle(waiting, specimen, threads, stop) && !waiting.is_rest) report_rest(*waiting.backend, specimen);
    lock.lock();
  } else {
    const std::vector<Cause> all = causes(*waiting.backend);
    const Attribution attribution = attribute(*waiting.backend, specimen, all);
    if (attribution.rest) save_case(attribution.rest->c, file);
    lock.lock();
    if (attribution.cause) {
      count(*waiting.backend, all[*attribution.cause], specimen.c, withdraw(waiting.id).count);
    } else {
      waiting_.push_front({waiting.id, waiting.backend, attribution.rest.value().failure, lessons, waiting.is_rest});
    }
  }
  --working_[task];
  return true;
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
