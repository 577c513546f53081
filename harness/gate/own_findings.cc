#include "harness/gate/own_findings.h"

#include <algorithm>

#include "harness/check/faults.h"
#include "harness/gate/notices.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Pairs = std::vector<const LaunchPair*>;
using Speed = Timing::Speed;

constexpr std::size_t kMostNamed = 10;  // of a finding's launches

std::string label_of(const OwnLaunch& row) {
  return fmt::format("{}{}{} in {}", row.kernel, row.shapes.empty() ? "" : " on ", row.shapes,
                     row.test.empty() ? row.script : row.test);
}

// They quote the user's source and data.
std::string reasons_of(const Pairs& pairs) {
  std::string text;
  for (const LaunchPair* pair : pairs) {
    text += label_of(pair->row) + "\n";
    for (const std::size_t side : {kBaseline, kCandidate}) {
      if (const RecordedLaunch* const launch = pair->sides.at(side))
        text += fmt::format("  The {}: {}\n{}\n", kSideNames.at(side), launch->verdict.name(),
                            indent(launch->verdict.reason, "    "));
    }
  }
  return text;
}

std::string_view state_of(const RecordedLaunch* launch) {
  if (launch == nullptr) return "is no longer launched";
  const LaunchVerdict& verdict = launch->verdict;
  if (!verdict.fails()) return verdict.has_raised ? "raises an exception" : "cannot be judged";
  if (verdict.kind == LaunchVerdict::Kind::Kernel) return "has a fault of its own";
  return verdict.kind == LaunchVerdict::Kind::Compiler ? "meets a fault of the compiler" : "fails";
}

class OwnFindings {
 public:
  OwnFindings(BySide<const Testbed*> testbeds, const GateSettings& settings, ScriptResults& results)
      : testbeds_(testbeds), candidate_(*testbeds[kCandidate]), settings_(settings), results_(results) {}

  void add(std::span<const LaunchPair> pairs) {
    std::map<std::string, Pairs> kernels;
    std::vector<const LaunchVerdict*> faults;
    for (const LaunchPair& pair : pairs) {
      kernels[pair.row.kernel].push_back(&pair);
      if (pair.row.change == Change::Regression && pair.sides[kCandidate]->verdict.can_be_reduced())
        faults.push_back(&pair.sides[kCandidate]->verdict);
      std::ranges::move(notices_for(pair.row, label_of(pair.row)), std::back_inserter(results_.notices));
    }
    const ScratchDir folder;
    reduce(faults, folder.path());
    for (const auto& [kernel, own] : kernels) {
      for (const Change change : {Change::Regression, Change::Undecided, Change::Fixed, Change::Both})
        add_change(change, those(own, [&](const OwnLaunch& row) { return row.change == change; }));
      add_slowdown(those(own, [](const OwnLaunch& row) { return row.timing.speed == Speed::Slower; }));
      add_slowdown(those(own, [](const OwnLaunch& row) {
        return row.timing.speed == Speed::CouldNotTell && row.change != Change::Regression &&
               row.change != Change::Fixed;
      }));
      add_unpaired(own);
    }
    add_rows(pairs);
  }

 private:
  double slower_by() const { return static_cast<double>(settings_.record.slower_by); }

  static Pairs those(Pairs pairs, const std::function<bool(const OwnLaunch&)>& is_wanted) {
    std::erase_if(pairs, [&](const LaunchPair* each) { return !is_wanted(each->row); });
    return pairs;
  }

  void reduce(std::span<const LaunchVerdict* const> faults, const std::filesystem::path& folder) try {
    if (faults.empty() || settings_.console.interrupted()) return;
    settings_.console.say("Reducing and blaming the candidate's faults in your kernels.");
    reduced_ = reduce_faults(candidate_, faults, folder,
                             {.known = settings_.known,
                              .triage_seconds = settings_.reduce_seconds,
                              .share_captured = settings_.share_captured,
                              .console = {.interrupted = settings_.console.interrupted}});
  } catch (const Error& error) {
    settings_.console.say(fmt::format("They could not be reduced: {}", error.what()));
  }

  void store(Finding finding, const Pairs& pairs, Difference difference, Files files) {
    finding.backend = candidate_.device() ? "cuda" : "cuda-sim";
    finding.count = std::ssize(pairs);
    finding.cases.clear();
    for (const LaunchPair* pair : std::span(pairs).first(std::min(pairs.size(), kMostNamed)))
      finding.cases.push_back(label_of(pair->row));
    finding.dir.clear();
    finding.difference = std::move(difference);
    finding.difference->kernel = pairs.front()->row.kernel;
    files["launches.txt"] = reasons_of(pairs);
    results_.folders[finding.key()] = std::move(files);
    results_.findings.push_back(std::move(finding));
  }

  void add_change(Change change, const Pairs& pairs) {
    if (pairs.empty()) return;
    const std::string& kernel = pairs.front()->row.kernel;
    const RecordedLaunch* const launch = pairs.front()->sides.at(change == Change::Fixed ? kBaseline : kCandidate);
    const std::string_view state = state_of(launch);
    // With the fingerprint in its id, a waiver does not outlast this candidate.
    Finding finding{.id = fmt::format("launch-{:.8}", stable_hash(fmt::format("{} {} {}", kernel, state,
                                                                              candidate_.toolchain().fingerprint))),
                    .title = fmt::format("your kernel {} {}", kernel, state),
                    .backend = {}};
    Files files;
    const auto is_reduced = [&](const LaunchPair* each) {
      return change == Change::Regression && reduced_.numbers.contains(&each->sides[kCandidate]->verdict);
    };
    if (const auto pair = std::ranges::find_if(pairs, is_reduced); pair != pairs.end()) {
      const std::string title = finding.title;
      finding = reduced_.findings[reduced_.numbers.at(&(*pair)->sides[kCandidate]->verdict)];
      finding.title = finding.withheld ? title : fmt::format("{}: {}", title, finding.title);
      files = read_files(finding.dir);
    }
    const std::string_view doubt = launch == nullptr ? "the script may have hidden an error or skipped a test"
                                   : pairs.front()->sides[kBaseline] == nullptr
                                       ? "the baseline has no launch to compare that with"
                                       : "the sides were not shown to give the same bits";
    store(std::move(finding), pairs,
          {.change = change,
           .remark = change == Change::Undecided ? fmt::format("{} {}, and {}", kernel, state, doubt) : "",
           .detail = settings_.share_captured ? reasons_of({pairs.front()})
                                              : "launches.txt in its folder has the line and the values.\n"},
          std::move(files));
  }

