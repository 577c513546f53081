// All that a results folder holds, arranged for someone who has two minutes. docs/campaigns.md.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "reports/finding/evidence.h"
#include "reports/formats/junit.h"
#include "reports/formats/numbers.h"
#include "reports/store/history.h"

namespace tridiff {

using Facts = std::vector<std::pair<std::string, std::string>>;  // labels and texts

// A finding as a report shows it.
struct Entry {
  Finding finding;
  std::string note = {};  // its history, in a few words
  Facts facts = {};
  std::string arch = {};
  std::string python = {};                     // that of a gate's side; a campaign keeps none
  std::string needs = {};                      // a sentence on the toolchain that fails, beyond what the command says
  std::optional<StoredEvidence> exhibit = {};  // from a sweep's table; the others' are in their folders
  std::string page = {};                       // unique in the report, and safe in a path and in a link

  // "wrong-result on cuda, 3 cases, ..."
  std::string line() const;
  // What replays it, for a shell.
  // A script that fails or a kernel that is slower has none.
  bool has_case() const;
  // Empty without a case.
  std::string command() const;
};

struct Section {
  std::string name;  // "new", "fixed", "regression", ...
  std::string heading;
  std::string meaning;
  TestSuite::Result result;  // of each entry
  bool urgent;               // it is shown unfolded
  std::vector<Entry> entries = {};
};

struct StoredGate {
  std::string name;     // its folder in the results
  std::string verdict;  // as name_of(ExitStatus)
  std::string sides;    // "Triton 3.6.0 to 3.9.0"
  Facts facts = {};
  std::vector<std::string> obstacles = {};
  std::vector<std::string> untested = {};
  std::vector<std::string> notices = {};
  std::vector<Section> sections = {};
  std::string json = {};
  GateRecord record = {};

  std::string headline() const;
};

struct StoredSweep {
  struct Cell {
    std::string status;
    std::string detail = {};
    bool known = false;
    std::string folder = {};  // the name of its finding's
    std::optional<StoredEvidence> exhibit = {};

    bool failed() const { return status == "wrong" || status == "crash"; }
  };
  struct Row {
    std::string name;
    std::vector<Cell> cells = {};  // by backend
  };

  std::string triton;
  std::vector<std::string> backends = {};
  std::vector<Row> rows = {};
  std::string json = {};
};

struct Overview {
  std::filesystem::path dir;
  StoredResults results = {};
  std::vector<Section> sections = {};  // none is empty
  std::vector<StoredGate> gates = {};
  std::optional<StoredSweep> sweep = {};
  // Sentences about tonight.
  std::vector<std::string> covered = {};
  std::vector<std::string> uncovered = {};
  std::vector<std::string> obstacles = {};  // why finding nothing would mean nothing
  // The user asked for the report to include captured kernels.
  bool share_captured = false;

  std::vector<const StoredCampaign*> tonight() const;
  // Tonight's campaigns together, without findings.
  Summary total() const;
  // When, on what, and how much.
  std::string subtitle() const;
  std::string headline() const;
  // Of tonight's campaigns, the open findings and the gates.
  ExitStatus status = ExitStatus::CouldNotTest;
  // Failed if anything is to be looked at, else Errored if something could not be tested, else Passed.
  TestSuite::Result verdict() const;
};

// Takes a folder with results.db, or with a gate's verdict.json in it or in a subfolder. Throws BadInput.
Overview read_overview(const std::filesystem::path& dir, bool share_captured = false,
                       Database::Detail detail = Database::Detail::Full);

// From sweep_json(). Throws BadInput.
StoredSweep parse_sweep(std::string text);

std::string overview_json(const Overview& overview);

}  // namespace tridiff
