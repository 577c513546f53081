// A failure's evidence as its folder keeps it, so that a report can show it without a toolchain.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "reports/finding/failing_case.h"
#include "reports/finding/tile_map.h"

namespace tridiff {

inline constexpr int kEvidenceFormat = 1;
inline constexpr std::string_view kEvidenceFile = "evidence.json";

// The first wrong element.
struct WrongElement {
  struct Result {
    std::string backend;
    Bits bits = 0;
    bool wrong = false;
  };

  std::string place;  // "Element 65 of the buffer of out0 (int8), ..."
  DType dtype = DType::I32;
  std::string allowed;  // in words
  Bits nearest = 0;     // of the allowed patterns, the one to compare with
  std::vector<Result> results = {};
};

struct StoredEvidence {
  std::string rule;  // that was broken; for a crash, followed by its messages
  std::optional<WrongElement> element = {};
  std::optional<TileMap> map = {};
  // The folder's case has been replaced by a smaller one since.
  bool outdated = false;
};

// For the evidence.json beside the case.json of `evidence.c`.
std::string evidence_json(const FailingCase& evidence);

// From evidence.json, or else from the explanation that issue.md or limitation.txt quotes. Nothing if
// the folder has none of them. Throws BadInput.
std::optional<StoredEvidence> load_evidence(const std::filesystem::path& folder);

// From the text that explain() gives, which has no map.
StoredEvidence parse_explanation(std::string_view text);

}  // namespace tridiff
