// An overview as tests in JUnit XML, for a CI system.
#include "reports/site/site.h"
#include "support/text.h"

namespace tridiff {
namespace {

using enum TestSuite::Result;

void add_tests(TestSuite& suite, const std::string& prefix, const std::vector<Section>& sections) {
  for (const Section& section : sections) {
    for (const Entry& entry : section.entries) {
      const Finding& finding = entry.finding;
      suite.add(prefix + section.name, fmt::format("{} on {}", finding.id, finding.backend), section.result,
                finding.title,
                fmt::format("{}{}\n{}\n{}\npages/{}/index.html", entry.line(),
                            finding.blame ? ", blame: " + finding.blame->culprit : "", entry.needs, entry.command(),
                            entry.page));
    }
  }
}

}  // namespace

TestSuite::Result result_of(const StoredGate& gate) {
  return gate.verdict == "pass" ? Passed : (gate.verdict == "fail" ? Failed : Errored);
}

std::string junit_text(const Overview& overview) {
  const auto lines = [](const auto& sentences) { return fmt::format("{}", fmt::join(sentences, "\n")); };
  TestSuite suite("report");
  add_tests(suite, "", overview.sections);
  for (const std::string& obstacle : overview.obstacles) suite.add("coverage", obstacle, Errored, obstacle);
  if (overview.obstacles.empty() && !overview.results.campaigns.empty())
    suite.add("coverage", "the run finished", Passed, overview.subtitle(), lines(overview.covered));
  if (!overview.uncovered.empty())
    suite.add("coverage", "not covered", Skipped, "The latest run left these out:", lines(overview.uncovered));
  for (const StoredGate& gate : overview.gates) {
    suite.add(gate.name, "verdict", result_of(gate), gate.headline(), gate.sides + "\n" + lines(gate.obstacles));
    add_tests(suite, gate.name + ".", gate.sections);
  }
  return suite.text(overview.total().seconds);
}

}  // namespace tridiff
