// The findings of a campaign, each with its count of failures, and the files that are still to be stored for them.
#pragma once

#include <functional>
#include <map>
#include <string>

#include "harness/triage/failure_state.h"

namespace tridiff {

// Not for several threads at once.
class Findings {
 public:
  // `seconds` gives the campaign's time.
  explicit Findings(std::function<double()> seconds) : seconds_(std::move(seconds)) {}

  // Null if there is none with that key.
  const Finding* find(const std::string& key) const;

  // Adds a stored finding. If there is one with its key, the two are joined, and `prevails` says whose folder stays.
  void adopt(const Finding& finding, bool prevails);
  // Counts the failure under the finding, and no longer under another. A new finding gets the record's files.
  void count(FailureState& failure, const Finding& finding, const FailureRecord& record);
  // A finding that is left without a failure goes away.
  void uncount(FailureState& failure);
  // Replaces a finding's description and files by those of triage, and keeps its counts and times.
  void describe(Finding described, Files files);

  // Fills in the summary's findings.
  void list_in(Summary& summary) const;
  // The folders that have changed since the last commit, by key.
  std::map<std::string, Files>& changed_folders() { return folders_; }
  // After a commit, which has given each finding its folder.
  void take_folders_from(const Summary& summary);

 private:
  std::function<double()> seconds_;
  std::map<std::string, Finding> findings_;
  std::map<std::string, Files> folders_;
};

}  // namespace tridiff
