#include "harness/gate/pack.h"

#include <algorithm>

#include "backends/simulator/cuda_sim.h"
#include "harness/triage/match.h"
#include "harness/triage/probe.h"
#include "kernel/program/verify.h"
#include "oracles/judge.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

// With the first two, enough for a gate's unanimous rounds.
constexpr int kMoreAttempts = 4;

Compiler& compiler_of(const Testbed& testbed) { return dynamic_cast<Compiler&>(*testbed.backends().front()); }

Status status_of(const BundledKernel& kernel) { return kernel.attempts.front().outcome.status; }

bool is_right_in_simulator(const Case& c, const std::vector<Expectation>& expected, const Compilation& compiled) {
  std::vector<Outcome> outcomes = simulate({c, c.all_sets()}, compiled);
  for (std::size_t set = 0; set < outcomes.size(); ++set) {
    // Where PTX leaves it a choice, a device may take the one that shows a bug.
    const bool is_open = outcomes[set].status == Status::Ran && !outcomes[set].simulation->is_determined;
    if (is_open || outcomes[set].status == Status::Skipped ||
        judge_on("cuda-sim", c, set, expected[set], outcomes[set]))
      return false;
  }
  return true;
}

// Whether the cause may make a kernel fail whose PTX is right.
bool may_follow_ptx(const Cause& cause) {
  using enum Blame::Stage;
  const Blame::Stage stage = cause.evidence.stage;
  return cause.kind != FailureKind::Race && (stage == Ptxas || stage == Launcher || stage == Unknown);
}

// Compiles each variant that it is asked for once, and says that all pass.
class Recorder final : public Backend {
 public:
  Recorder(const std::vector<const Testbed*>& testbeds, std::vector<BundledKernel>& kernels)
      : testbeds_(testbeds), kernels_(kernels) {}

  std::string_view name() const override { return "cuda"; }

  std::vector<Outcome> run(const Job& job) override {
    const std::string key = compile_key(job);
    if (std::ranges::count(kernels_, key, &BundledKernel::key) == 0) {
      for (std::size_t side = 0; side < testbeds_.size(); ++side)
        kernels_.push_back({side, key, {compiler_of(*testbeds_[side]).compile(job)}});
    }
    return {{Status::Compiled}};
  }

 private:
  const std::vector<const Testbed*>& testbeds_;
  std::vector<BundledKernel>& kernels_;
};

class Packer {
 public:
  Packer(const std::vector<const Testbed*>& testbeds, const std::vector<KnownIssue>& known) : testbeds_(testbeds) {
    for (const KnownIssue& issue : known) {
      if (std::ranges::count(issue.sides, "cuda") != 0) issues_.push_back(&issue);
    }
  }

  const std::vector<const KnownIssue*>& device_issues() const { return issues_; }

  // A crash or a hang of one side is repeated here, since there is no compiler to ask later.
  std::vector<BundledKernel> compile(const Work& work) const {
    const auto attempt = [&](std::size_t side, TimeLimit time_limit) {
      return compiler_of(*testbeds_[side]).compile({work.c, {0}, {}, time_limit});
    };
    std::vector<BundledKernel> kernels;
    for (std::size_t side = 0; side < testbeds_.size(); ++side) {
      if (!testbeds_[side]->why_not(compiler_of(*testbeds_[side]), work.c))
        kernels.push_back({side, "", {attempt(side, work.hangs ? TimeLimit::Short : TimeLimit::Usual)}});
    }
    if (kernels.size() == 2 ? status_of(kernels[0]) == status_of(kernels[1]) : work.hangs) return kernels;
    for (BundledKernel& kernel : kernels) {
      if (status_of(kernel) != Status::CompileHang) continue;
      // If it now takes next to no time, it was not slow but had hung.
      Compilation longer = attempt(kernel.side, work.hangs ? TimeLimit::Usual : TimeLimit::Long);
      if (!longer.outcome.code || longer.outcome.code->seconds > 1) kernel.attempts.clear();
      kernel.attempts.push_back(std::move(longer));
    }
    if (kernels.size() == 2 && std::ranges::count(kernels, Status::CompileCrash, status_of) == 1 &&
        std::ranges::count(kernels, Status::Compiled, status_of) == 1) {
      for (BundledKernel& kernel : kernels) {
        for (int n = 0; n < kMoreAttempts; ++n) kernel.attempts.push_back(attempt(kernel.side, TimeLimit::Usual));
      }
    }
    return kernels;
  }

  // Telling a wrong result from a known issue's takes the kernel without the statements that the issue matches. Which
  // issues are active is not known yet, so each is tried alone, and then all together.
  void add_variants(const Work& work, const std::vector<Expectation>& expected, std::vector<BundledKernel>& kernels) {
    if (std::ranges::count(kernels, Status::Compiled, status_of) == 0) return;
    const Case& c = work.c;
    const std::vector<const KnownIssue*> possible = possible_issues(work, expected, kernels);
    Recorder recorder(testbeds_, kernels);
    const Target target = common_target(testbeds_);
    std::set<std::vector<bool>> seen;
    for (std::size_t set = 0; set < c.inputs.size() && !possible.empty(); ++set) {
      const Case one = c.with_input(set);
      const std::vector<Traits> traits = traits_of(one);
      std::vector<bool> matches;
      std::vector<Cause> suspects;
      for (const KnownIssue* issue : possible) {
        const auto matching = [&](const Traits& each) { return matches.emplace_back(issue->cause.matches(each)); };
        if (std::ranges::count_if(traits, matching) == 0) continue;
        suspects.push_back(issue->cause);
        need(issue);
      }
      if (!seen.insert(matches).second) continue;
      for (const Cause& cause : suspects) {
        const FailingCase failing{one, {cause.kind, cause.symptom}};
        match_cause(recorder, target, failing, std::span(&cause, 1));
        match_cause(recorder, target, failing, suspects);
      }
    }
  }

