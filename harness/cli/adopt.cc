// tridiff adopt
#include "harness/cli/commands.h"
#include "harness/triage/known.h"
#include "reports/summary/summary.h"

namespace tridiff {

Action adopt_command(Arguments arguments) {
  struct Given {
    std::string finding;
    std::string into;
    std::string name;
    std::string upstream;
  };
  const auto given = std::make_shared<Given>();
  arguments.option("finding", given->finding, "The folder of a triaged finding", true);
  arguments.option("--into", given->into, "Your folder of known issues, for --known", true);
  arguments.option("--name", given->name, "What to call it (default: the finding's folder)");
  arguments.option("--upstream", given->upstream, "The link to its report");
  return [given] {
    namespace fs = std::filesystem;
    if (!fs::exists(fs::path(given->finding) / kKnownIssueFile)) {
      throw BadInput("{} is not the folder of a triaged finding; 'tridiff reduce' makes one from a case",
                     given->finding);
    }
    KnownIssue issue = KnownIssue::load(fs::canonical(given->finding));
    if (!given->upstream.empty()) issue.upstream = given->upstream;
    const std::string name = given->name.empty() ? issue.cause.id : given->name;
    if (name.starts_with('.') || name.find('/') != std::string::npos)
      throw BadInput("--name must be a plain folder name, not '{}'", name);
    const fs::path folder = fs::path(given->into) / name;
    std::error_code error;
    if (!fs::create_directories(folder, error)) {
      if (error) throw CannotTest("cannot make the folder {}: {}", folder.string(), error.message());
      throw BadInput("{} exists already; choose another --name", folder.string());
    }
    issue.save(folder);
    print(printable(fmt::format("Wrote {}. Use it with --known {}, and add --known shipped to keep tridiff's own.\n",
                                folder.string(), given->into)));
    return ExitStatus::Pass;
  };
}

}  // namespace tridiff
