// Turns a campaign's failures into findings. Any number of threads may use it at once.
#pragma once

#include <deque>
#include <functional>
#include <map>
#include <mutex>

#include "harness/known.h"
#include "reports/store.h"

namespace tridiff {

class Triage {
 public:
  Triage(const Rig& rig, const KnownIssues& known, Store& store) : rig_(rig), known_(known), store_(store) {}

  // Counts a failure under its cause, or stores it as a new finding that awaits triage.
  void report(Backend& backend, const Specimen& specimen) { report(backend, specimen, false); }
  // Triages one waiting finding, on `threads` threads. False if there is none to take now.
  bool work(std::size_t threads, const std::function<bool()>& stop);
  bool is_idle() const;
  // Fills in the summary's findings, the most frequent first, and stores it.
  void checkpoint(Summary& summary);

 private:
  struct Waiting {
    std::string id;
    Backend* backend;
    Failure failure;
    std::size_t lessons;  // how much had been learned when it was last compared with the causes
    bool is_rest;         // of a case that was triaged before
  };

  // The known issues and then the causes learned here, on the backend's side.
  std::vector<Cause> causes(const Backend& backend) const;
  // These need the lock.
  // What must be done with it next, which is also what limits how many are worked on at once.
  std::string task_of(const Waiting& waiting);
  std::deque<Waiting>::iterator most_urgent();
  void count(const Backend& backend, const Cause& cause, const Case& example, std::int64_t cases);
  Finding withdraw(const std::string& id);
  void learn(const Backend& backend, const Cause& cause);

  void report(Backend& backend, const Specimen& specimen, bool is_rest);
  // Counts it under a cause, or lets it wait again. `lessons` are those that it has not met.
  void compare(Waiting waiting, const std::filesystem::path& file, std::span<const Cause> lessons);
  // Whether it named a cause.
  bool settle(const Waiting& waiting, const Specimen& specimen, std::size_t threads, const std::function<bool()>& stop);
  // Reduction keeps one bug of a case. This reports what still fails with the causes taken out.
  void report_rest(Backend& backend, const Specimen& specimen);

  const Rig& rig_;
  const KnownIssues& known_;
  Store& store_;
  mutable std::mutex mutex_;
  std::map<std::string, Finding> findings_;
  std::map<std::string, std::vector<Cause>> learned_;  // by side
  std::map<std::string, std::vector<Cause>> lessons_;  // by side: each that a reduction gave, in order
  std::deque<Waiting> waiting_;
  std::map<std::string, int> working_;  // by task
  std::map<std::string, int> turns_;    // reductions so far, by symptom
  std::int64_t unconfirmed_ = 0;
};

}  // namespace tridiff
