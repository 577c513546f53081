// Groups what a gate found by cause, gives each finding its folder, and reduces the regressions.
#pragma once

#include <list>
#include <mutex>

#include "harness/gate/compare.h"
#include "harness/gate/work.h"

namespace tridiff {

class Ledger {
 public:
  // `known` holds `issues` as probed on each side.
  Ledger(BySide<const Testbed*> testbeds, BySide<const KnownIssues*> known, const std::vector<KnownIssue>& issues,
         std::filesystem::path folder)
      : testbeds_(testbeds), known_(known), issues_(issues), folder_(std::move(folder)) {}

  // Any number of threads may call these two. For a failure of both sides, `record` says whether the
  // baseline's known issues account for it, so that it hides no regression.
  bool record(const Work& work, std::size_t backend, const Difference& difference);
  // One side refuses a case that the other passes.
  void record_refusal(const Work& work, std::size_t backend, std::size_t side, const std::string& reason);

  // Reduces and merges the regressions, until all are done or `stop` says so.
  void triage(const std::function<bool()>& stop);
  std::vector<GateFinding> finish();

 private:
  struct Entry {
    GateFinding shown;
    std::size_t backend;
    std::optional<FailingCase> failing = {};  // of a regression, until it is investigated
    bool is_minimal = false;
    bool is_rest = false;  // of a case that was reduced before
  };

  Entry entry_for(const Work& work, std::size_t backend, const Difference& difference, const Cause* cause) const;
  // Adds its cases to the finding with its id, or else becomes that finding. Needs the lock.
  Entry& file(Entry entry, const Case& example);
  void merge(Entry& raw, Entry& named);
  void investigate(Entry& entry, const std::function<bool()>& stop);
  void absorb_duplicates(Backend& differential, Entry& named, const Cause& cause);

  BySide<const Testbed*> testbeds_;
  BySide<const KnownIssues*> known_;
  const std::vector<KnownIssue>& issues_;
  std::filesystem::path folder_;
  std::mutex mutex_;
  std::list<Entry> entries_;
  std::map<std::size_t, std::vector<Cause>> learned_;  // by backend
};

}  // namespace tridiff
