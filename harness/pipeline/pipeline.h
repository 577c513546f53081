// The one way from cases to findings, which every command takes:
//
//   cases -> run -> judge -> match known causes -> confirm -> reduce -> name -> blame -> store -> conclude
//
// A command brings a Workload, which makes each case and judges it. The pipeline keeps all cores busy with that and
// with triage, keeps the time, and stores the campaign as it goes. The command then presents the stored campaign, and
// takes its exit status from conclude().
#pragma once

#include <functional>
#include <limits>
#include <optional>

#include "harness/triage/executor.h"

namespace tridiff {

inline constexpr double kForever = std::numeric_limits<double>::infinity();

// A source of cases, and their judge.
class Workload {
 public:
  // By default it has the cases from 0 to `size` - 1.
  explicit Workload(std::uint64_t size = 0) : size_(size) {}
  virtual ~Workload() = default;

  // Before the first case. It may take long, and throws Cancelled if the run is interrupted.
  virtual void prepare() {}
  // Asked for only once something has failed.
  virtual const ActiveIssues& known() = 0;
  // Makes, runs and judges a case. Any number of threads call it at once, each with its own number from 0.
  virtual CaseResult test(std::uint64_t index, std::size_t thread) = 0;

  // One thread at a time calls these. The index of the next case, unless there is none or the time is over.
  virtual std::optional<std::uint64_t> take(bool has_time);
  // The case is counted, and its failures are with triage. All of that is stored together, or none.
  virtual void mark_done(std::uint64_t /*index*/) {}
  // Adds what else the campaign stores, before each commit.
  virtual void save(StoredCampaign& /*campaign*/) {}

  struct Ending {
    bool is_complete;  // no error and no interruption has ended the run
    bool is_triaged;   // no failure awaits triage
  };
  // Once, after triage, when each finding has its folder. `changes` takes the files of any that it adds.
  virtual void finish(StoredCampaign& /*campaign*/, Ending /*ending*/, Changes& /*changes*/) {}

 protected:
  std::uint64_t size_;

 private:
  std::uint64_t next_ = 0;
};

// How a command talks to the user while it runs.
struct Console {
  // Called about once a second.
  std::function<void(const Summary&)> progress = [](const Summary&) {};
  // Once it returns true the run ends soon, with everything stored.
  std::function<bool()> interrupted = [] { return false; };
  // Called with a sentence, such as that a campaign is being continued.
  std::function<void(std::string_view)> say = [](std::string_view) {};
};

struct PipelineSettings {
  Console console = {};
  double seconds = kForever;         // for which cases are started
  std::uint64_t triage_share = 50;   // the percentage of the cores' time that triage may take meanwhile
  double triage_seconds = kForever;  // for which triage goes on after the last case
  bool in_order = false;             // as in Triage::Settings
  bool was_in_order = false;         // the failures that the campaign has stored so far are grouped so
  bool keeps_times = false;          // the run only tidies up, and the campaign's times stay as they are
};

// Runs the workload as part of the campaign, which is new or was taken from the store. Without a store nothing is
// written. An error is thrown again once the campaign is stored, with that error as an obstacle.
void run_pipeline(Workload& workload, Executor& executor, Store* store, StoredCampaign& campaign,
                  const PipelineSettings& settings);

// Calls `run` with a function that opens the results folder. From the start the folder shows that a run of the
// command has begun, so that one which fails or is killed before it has a campaign leaves no earlier pass standing.
// A folder without results is not touched until `run` asks for it.
StoredCampaign with_results(const std::filesystem::path& dir, CommandName command,
                            const std::function<StoredCampaign(const std::function<Store&()>& open)>& run);

// An error whose text quotes a captured kernel or names its file. It is shown to the user, and never stored.
struct PrivateInput : BadInput {
  using BadInput::BadInput;
};

// What the results say of an error.
std::string obstacle_of(const std::exception& error);

// For a failure whose case comes from a captured kernel: leaves out of its finding all that would tell of that kernel.
void withhold(FailureRecord& record);

}  // namespace tridiff
