// tridiff report
#include "harness/cli/commands.h"
#include "reports/site/site.h"
#include "reports/summary/summary.h"

namespace tridiff {

Action report_command(Arguments arguments) {
  struct Given {
    std::string dir;
    bool check = false;
    bool share_captured = false;
    bool json = false;
  };
  const auto given = std::make_shared<Given>();
  arguments.option("dir", given->dir, "A results folder, or a gate's", true);
  arguments.flag("--check", given->check,
                 "End with status 1 for findings or a failed gate, and 3 for an incomplete run");
  arguments.flag("--share-captured", given->share_captured, "Also show the captured kernels that the results hold");
  arguments.json(given->json);
  return [given] {
    const Overview overview = read_overview(given->dir, given->share_captured,
                                            given->json ? Database::Detail::Full : Database::Detail::ForSite);
    const std::filesystem::path folder = write_site(overview);
    print(given->json ? overview_json(overview) + "\n"
                      : printable(fmt::format("{}.\n{}\n", overview.headline(), overview.subtitle())));
    note(fmt::format("The report is in {}: index.html, summary.md and junit.xml.", folder.string()));
    return given->check ? overview.status : ExitStatus::Pass;
  };
}

}  // namespace tridiff
