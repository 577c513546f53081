// `run`: do the user's cases fail?
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <string>

#include "harness/capture/assess.h"
#include "harness/pipeline/pipeline.h"

namespace tridiff {

// Runs all input sets on every backend, with more time where the usual limit is not enough.
CaseTrials replay(const Testbed& testbed, const Case& c);

struct NamedCase {
  std::string name;
  Case c;
  std::filesystem::path folder = {};  // that holds its file, if it has one
  std::string module = {};            // of Triton's IR; if set, it takes the place of the case
  // The id for its failure on a backend while that has no name. If it gives none, the id is a hash of the case.
  std::function<std::string(std::string_view backend)> group = [](std::string_view) { return ""; };
};

struct RunSettings {
  // Gives the next case, or nothing. Any number of threads call it at once.
  std::function<std::optional<NamedCase>()> next = {};
  std::vector<KnownIssue> known = {};
  std::uint64_t seed = 0;
  bool are_generated = false;  // so some may be too large for the device, as in a campaign
  bool triages = false;        // failures are also reduced and blamed, which needs a store
  double triage_seconds = kForever;
  bool share_captured = false;
  bool shares_modules = share_captured;
  Console console = {};
  // Called with what each case did, by one thread at a time.
  std::function<void(std::string_view)> report = [](std::string_view) {};
};

struct RunResults {
  StoredCampaign campaign;
  std::map<std::string, Assessment> kernels;  // of the captured cases, by name
};

// Without a store, the `dir` of a finding is the folder of its first case.
RunResults run_cases(const Testbed& testbed, Store* store, const RunSettings& settings);

}  // namespace tridiff
