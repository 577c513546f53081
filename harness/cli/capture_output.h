// How `capture` and `run` give what the model says about a user's kernel as JSON. Include it from .cc files.
#pragma once

#include <filesystem>

#include "harness/capture/assess.h"
#include "support/json.h"

namespace tridiff {

inline Json assessment_json(const std::filesystem::path& file, const Assessment& assessment) {
  if (!assessment.undefined.empty()) return {{"file", file.string()}, {"undefined", assessment.undefined}};
  if (!assessment.unjudged.empty()) return {{"file", file.string()}, {"unjudged", assessment.unjudged}};
  const Precision& held = assessment.precision;
  return {{"file", file.string()},
          {"written", held.written()},
          {"exact", held.exact},
          {"within_tolerance", held.close},
          {"wider", held.loose},
          {"not_held", held.open},
          {"median_width", held.median_width},
          {"largest_width", held.largest_width}};
}

}  // namespace tridiff
