// Any text is refused as bad input, or is a known issue that can be saved and read again.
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
    issue = KnownIssue::load(kFolder.path());
  } catch (const BadInput&) {
    return 0;
  }
  issue.save(kFolder.path());
  const KnownIssue again = KnownIssue::load(kFolder.path());
  require(again.cause.title == issue.cause.title && again.cause.signature == issue.cause.signature &&
              again.cause.patterns == issue.cause.patterns && again.avoid == issue.avoid && again.sides == issue.sides,
          "saving changes the issue");
  return 0;
}
