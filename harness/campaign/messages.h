// What a campaign and the workers of a cluster say to each other.
#pragma once

#include <string>
#include <string_view>

#include "harness/triage/executor.h"

namespace tridiff {

// A step of an Executor, for another machine.
struct Request {
  enum class Step : std::uint8_t { Describe, Probe, Test, Triage, Replay };

  Step step = Step::Describe;
  std::vector<KnownIssue> issues = {};
  std::uint64_t index = 0;
  std::optional<Case> c = {};
  std::optional<TriageRequest> triage = {};
  std::optional<Finding> finding = {};
  CampaignConfig config = {};
  // What the other machine must test with.
  std::string toolchain = {};
  std::vector<std::string> backends = {};
  std::string arch = {};
  std::optional<Platform> platform = {};
};

// It has an error, or else the one member that the step calls for.
struct Response {
  std::string error = {};
  bool is_bad_input = false;
  Platform platform = {};
  ActiveIssues issues = {};
  CaseResult result = {};
  TriageResult triaged = {};
  ReplayResult replayed = {};
};

// As MessagePack, which keeps any bytes. A request from another build of tridiff is refused, since that may have
// another model. The readers throw CannotTest.
std::string pack_request(const Request& request);
Request unpack_request(std::string_view bytes);
std::string pack_response(const Response& response);
Response unpack_response(std::string_view bytes);

}  // namespace tridiff
