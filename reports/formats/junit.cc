#include "reports/formats/junit.h"

namespace tridiff {

void TestSuite::add(std::string_view group, std::string_view name, Result result, std::string_view message,
                    std::string_view text) {
  constexpr std::array<std::string_view, 4> kElements{"system-out", "failure", "error", "skipped"};
  const auto index = static_cast<std::size_t>(result);
  ++counts_.at(index);
  body_ +=
      markup("    <testcase classname=\"{}.{}\" name=\"{}\">{}</testcase>\n", name_, group, name,
             result == Result::Passed ? markup("<{0}>{1}\n{2}</{0}>", kElements.at(index), message, text)
                                      : markup("<{0} message=\"{1}\">{2}</{0}>", kElements.at(index), message, text));
}

std::string TestSuite::text(double seconds) const {
  const auto [passed, failures, errors, skipped] = counts_;
  const Markup totals = markup(R"(name="tridiff {}" tests="{}" failures="{}" errors="{}" time="{}")", name_,
                               passed + failures + errors + skipped, failures, errors, fmt::format("{:.1f}", seconds));
  return markup(
             "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites {0}>\n  <testsuite {0} skipped=\"{1}\">\n{2}  "
             "</testsuite>\n</testsuites>\n",
             totals, skipped, body_)
      .source();
}

}  // namespace tridiff
