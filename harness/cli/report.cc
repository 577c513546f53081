// tridiff report
#include "harness/cli/commands.h"
#include "reports/site/site.h"
#include "reports/summary/summary.h"

namespace tridiff {

Action report_command(Arguments arguments) {
  struct Given {
    std::string dir;
    bool check = false;
    bool json = false;
  };
  const auto given = std::make_shared<Given>();
  arguments.option("dir", given->dir, "A results folder, or a gate's", true);
  arguments.flag("--check", given->check,
                 "End with status 1 for findings or a failed gate, and 3 for an incomplete run");
  arguments.json(given->json);
  return [given] {
    const Overview overview = read_overview(given->dir);
    const std::filesystem::path folder = write_site(overview);
    print(given->json ? overview_json(overview) + "\n"
                      : printable(fmt::format("{}.\n{}\n", overview.headline(), overview.subtitle())));
    note(fmt::format("The report is in {}: index.html, summary.md and junit.xml.", folder.string()));
    if (!given->check || overview.verdict() == TestSuite::Result::Passed) return kNothingNew;
    return overview.verdict() == TestSuite::Result::Failed ? kNewFindings : kCannotTest;
  };
}

}  // namespace tridiff
