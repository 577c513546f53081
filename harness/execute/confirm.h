// Repeating a failure: whether it recurs, how often, and what it takes to see it again.
#pragma once

#include <optional>

#include "harness/execute/trial.h"

namespace tridiff {

// If the job's trial ran out of time, replaces it by one with a longer limit, or makes it a hang.
void allow_more_time(Trial& trial, const Job& job, const std::vector<Expectation>& expected);

// The same kind and signature. Wrong memory is alike whichever oracle saw it, and a hang in whichever pass it ended.
bool is_same_symptom(const Failure& one, const Failure& other);

struct Repeats {
  std::size_t launches = 1;  // of each compilation
  std::size_t compiles = 1;
};

struct ConfirmSettings {
  // If set, it runs the case in each try too, and repeating ends once it has the same symptom, or skips the case.
  Backend* control = nullptr;
  // Repeating ends once the case has failed in all of this many tries, or in six of any number. Were the backend and
  // the control equally flaky, the odds that only one shows it would be 1 in 64 at worst.
  int unanimous = 3;
  int most_tries = 150;  // a rate of 2% then shows 19 times in 20
  double seconds = 60;
  // Of the tries of a hang that has met a longer limit already.
  std::optional<TimeLimit> hang_limit = {};
};

struct Confirmation {
  Tally tally = {};
  double rate = 1;                      // of the launches; if it never recurred, as if the next would have failed
  bool is_convincing = false;           // it failed as often as ConfirmSettings::unanimous asks
  bool was_slow = false;                // it had only met a time limit, and finishes with more time
  std::optional<Failure> failure = {};  // as it last recurred
  std::optional<Failure> other = {};    // the first with another symptom that happened meanwhile
  Tally control = {};
  std::optional<Failure> control_failure = {};  // with any symptom
  std::optional<Skip> control_skip = {};
  Repeats repeats = {};  // that show it 19 times in 20, as far as that is affordable
};

// `failing` has one input set.
Confirmation confirm(Backend& backend, const FailingCase& failing, const ConfirmSettings& settings = {});

// A launch on a device costs next to nothing, unless it ends the process.
std::size_t cheap_launches(Backend& backend, const Case& c, FailureKind kind);

// The first trial that does not pass, or else the last. The job's own input sets are each launched that often.
Trial try_repeatedly(Backend& backend, Job job, const std::vector<Expectation>& expected, Repeats repeats);

}  // namespace tridiff
