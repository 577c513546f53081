#include "harness/triage/findings.h"

#include <algorithm>

#include "reports/finding/folder.h"

namespace tridiff {
namespace {

Files withheld_files() {
  return {{"withheld.txt",
           "This finding's case comes from a captured kernel, and no anonymous case with the same failure was found.\n"
           "To store it, with the kernel's source and tensors, run the same command with --share-captured.\n"}};
}

// A gate's finding stands for all of its cases, so it must say the worst that one of them shows.
void keep_worse(Finding& kept, const Finding& other) {
  if (!kept.difference || !other.difference) return;
  Difference& difference = *kept.difference;
  const bool is_worse = (difference.has_changed_symptom && !other.difference->has_changed_symptom) ||
                        (difference.tallies[kBaseline].tries == 0 && other.difference->tallies[kBaseline].tries != 0);
  if (!is_worse) return;
  difference.has_changed_symptom &= other.difference->has_changed_symptom;
  difference.tallies = other.difference->tallies;
  difference.remark = other.difference->remark;
}

}  // namespace

const Finding* Findings::find(const std::string& key) const {
  const auto found = findings_.find(key);
  return found == findings_.end() ? nullptr : &found->second;
}

void Findings::adopt(const Finding& finding, bool prevails) {
  const auto [place, is_new] = findings_.emplace(finding.key(), finding);
  if (is_new) return;
  Finding& joined = place->second;
  const Finding before = joined;
  if (prevails || (finding.blame && !before.blame)) joined = finding;
  joined.former_ids = before.former_ids;
  joined.add_former_ids(finding);
  joined.count = before.count + finding.count;
  joined.found_after = std::min(before.found_after, finding.found_after);
  joined.found_at = std::min(before.found_at, finding.found_at);
  joined.last_at = std::max(before.last_at, finding.last_at);
}

void Findings::count(FailureState& failure, const Finding& finding, const FailureRecord& record) {
  const std::string key = finding.key();
  if (const auto same = findings_.find(key); same != findings_.end()) same->second.add_former_ids(finding);
  if (failure.finding == key) return;
  // A failure keeps the time at which it came.
  const Finding* const before = find(failure.finding);
  const double after = before == nullptr ? seconds_() : before->found_after;
  const std::string time = before == nullptr ? utc_now() : before->found_at;
  const auto [place, is_first] = findings_.emplace(key, finding);
  Finding& counted = place->second;
  if (is_first) {
    counted.count = 0;
    counted.cases.clear();
    counted.found_after = after;
    counted.found_at = time;
  }
  if (is_first) {
    folders_[key] = counted.withheld       ? withheld_files()
                    : record.files.empty() ? failure_files(record.failing)
                                           : record.files;
  }
  keep_worse(counted, record.finding);
  ++counted.count;
  if (!failure.label.empty()) counted.cases.push_back(failure.label);
  counted.last_at = std::max(counted.last_at, time);
  uncount(failure);
  failure.finding = key;
}

void Findings::uncount(FailureState& failure) {
  const auto counted = findings_.find(std::exchange(failure.finding, {}));
  if (counted == findings_.end()) return;
  std::vector<std::string>& cases = counted->second.cases;
  if (const auto label = std::ranges::find(cases, failure.label); label != cases.end()) cases.erase(label);
  if (--counted->second.count > 0) return;
  folders_.erase(counted->first);
  findings_.erase(counted);
}

void Findings::describe(Finding described, Files files) {
  Finding& finding = findings_.at(described.key());
  std::tie(described.count, described.cases, described.dir, described.found_after, described.found_at,
           described.last_at) =
      std::tie(finding.count, finding.cases, finding.dir, finding.found_after, finding.found_at, finding.last_at);
  keep_worse(described, finding);
  described.add_former_ids(finding);
  finding = std::move(described);
  folders_[finding.key()] = finding.withheld ? withheld_files() : std::move(files);
}

void Findings::list_in(Summary& summary) const {
  summary.findings.clear();
  for (const auto& [key, finding] : findings_) {
    Finding& listed = summary.findings.emplace_back(finding);
    if (listed.withheld) listed.withhold();
    // A case that has a name counts once, however many of its failures the finding has.
    std::set<std::string> seen;
    std::erase_if(listed.cases, [&](const std::string& name) { return !seen.insert(name).second; });
    if (!listed.cases.empty()) listed.count = std::ssize(listed.cases);
  }
  summary.sort_findings();
}

void Findings::take_folders_from(const Summary& summary) {
  for (const Finding& finding : summary.findings) findings_.at(finding.key()).dir = finding.dir;
  folders_.clear();
}

}  // namespace tridiff
