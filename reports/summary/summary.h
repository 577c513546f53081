// A summary for a terminal, and for a program.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <utility>
#include <vector>

#include "reports/formats/printable.h"
#include "reports/store/conclusion.h"

namespace tridiff {

// What ran, what was left out, and the findings.
std::string summary_text(const Summary& summary, const Conclusion& conclusion);
// The sentences of that text on the device, and on the cases that were skipped or lost.
std::string caveats_text(const Summary& summary);
// The sentence of that text on how many kernels had their axis facts checked.
std::string facts_checked_text(const Summary& summary);
// Its last line.
std::string closing_text(const Summary& summary, const Conclusion& conclusion);

nlohmann::ordered_json summary_json(const Summary& summary);
// With the keys "verdict" and "obstacles".
nlohmann::ordered_json summary_json(const Summary& summary, const Conclusion& conclusion);

// The text or the JSON, as a command prints it.
std::string summary_output(const Summary& summary, const Conclusion& conclusion, bool as_json);

// "wrong-result on cuda, 3 cases, ...".
std::string facts_of(const Finding& finding);
std::string finding_text(const Finding& finding);
std::string progress_line(const Summary& summary);

// A path of the compiler, such as "async copies", and how many kernels reached it.
struct PathCount {
  std::string_view key;
  std::string_view name;
  std::int64_t kernels;
};
std::vector<PathCount> paths_of(const Summary& summary);

// Sentences on the parts of Triton that its backends leave out.
std::vector<std::string> untested_parts(const Summary& summary);

// Where compiled kernels ran: "The code for sm_90 was simulated. Nothing ran on a device."
std::string execution_text(const Summary& summary);

// Sentences on the cases that were skipped, that were invalid, or whose failures were not confirmed or not kept.
std::vector<std::string> losses_of(const Summary& summary);

}  // namespace tridiff