  void add_slowdown(const Pairs& pairs) {
    if (pairs.empty()) return;
    const OwnLaunch& worst =
        (*std::ranges::max_element(pairs, {}, [](const LaunchPair* each) { return each->row.timing.ratio; }))->row;
    const Timing& timing = worst.timing;
    const bool is_slower = timing.speed == Speed::Slower;
    Difference difference{.change = is_slower ? Change::Regression : Change::Undecided,
                          .slower_by = std::max(100 * (timing.ratio - 1), slower_by())};
    difference.remark = timing.why_not;
    if (timing.is_measured()) {
      difference.detail = fmt::format(
          "{} took {:.1f} us, and takes {:.1f} us. With {:g}% confidence, the change lies "
          "between {:+.1f}% and {:+.1f}%.\n",
          label_of(worst), 1e6 * timing.seconds[kBaseline], 1e6 * timing.seconds[kCandidate], 100 * kTimingConfidence,
          100 * (timing.low - 1), 100 * (timing.high - 1));
    }
    const std::string title = is_slower ? fmt::format("your kernel {} is {}{:.0f}% slower", worst.kernel,
                                                      pairs.size() > 1 ? "up to " : "", 100 * (timing.ratio - 1))
                                        : fmt::format("your kernel {} may be slower", worst.kernel);
    store({.id = fmt::format("{}-{}", is_slower ? "slower" : "untimed", slug(worst.kernel)),
           .title = title,
           .backend = {}},
          pairs, std::move(difference), {});
  }

  void add_unpaired(const Pairs& pairs) {
    const auto made_by = [&](std::size_t side) {
      return std::ranges::count_if(pairs, [&](const LaunchPair* each) {
        return each->sides.at(side) != nullptr && each->sides.at(1 - side) == nullptr && !each->row.change;
      });
    };
    const BySide<std::int64_t> alone{made_by(kBaseline), made_by(kCandidate)};
    if (alone[kBaseline] + alone[kCandidate] == 0) return;
    const std::string& kernel = pairs.front()->row.kernel;
    results_.untested.push_back(
        fmt::format("Launches of {} that only one side made: {} on the baseline, and {} on the candidate.", kernel,
                    alone[kBaseline], alone[kCandidate]));
    if (!candidate_.device() || alone[kBaseline] + alone[kCandidate] != std::ssize(pairs) ||
        std::ranges::min(alone) == 0)
      return;
    store(
        {.id = "untimed-" + slug(kernel), .title = fmt::format("your kernel {} may be slower", kernel), .backend = {}},
        pairs,
        {.change = Change::Undecided,
         .remark = "the sides never launched it with the same shapes and integers",
         .slower_by = slower_by()},
        {});
  }

  // Only the issues that some kernel matches are probed.
  void add_rows(std::span<const LaunchPair> pairs) {
    const auto matches = [](const LaunchPair& pair, const std::string& id) {
      const RecordedLaunch* const launch = pair.sides[kCandidate];
      return launch != nullptr && launch->code && contains(launch->code->issues, id);
    };
    std::vector<KnownIssue> issues;
    for (const KnownIssue& issue : settings_.known) {
      if (std::ranges::none_of(pairs, [&](const LaunchPair& pair) { return matches(pair, issue.cause.id); })) continue;
      issues.emplace_back(issue).sides = {"cuda"};
    }
    for (const std::size_t side : {kCandidate, kBaseline}) {
      if (issues.empty() || settings_.console.interrupted()) break;
      const ActiveIssues active = probe_known_issues(*testbeds_.at(side), issues);
      const auto is_active = [&](const std::string& id) { return active.finding("cuda", id).has_value(); };
      if (side == kBaseline) {
        for (Exposure& exposure : results_.exposures) exposure.is_in_baseline = is_active(exposure.id);
        break;
      }
      std::erase_if(issues, [&](const KnownIssue& issue) { return !is_active(issue.cause.id); });
      for (const KnownIssue& issue : issues) results_.exposures.push_back({issue.cause.id, issue.cause.title});
    }
    if (settings_.console.interrupted()) results_.exposures.clear();  // the probes are not complete
    for (const LaunchPair& pair : pairs) {
      OwnLaunch& row = results_.launches.emplace_back(pair.row);
      for (const Exposure& exposure : results_.exposures) {
        if (matches(pair, exposure.id)) row.exposed_to.push_back(exposure.id);
      }
    }
  }

  BySide<const Testbed*> testbeds_;
  const Testbed& candidate_;
  const GateSettings& settings_;
  ScriptResults& results_;
  ReducedFaults reduced_;
};

}  // namespace

void add_own_kernels(std::span<const LaunchPair> pairs, BySide<const Testbed*> testbeds, const GateSettings& settings,
                     ScriptResults& results) {
  OwnFindings(testbeds, settings, results).add(pairs);
}

}  // namespace tridiff