  void note_crashes(const Case& c, const std::vector<BundledKernel>& kernels) {
    for (const BundledKernel& kernel : kernels) {
      for (const Compilation& attempt : kernel.attempts) {
        const std::optional<Failure> crash = judge(c, 0, {}, attempt.outcome);
        for (const KnownIssue* issue : issues_) {
          if (crash && issue->cause.can_show_as(*crash)) need(issue);
        }
      }
    }
  }

  // Those that may account for a failure of the cases so far.
  std::vector<const KnownIssue*> needed_issues() const { return {needed_.begin(), needed_.end()}; }

 private:
  // Where the simulator finds the PTX right, a device can still meet only the bugs of what comes after the PTX.
  std::vector<const KnownIssue*> possible_issues(const Work& work, const std::vector<Expectation>& expected,
                                                 const std::vector<BundledKernel>& kernels) const {
    const Case& c = work.c;
    // A sweep's case has only a few of its inputs.
    const bool is_right =
        work.suite != Suite::Sweeps && std::ranges::all_of(kernels, [&](const BundledKernel& kernel) {
          return status_of(kernel) != Status::Compiled || is_right_in_simulator(c, expected, kernel.attempts.front());
        });
    const bool all_compile = std::ranges::count(kernels, Status::Compiled, status_of) == std::ssize(kernels);
    const std::vector<Traits> traits = traits_of(c.with_input(0));
    std::vector<const KnownIssue*> possible = issues_;
    std::erase_if(possible, [&](const KnownIssue* issue) {
      const auto may_match = [&](const Pattern& pattern) {
        return std::ranges::any_of(traits, [&](const Traits& each) { return pattern.may_match(each); });
      };
      if (symptom_of(issue->cause).is_in_compiler()) return all_compile;
      return is_right && (!may_follow_ptx(issue->cause) || std::ranges::none_of(issue->cause.patterns, may_match));
    });
    return possible;
  }

  void need(const KnownIssue* issue) {
    const std::scoped_lock lock(mutex_);
    needed_.insert(issue);
  }

  const std::vector<const Testbed*>& testbeds_;
  std::vector<const KnownIssue*> issues_;
  std::mutex mutex_;
  std::set<const KnownIssue*> needed_;
};

}  // namespace

Packed pack_bundle(const std::vector<const Testbed*>& testbeds, const WorkSettings& work,
                   const PackSettings& settings) {
  const Testbed& first = *testbeds.front();
  Packer packer(testbeds, work.known);
  // Without a device it cannot be told which known issues are active.
  Target target = common_target(testbeds);
  for (const KnownIssue* issue : packer.device_issues())
    target.avoid.insert(target.avoid.end(), issue->avoid.begin(), issue->avoid.end());
  const std::unique_ptr<Agenda> agenda = plan_work(work, first.toolchain().installation, target);

  BundleWriter writer;
  const auto probe = [&](const Work& each) { writer.add(each, packer.compile(each), true); };
  probe({Suite::Known, "self-test", self_test_case()});

  Packed packed{.cases = {}, .crashes = std::vector<std::int64_t>(testbeds.size())};
  std::mutex mutex;
  std::int64_t done = 0;
  std::atomic<bool> stop = false;
  const Stopwatch clock;
  const auto take = [&](const Work& next) {
    std::vector<Expectation> expected;
    try {
      verify(next.c);
      expected = expect_all(next.c);
    } catch (const BadInput&) {
      const std::scoped_lock lock(mutex);
      ++packed.invalid;
      return;
    }
    std::vector<BundledKernel> kernels = packer.compile(next);
    packer.add_variants(next, expected, kernels);
    packer.note_crashes(next.c, kernels);
    writer.add(next, kernels);
    const std::scoped_lock lock(mutex);
    ++packed.cases[next.suite];
    for (const BundledKernel& kernel : kernels) {
      const bool has_crashed = status_of(kernel) == Status::CompileCrash || status_of(kernel) == Status::CompileHang;
      packed.crashes[kernel.side] += kernel.key.empty() && has_crashed ? 1 : 0;
    }
    if (!settings.go_on(++done)) stop = true;
  };
  parallel_for(first.jobs(), first.jobs(), [&](std::size_t) {
    try {
      while (!stop && clock.seconds() < settings.seconds) {
        const std::optional<Work> next = agenda->next();
        if (!next) break;
        take(*next);
      }
    } catch (...) {
      stop = true;
      throw;
    }
  });
  if (!agenda->suites.contains(Suite::Known)) {
    // A gate also compares the issues' cases that have come to fail in another way.
    const std::vector<const KnownIssue*> needed =
        testbeds.size() == 2 ? packer.device_issues() : packer.needed_issues();
    parallel_for(needed.size(), first.jobs(), [&](std::size_t i) { probe(work_of(*needed[i])); });
  }
  std::vector<Toolchain> toolchains;
  toolchains.reserve(testbeds.size());
  for (const Testbed* testbed : testbeds) toolchains.push_back(testbed->toolchain());
  writer.write(settings.out, toolchains, first.capability(), *agenda);
  return packed;
}

}  // namespace tridiff
