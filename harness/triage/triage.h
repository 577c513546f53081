// Turns a campaign's failures into findings. Any number of threads may use it at once.
//
// What a failure is counted under depends on the causes that were learned before it. To get the same findings
// however the work is spread, each failure can be kept with a hash of the causes that had a bearing on it, and
// ruled on again whenever those of the earlier cases turn out to be others.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <tuple>

#include "harness/campaign/records.h"

namespace tridiff {

class Triage {
 public:
  struct Settings {
    // End with the findings that triaging the failures one by one, in the order of their cases, would give.
    bool in_order = false;
    // Keep every failure that waits, since the caller will hold back new cases while it is_behind().
    bool keeps_all = false;
    std::uint64_t shards = 1;                            // that share the room for kept failures
    std::function<double()> seconds = [] { return 0; };  // of the campaign
  };

  // A failure that has been compared with the causes, and is not counted yet.
  struct Compared {
    FailureState state;
    Lead lead;
    TriageResult ruling = {};
    std::uint64_t lessons = 0;  // as in lessons_
  };

  Triage(Store& store, Settings settings) : store_(store), settings_(std::move(settings)) {}

  // Adds a stored campaign's findings and failures. Those that come with their bodies are stored anew.
  void adopt(const Summary& summary, const std::vector<KeptFailure>& failures, bool are_in_order);

  // These two report a failure of the case with that index. Only the first takes time.
  Compared compare(Executor& executor, const CampaignConfig& brief, std::uint64_t index, Lead lead) const;
  void add(Compared compared);

  // Takes one failure a step further, and returns false if there is none to take now. Cases from `horizon` on
  // may still bring failures.
  bool work(Executor& executor, const CampaignConfig& brief, std::uint64_t horizon = UINT64_MAX);
  bool is_idle() const;
  bool is_behind() const;
  // Whether a cause has been named since the last commit.
  bool has_news() const;

  // Keeps a file in the results folder.
  void keep(const std::string& path, std::string text);
  // Fills in the summary's findings.
  void describe(Summary& summary) const;
  // Does so too, and stores the campaign.
  void commit(StoredCampaign& campaign);

 private:
  using Key = std::tuple<std::string, std::uint64_t, bool>;  // as in FailureState

  struct Kept : FailureState {
    bool current = false;    // nothing that may bear on it was learned since it was last compared
    std::uint64_t task = 0;  // a number of its own, while it is worked on
    bool reduces = false;    // in that task
  };

  enum class Task : std::uint8_t { Compare, Reduce, Shrink, Recheck };

  // All of these need the lock.
  std::vector<Cause> learned_for(const Key& key) const;
  bool is_first_to_name(const Key& key, const std::string& id) const;
  static Task task_of(const Kept& kept);
  std::optional<Key> most_urgent(std::size_t jobs, std::uint64_t horizon);
  void enter(Compared compared);
  void apply(const Key& key, const FailureBody& body, TriageResult ruling, const std::string& basis);
  // These return false if the finding that the ruling refers to has been withdrawn meanwhile.
  bool count_duplicate(Kept& kept, const Lead& lead, const TriageResult& ruling);
  bool count_named(Kept& kept, TriageResult& ruling);
  // The finding is made from the lead if it is new.
  void count(FailureState& failure, const Finding& finding, const Lead* lead);
  void uncount(FailureState& failure);
  void set_lesson(Kept& kept, std::optional<Cause> lesson);
  void set_body(Kept& kept, const FailureBody& body);
  // Notes a change, and forgets the failure if nothing more can become of it.
  void file(const Key& key);
  void withdraw(const Key& key);
  void forget(const Key& key);
  void fill(Summary& summary) const;

  Store& store_;
  Settings settings_;
  mutable std::mutex mutex_;
  std::map<std::string, Finding> findings_;
  std::map<Key, Kept> failures_;
  std::set<Key> due_;                 // those that wait, or are not current
  std::set<Key> teachers_;            // those that have a lesson
  std::uint64_t lessons_ = 0;         // how often those have changed
  std::uint64_t tasks_ = 0;           // so far
  std::size_t bytes_ = 0;             // of all bodies
  std::map<std::string, int> turns_;  // reductions so far, by symptom
  std::int64_t unconfirmed_ = 0;
  Changes changes_;
  bool has_news_ = false;
};

}  // namespace tridiff
