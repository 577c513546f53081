// Any text is refused as bad input, or is a known issue that can be saved and read again.
#include "harness/triage/cause_json.h"
#include "harness/triage/known.h"
#include "kernel/fuzzing.h"
#include "support/files.h"
#include "support/text.h"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace tridiff;
  static const ScratchDir kFolder;
  static const bool kHasCase = std::filesystem::copy_file(TRIDIFF_SOURCE_DIR "/corpus/known/negate-zero/case.json",
                                                          kFolder.path() / "case.json");
  require(kHasCase, "there is no case beside the issue");
  write_file(kFolder.path() / kKnownIssueFile, std::string(data, data + size));
  KnownIssue issue;
  try {
    if (const Json json = Json::parse(data, data + size, nullptr, false); json.is_object()) parse_cause(json);
  } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): it may still be a known issue
  }
  try {
    issue = KnownIssue::load(kFolder.path());
  } catch (const BadInput&) {
    return 0;
  }
  issue.save(kFolder.path());
  const KnownIssue again = KnownIssue::load(kFolder.path());
  require(
      cause_json(again.cause) == cause_json(issue.cause) && again.avoid == issue.avoid && again.sides == issue.sides,
      "saving changes the issue");
  Cause stored = issue.cause;
  stored.id = "an-id";
  require(cause_json(parse_cause(cause_json(stored))) == cause_json(stored), "storing changes the cause");
  return 0;
}
