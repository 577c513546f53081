// A recording: what a device did with each input set of a case. It lies beside the case's file.
#pragma once

#include <filesystem>
#include <set>
#include <string>
#include <vector>

#include "backends/core/backend.h"
#include "backends/core/image.h"
#include "kernel/case_file/case_file.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {

// Not .json, which `tridiff run` would take for a case.
inline constexpr std::string_view kRecordingExtension = ".recording";

// The distinct failed assertions of a trap's log, without the paths and threads before them.
inline std::set<std::string> assertions_in(std::string_view log) {
  std::set<std::string> assertions;
  for (const std::string_view line : split(log, "\n")) {
    if (const std::size_t at = line.find(kAssertionStart); at != std::string_view::npos) {
      assertions.emplace(line.substr(at));
    }
  }
  return assertions;
}

// `outcomes` are by input set; only those that ran or trapped have a recording. A buffer that the
// launch left as it was is null. Guard bands are left out.
inline std::string recording_text(const Case& c, const std::vector<Outcome>& outcomes) {
  const ImageLayout layout(c);
  Json launches = Json::array();
  for (std::size_t set = 0; set < outcomes.size(); ++set) {
    const Outcome& outcome = outcomes[set];
    if (outcome.status == Outcome::Status::Trapped) {
      launches.push_back({{"status", "trapped"}, {"messages", assertions_in(outcome.log)}});
      continue;
    }
    if (outcome.status != Outcome::Status::Ran) break;
    const auto contents = [&](const std::string& image, std::size_t buffer) {
      std::vector<Bits> words(static_cast<std::size_t>(c.buffers[buffer].size));
      for (std::size_t i = 0; i < words.size(); ++i) words[i] = layout.read(image, buffer, i);
      return words;
    };
    const std::string before = layout.image(set);
    Json buffers = Json::array();
    for (std::size_t b = 0; b < c.buffers.size(); ++b) {
      const std::vector<Bits> words = contents(outcome.image, b);
      buffers.push_back(words == contents(before, b) ? Json() : Json(words_text(c.buffers[b].dtype, words)));
    }
    launches.push_back({{"status", "ran"}, {"buffers", buffers}});
  }
  return json_text({{"format", "tridiff-recording"}, {"version", 1}, {"launches", launches}}, 1) + "\n";
}

// An outcome for each input set. Throws BadInput if the recording does not fit the case.
inline std::vector<Outcome> parse_recording(const Case& c, std::string_view text) {
  const Json json = parse_versioned(text, "tridiff-recording", 1);
  const Json& launches = list_member(json, "launches");
  if (launches.size() != c.inputs.size()) throw BadInput("the recording does not have one launch for each input set");
  const ImageLayout layout(c);
  std::vector<Outcome> outcomes;
  for (const Json& launch : launches) {
    if (as_text(member(launch, "status"), "status") == "trapped") {
      Outcome& outcome = outcomes.emplace_back(Outcome{Outcome::Status::Trapped});
      for (const Json& message : list_member(launch, "messages")) outcome.log += as_text(message, "a message") + "\n";
      continue;
    }
    std::string image = layout.image(outcomes.size());
    const Json& buffers = list_member(launch, "buffers");
    if (buffers.size() != c.buffers.size()) throw BadInput("the recording and its case differ in their buffers");
    for (std::size_t b = 0; b < buffers.size(); ++b) {
      if (buffers[b].is_null()) continue;
      const std::vector<Bits> words = parse_words(as_text(buffers[b], "a buffer"));
      if (std::ssize(words) != c.buffers[b].size) throw BadInput("recorded buffer {} has the wrong size", b);
      layout.write(image, b, words);
    }
    outcomes.push_back({Outcome::Status::Ran, {}, std::move(image)});
  }
  return outcomes;
}

}  // namespace tridiff
