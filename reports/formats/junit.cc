#include "reports/formats/junit.h"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "reports/formats/printable.h"
#include "reports/formats/template.h"
#include "support/json.h"

namespace tridiff {

void TestSuite::add(std::string_view group, std::string_view name, Result result, std::string_view message,
                    std::string_view text) {
  tests_.push_back({std::string(group), printable(name), result, std::string(message), std::string(text)});
}

std::string TestSuite::text(double seconds) const {
  constexpr std::array<std::string_view, 4> kElements{"system-out", "failure", "error", "skipped"};
  Values values{{"suite", name_}, {"count", tests_.size()}, {"time", fmt::format("{:.1f}", seconds)}, {"tests", {}}};
  for (std::size_t i = 0; i < kElements.size(); ++i)
    values[kElements.at(i)] = std::ranges::count(tests_, static_cast<Result>(i), &Test::result);
  std::set<std::string> names;
  for (const Test& test : tests_) {
    std::string name = test.name;
    for (int n = 2; !names.insert(name).second; ++n) name = fmt::format("{} ({})", test.name, n);
    values["tests"].push_back({{"group", test.group},
                               {"name", name},
                               {"element", kElements.at(static_cast<std::size_t>(test.result))},
                               {"passed", test.result == Result::Passed},
                               {"message", test.message},
                               {"text", test.text}});
  }
  return render("junit.xml", values);
}

}  // namespace tridiff
