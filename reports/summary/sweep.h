// The result of a sweep: a table of operation by backend.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include "oracles/diagnosis.h"
#include "reports/store/conclusion.h"

namespace tridiff {

// In a results folder, the latest sweep's sweep_json(). `run` would take a name that ends in .json for a case.
inline constexpr std::string_view kSweepTable = "sweep.table";
inline constexpr std::string_view kSweepKind = "tridiff-sweep";
inline constexpr int kSweepFormat = 1;

struct SweepCell {
  enum class Status : std::uint8_t {
    Right,
    Compiled,  // and the backend runs nothing
    Wrong,
    Crash,  // or any other failure than a wrong value
    Unsupported,
    Skipped,
  };

  Status status = Status::Right;
  std::string reason = {};  // for a crash, a skip and what is unsupported
  std::vector<ErrorGroup> errors = {};
  std::int64_t inputs = 0;  // among which the errors were counted
  // The elements a thread at which it is wrong, if it is right at others.
  std::vector<std::size_t> only_at = {};
  std::int64_t wrong_blocks = 0;        // in an exhaustive row
  std::vector<std::string> known = {};  // the issues that account for all of it
  std::string finding = {};             // the id of the finding that it is counted under
  std::filesystem::path dir = {};       // and its folder

  bool failed() const { return status == Status::Wrong || status == Status::Crash; }
};

struct SweepRow {
  Operation operation;
  bool exhaustive = false;
  std::int64_t inputs = 0;
  std::vector<SweepCell> cells = {};  // by backend

  std::string name() const { return operation.name() + (exhaustive ? ", exhaustive" : ""); }
};

struct SweepTable {
  std::vector<SweepRow> rows;
  double exhaustive_seconds = 0;
};

// For a cell that failed: "cast fp8e5 to bf16: NaN, saturation".
std::string cell_title(const SweepRow& row, const SweepCell& cell);

// Rows that fail nowhere are folded, by op and outcome.
std::string sweep_text(const SweepTable& table, const StoredCampaign& sweep);
// The keys of summary_json(), and every cell under "rows".
std::string sweep_json(const SweepTable& table, const StoredCampaign& sweep);

}  // namespace tridiff
