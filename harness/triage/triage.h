// Turns a campaign's failures into findings. Any number of threads may use it at once.
//
// What a failure is counted under depends on the causes that were learned before it. To get the same findings
// however the work is spread, each failure can be kept with a hash of the causes that had a bearing on it. It is
// triaged again whenever the earlier cases turn out to have other causes.
#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <set>

#include "harness/triage/executor.h"
#include "harness/triage/findings.h"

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

  // A failure that has been matched against the learned causes, and is not counted yet.
  struct Matched {
    FailureState state;
    FailureRecord record;
    TriageResult result = {};
    std::uint64_t causes_version = 0;
  };

  // Without a store it keeps everything in memory.
  Triage(Store* store, Settings settings)
      : store_(store), settings_(std::move(settings)), findings_(settings_.seconds) {}

  // Adds a stored campaign's findings and failures. Those that come with their bodies are stored anew.
  void adopt(const Summary& summary, const std::vector<KeptFailure>& failures, bool are_in_order);

  // These two report the failures of the case with that index. Only the first takes time.
  std::vector<Matched> match(Executor& executor, const ActiveIssues& known, std::uint64_t index,
                             std::vector<FailureRecord> records) const;
  void add(std::vector<Matched> failures);

  // Takes one failure a step further, and returns false if there is none to take now. Cases from `horizon` on
  // may still bring failures.
  bool work(Executor& executor, const ActiveIssues& known, std::uint64_t horizon = UINT64_MAX);
  bool is_idle() const;
  bool is_behind() const;
  // Whether a cause has been named since the last commit.
  bool has_news() const;

  // Keeps the file of a case that the generator got wrong.
  void keep_invalid(const std::string& name, std::string text);
  // Fills in the summary's findings, and its counts of the failures that became none.
  void describe(Summary& summary) const;
  // Does so too, and stores the campaign.
  void commit(StoredCampaign& campaign);

 private:
  struct Kept : FailureState {
    bool current = false;       // nothing that may bear on it was learned since it was last matched
    std::uint64_t task = 0;     // a number of its own, while it is worked on
    bool investigates = false;  // in that task
    bool is_withheld = false;
    std::shared_ptr<const OwnSource> source = {};  // of its case; no file says that the user trusts it
    std::string private_body = {};                 // of a withheld case, which is never stored
  };

  // What a failure needs next. `Describe` is for one that has its name, and `Rematch` for one that was triaged.
  enum class Task : std::uint8_t { Match, Investigate, Describe, Rematch };

  // All of these need the lock.
  std::vector<Cause> learned_for(const FailureKey& key) const;
  bool is_first_to_name(const FailureKey& key, const std::string& finding) const;
  static Task task_of(const Kept& kept);
  std::optional<FailureKey> most_urgent(std::size_t jobs, std::uint64_t horizon);
  void enter(Matched matched);
  // Enters a further failure that the triage of `from` has met, unless that was done before.
  void enter_beside(const FailureState& from, const FailureRecord& record, FailingCase failing, bool is_residual);
  void apply(const FailureKey& key, const FailureBody& body, TriageResult result, const std::string& dependency_hash);
  // These return false if the finding that the result refers to has been withdrawn meanwhile.
  bool count_duplicate(Kept& kept, const FailureRecord& record, const TriageResult& result);
  bool count_named(Kept& kept, const FailureRecord& record, TriageResult& result);
  void count_unconfirmed(const FailureKey& key, const FailureRecord& record);
  void set_cause(Kept& kept, std::optional<Cause> cause);
  std::string stored_state(const Kept& kept) const;
  std::string body_of(const Kept& kept) const;
  void set_body(Kept& kept, const FailureBody& body);
  // Notes a change, and forgets the failure if nothing more can become of it.
  void note_change(const FailureKey& key);
  void withdraw(const FailureKey& key);
  void forget(const FailureKey& key);
  void fill(Summary& summary) const;

  Store* store_;
  Settings settings_;
  mutable std::mutex mutex_;
  Findings findings_;
  std::map<FailureKey, Kept> failures_;
  std::set<FailureKey> due_;         // those that wait, or are not current
  std::set<FailureKey> with_cause_;  // those from which a cause was learned
  std::set<FailureKey> entered_beside_;
  std::uint64_t causes_version_ = 0;  // how often the learned causes have changed
  std::uint64_t tasks_ = 0;           // so far
  std::size_t bytes_ = 0;             // of all bodies
  std::map<std::string, int> turns_;  // investigations so far, by symptom
  std::int64_t unconfirmed_ = 0;
  std::int64_t not_kept_ = 0;
  std::int64_t invalid_kept_ = 0;
  Changes changes_;
  bool has_news_ = false;
};

}  // namespace tridiff
