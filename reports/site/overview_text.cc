// An overview for a CI system: a summary in Markdown, and tests in JUnit XML.
#include "reports/formats/markdown.h"
#include "reports/site/overview.h"
#include "reports/summary/summary.h"
#include "support/text.h"

namespace tridiff {
namespace {

using enum TestSuite::Result;

constexpr std::size_t kMostListed = 10;
// Below the 65,536 characters that a comment on GitHub may have.
constexpr std::size_t kMostBytes = 60'000;

std::string span(std::string_view text) { return code_span(fmt::format("{:.200}", printable(text))); }

std::string blame_of(const Entry& entry) {
  return entry.finding.blame ? ", blame: " + entry.finding.blame->culprit : "";
}

// Whole blocks only, since half of one would let the text in it out.
class Document {
 public:
  void add(const std::string& block) {
    cut_ |= text_.size() + block.size() > kMostBytes;
    if (!cut_) text_ += block + "\n";
  }

  template <typename Item, typename Show>
  void add_list(const std::string& heading, const std::vector<Item>& items, const Show& show) {
    if (items.empty()) return;
    std::string block = heading + "\n\n";
    for (std::size_t i = 0; i < std::min(items.size(), kMostListed); ++i) block += "- " + show(items[i]) + "\n";
    if (items.size() > kMostListed)
      block += fmt::format("- and {} more in `index.html`\n", tallied(std::ssize(items) - std::int64_t{kMostListed}));
    add(block);
  }

  void add_section(std::string_view level, const Section& section) {
    const std::string heading = fmt::format("{} {} ({})", level, section.heading, tallied(std::ssize(section.entries)));
    if (section.result != Failed && !section.urgent) {
      add(fmt::format("{}: {}.\n", section.heading, tallied(std::ssize(section.entries))));
      return;
    }
    add_list(heading, section.entries, [&](const Entry& entry) {
      const std::string text =
          fmt::format("**{}**\\\n  {}", span(entry.finding.title), span(entry.line() + blame_of(entry)));
      return section.result == Failed && section.urgent ? text + "\\\n  " + code_span(entry.command()) : text;
    });
  }

  std::string text() const { return cut_ ? text_ + "The rest is in `index.html`.\n" : text_; }

 private:
  std::string text_;
  bool cut_ = false;
};

void add_tests(TestSuite& suite, const std::string& prefix, const std::vector<Section>& sections) {
  for (const Section& section : sections) {
    for (const Entry& entry : section.entries) {
      suite.add(prefix + section.name, fmt::format("{} on {}", entry.finding.id, entry.finding.backend), section.result,
                entry.finding.title,
                fmt::format("{}{}\n{}\n{}\npages/{}/index.html", entry.line(), blame_of(entry), entry.needs,
                            entry.command(), entry.page));
    }
  }
}

}  // namespace

std::string overview_markdown(const Overview& overview) {
  Document document;
  document.add(fmt::format("# tridiff: {}\n", overview.headline()));
  if (const std::string subtitle = overview.subtitle(); !subtitle.empty()) document.add(span(subtitle) + "\n");
  document.add_list("## Incomplete", overview.obstacles, span);
  for (const Section& section : overview.sections) document.add_section("##", section);
  for (const StoredGate& gate : overview.gates) {
    document.add(fmt::format("## {} {}\n", span(gate.name), gate.headline()));
    if (!gate.sides.empty()) document.add(span(gate.sides) + "\n");
    document.add_list("### Why", gate.obstacles, span);
    for (const Section& section : gate.sections) document.add_section("###", section);
    document.add_list("### Not tested", gate.untested, span);
  }
  document.add_list("## Not covered", overview.uncovered, span);
  return document.text();
}

std::string overview_junit(const Overview& overview) {
  TestSuite suite("report");
  add_tests(suite, "", overview.sections);
  for (const std::string& obstacle : overview.obstacles) suite.add("coverage", obstacle, Errored, obstacle);
  if (overview.obstacles.empty() && !overview.results.campaigns.empty())
    suite.add("coverage", "the run finished", Passed, overview.subtitle(),
              fmt::format("{}", fmt::join(overview.covered, "\n")));
  if (!overview.uncovered.empty()) {
    suite.add("coverage", "not covered", Skipped, overview.uncovered.front(),
              fmt::format("{}", fmt::join(overview.uncovered, "\n")));
  }
  for (const StoredGate& gate : overview.gates) {
    suite.add(gate.name, "verdict",
              gate.verdict == "pass"   ? Passed
              : gate.verdict == "fail" ? Failed
                                       : Errored,
              gate.headline(), fmt::format("{}\n{}", gate.sides, fmt::join(gate.obstacles, "\n")));
    add_tests(suite, gate.name + ".", gate.sections);
  }
  return suite.text(overview.total().seconds);
}

}  // namespace tridiff
