// One cause of failures, as it is stored and reported.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "oracles/failure.h"

namespace tridiff {

struct Blame {
  // "interpreter", "front end", "pass NAME", "LLVM", "ptxas" or "launcher" where the cause is shown,
  // "front end (suspected)", "goes away without X", or "unknown".
  std::string culprit;
  std::string evidence;
  // The part of Triton that the culprit names.
  enum class Stage : std::uint8_t { Unknown, FrontEnd, Pass, Llvm, Ptxas, Launcher, Interpreter, Other };
  Stage stage = Stage::Unknown;

  bool operator==(const Blame&) const = default;
};

struct Finding {
  std::string id;  // the same for the same cause, in any run and on any machine
  std::string title;
  FailureKind kind = FailureKind::WrongResult;
  std::string backend;
  bool known = false;
  std::int64_t count = 1;  // of cases that failed this way
  std::filesystem::path dir = {};

  // After triage.
  std::optional<Blame> blame = {};
  int statements = 0;
  double failure_rate = 1;  // over repeated runs; below 1 it is flaky
  double reduce_seconds = 0;
  bool limitation = false;  // Triton documents it, so it is no bug to report
  std::string upstream = {};

  // In a campaign. Times are as 2026-01-31T22:00:00Z.
  double found_after = 0;       // seconds of it
  std::string found_at = {};    // the time of its first case
  std::string last_at = {};     // and of its last
  std::string first_seen = {};  // when an earlier campaign first met it, if one did

  bool operator==(const Finding&) const = default;
};

// What a campaign or a replay did.
struct Summary {
  std::uint64_t seed = 0;
  std::string triton;  // its version
  std::string device;  // empty if nothing ran on one
  std::vector<std::string> backends;
  std::int64_t cases = 0;
  std::int64_t executions = 0;   // launches that were judged, on all backends
  std::int64_t invalid = 0;      // cases that the generator got wrong
  std::int64_t trapped = 0;      // cases that trapped on the device
  std::int64_t unconfirmed = 0;  // crashes, faults and hangs that did not recur in a fresh worker
  std::int64_t compiled = 0;     // kernels whose compilation gave features
  std::int64_t written = 0;      // elements
  std::int64_t tight = 0;        // of those, the ones held to one bit pattern or to NaN
  double seconds = 0;
  std::map<std::string, std::int64_t> skips;  // by "backend: reason"
  std::vector<std::string> fixed;             // known issues that no longer fail
  std::vector<Finding> findings;
  std::map<std::string, std::int64_t> features;  // how many kernels had each
  std::optional<std::int64_t> corpus;            // its inputs, in a guided campaign
  std::vector<std::string> now_fixed = {};       // findings of earlier campaigns whose cases now pass

  double exact_share() const { return written == 0 ? 1 : static_cast<double>(tight) / static_cast<double>(written); }
  std::int64_t new_findings() const;
  // A device's before the interpreter's, the triaged first, and then the most frequent.
  void sort_findings();
  // Adds the other's counts of cases, executions, skips and features, but not its time or findings.
  void add_counts(const Summary& other);
};

}  // namespace tridiff
