// A failure's evidence as its folder keeps it, so that a report can show it without a toolchain.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "reports/finding/failing_case.h"
#include "reports/finding/tile_map.h"

namespace tridiff {

inline constexpr int kEvidenceFormat = 2;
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

// The evidence.json that goes beside the case.json of `failing.c`.
std::string evidence_json(const FailingCase& failing);

// Reads any version of evidence.json, given the text of the case.json beside it. Throws BadInput.
StoredEvidence parse_evidence(std::string_view text, std::string_view case_json);

// The same for a folder, through no link. Nothing if it has no evidence.json.
std::optional<StoredEvidence> load_evidence(const std::filesystem::path& folder);

// Only for files of version 1, which kept nothing but the text of explain(). Throws BadInput.
StoredEvidence parse_explanation(std::string_view text);

}  // namespace tridiff
