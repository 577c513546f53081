#include "harness/check/report.h"

#include <algorithm>

#include "reports/summary/summary.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Kind = LaunchVerdict::Kind;
using Launches = std::vector<const LaunchRecord*>;

constexpr std::size_t kMostShown = 3;  // of a kernel's launches with one verdict

std::string launches_text(std::int64_t count) { return fmt::format("{} launch{}", count, count == 1 ? "" : "es"); }

// In the order of their first launches.
std::vector<Launches> by_kernel(const std::vector<LaunchRecord>& launches) {
  std::vector<Launches> kernels;
  std::map<std::string_view, std::size_t> numbers;
  for (const LaunchRecord& launch : launches) {
    const auto [number, is_new] = numbers.try_emplace(launch.kernel, kernels.size());
    if (is_new) kernels.emplace_back();
    kernels[number->second].push_back(&launch);
  }
  return kernels;
}

std::string line_of(const Launches& launches, std::size_t name_width) {
  std::map<Kind, std::int64_t, std::greater<>> counts;
  std::int64_t all = 0;
  std::int64_t judged = 0;
  double least_share = 1;
  Precision precision;
  for (const LaunchRecord* launch : launches) {
    counts[launch->verdict.kind] += launch->count;
    all += launch->count;
    judged += launch->judged;
    least_share = std::min(least_share, launch->verdict.judged_share);
    precision.exact += launch->verdict.precision.exact;
    precision.close += launch->verdict.precision.close;
    precision.loose += launch->verdict.precision.loose;
    precision.estimated += launch->verdict.precision.estimated;
  }
  const auto [worst, count] = *counts.begin();
  std::string facts = count == all ? launches_text(all) : fmt::format("{} of {}", count, launches_text(all));
  if (worst == Kind::Right) {
    if (judged < all) facts += fmt::format(", of which {} repeats were not judged again", all - judged);
    if (least_share < 1)
      facts += fmt::format("; {}{:.3g}% judged", launches.size() > 1 ? "at least " : "", 100 * least_share);
    const double loose = 100.0 * static_cast<double>(precision.loose) /
                         static_cast<double>(std::max<std::int64_t>(precision.written(), 1));
    facts += precision.loose != 0   ? fmt::format("; {:.3g}% of the output held only loosely", loose)
             : precision.close != 0 ? "; held within the usual tolerance"
                                    : "; held exactly";
    if (precision.estimated != 0) facts += ", partly by an estimate";
  }
  return fmt::format("{:{}}  {:11} {}\n", launches[0]->kernel, name_width, LaunchVerdict{worst}.name(), facts);
}

std::string details_of(const Launches& launches) {
  std::string text;
  std::map<Kind, std::size_t> counts;
  std::set<std::string_view> said;
  for (const LaunchRecord* launch : launches) {
    const LaunchVerdict& verdict = launch->verdict;
    for (const std::string& note : verdict.notes) {
      if (said.size() < kMostShown && said.insert(note).second)
        text += fmt::format("\nA note on {}: {}\n", launch->kernel, note);
    }
    if (verdict.kind == Kind::Right || !said.insert(verdict.reason).second || ++counts[verdict.kind] > kMostShown)
      continue;
    constexpr std::array<std::string_view, 5> kHeadings{"", "was not judged", "is wrong in the interpreter",
                                                        "is at fault", "meets a fault of the compiler"};
    text += fmt::format("\n{}{}{}, {}:\n{}\n", launch->kernel,
                        launch->caller.empty() ? "" : ", launched at " + launch->caller,
                        launch->test.empty() ? "" : " in " + launch->test,
                        kHeadings.at(static_cast<std::size_t>(verdict.kind)), indent(verdict.reason, "  "));
  }
  for (const auto& [kind, count] : counts) {
    if (count > kMostShown)
      text += fmt::format("\n--json has {} more such reasons for {}.\n", count - kMostShown, launches[0]->kernel);
  }
  return text;
}

}  // namespace

std::string check_text(const CheckResults& results) {
  const std::vector<Launches> kernels = by_kernel(results.launches);
  std::size_t width = 0;
  for (const Launches& launches : kernels) width = std::max(width, launches[0]->kernel.size());
  std::string text = "\n";
  for (const Launches& launches : kernels) text += line_of(launches, std::min<std::size_t>(width, 48));
  for (const Launches& launches : kernels) text += details_of(launches);
  if (!results.findings.empty())
    text += fmt::format("\nTriton's faults, reduced to cases that {} your code or data:\n",
                        results.are_anonymous ? "hold none of" : "may hold");
  for (const Finding& finding : results.findings) text += finding_text(finding);
  text += "\n";
  if (!results.simulated_arch.empty())
    text +=
        fmt::format("The code for {} was simulated. Only a GPU shows the faults of ptxas.\n", results.simulated_arch);
  const Conclusion conclusion = results.conclusion();
  for (const std::string& obstacle : conclusion.obstacles) text += obstacle + "\n";
  const auto fails = [](const Launches& launches) {
    return std::ranges::any_of(launches, [](const auto* each) { return each->verdict.fails(); });
  };
  if (conclusion.has_failure) {
    text += fmt::format("Failed: {} of {}.\n", std::ranges::count_if(kernels, fails),
                        counted(std::ssize(kernels), "kernel"));
  } else if (conclusion.obstacles.empty()) {
    text += "All that was judged is right.\n";
  }
  return printable(text);
}

std::string check_json(const CheckResults& results) {
  Json launches = Json::array();
  for (const auto& [kernel, caller, test, verdict, count, judged, key] : results.launches) {
    const Precision& held = verdict.precision;
    launches.push_back(
        {{"kernel", kernel},
         {"verdict", verdict.name()},
         {"reason", verdict.reason},
         {"judged_share", verdict.judged_share},
         {"count", count},
         {"judged", judged},
         {"caller", caller},
         {"test", test.empty() ? Json() : Json(test)},
         {"notes", verdict.notes},
         {"elements",
          {{"exact", held.exact}, {"within_tolerance", held.close}, {"wider", held.loose}, {"not_held", held.open}}},
         {"estimated", held.estimated}});
  }
  const Conclusion conclusion = results.conclusion();
  Summary reduced;
  reduced.findings = results.findings;
  return json_text({{"verdict", name_of(conclusion.status())},
                    {"obstacles", conclusion.obstacles},
                    {"script", results.ending},
                    {"simulated", results.simulated_arch.empty() ? Json() : Json(results.simulated_arch)},
                    {"launches", launches},
                    {"findings", summary_json(reduced)["findings"]}}) +
         "\n";
}

}  // namespace tridiff
