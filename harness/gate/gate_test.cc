// A gate's decisions, on stand-in devices that answer from the model and go wrong as each test says.
#include "harness/gate/gate.h"

#include <gmock/gmock.h>

#include <random>
#include <thread>

#include "backends/core/compiler.h"
#include "backends/core/image.h"
#include "fuzzers/sweep/sweep.h"
#include "harness/gate/compare.h"
#include "kernel/case_file/case_file.h"
#include "kernel/edits/edit_values.h"
#include "kernel/testing.h"
#include "reports/store/conclusion.h"

namespace tridiff {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using Status = Outcome::Status;

// May change what a right launch of one input set gave.
using Bug = std::function<void(const Job&, std::size_t set, Outcome&)>;

class StandIn final : public Backend {
 public:
  StandIn(std::string digest, Bug bug) : digest_(std::move(digest)), bug_(std::move(bug)) {}
  std::string_view name() const override { return "cuda"; }
  std::optional<Device> device() override { return Device{"stand-in", 90, "no driver"}; }

  std::vector<Outcome> run(const Job& job) override {
    const ImageLayout layout(job.c);
    std::vector<Outcome> outcomes;
    for (const std::size_t set : job.sets) {
      Outcome& outcome =
          outcomes.emplace_back(Outcome{.status = Status::Ran, .image = layout.image(set), .code = Code{digest_}});
      const Expectation expected = expect(job.c, set);
      for (std::size_t b = 0; b < expected.buffers.size(); ++b) {
        const Tile& allowed = expected.buffers[b].allowed;
        const std::vector<bool>& written = expected.buffers[b].written;
        std::vector<Bits> words(written.size());
        for (std::size_t i = 0; i < words.size(); ++i)
          words[i] =
              written[i] ? example_of(job.c.buffers[b].dtype, allowed.allowed(i)) : layout.read(outcome.image, b, i);
        layout.write(outcome.image, b, words);
      }
      if (bug_ && case_text(job.c) != case_text(self_test_case())) bug_(job, set, outcome);
      // One launch tells as much as many here.
      if (outcome.status != Status::Ran || (job.sets.size() > 1 && job.sets[0] == job.sets[1])) break;
    }
    return outcomes;
  }

 private:
  std::string digest_;
  Bug bug_;
};

std::unique_ptr<Testbed> testbed_with(const std::string& name, Bug bug, const std::string& missing = "") {
  std::vector<std::unique_ptr<Backend>> backends;
  backends.push_back(std::make_unique<StandIn>(name, std::move(bug)));
  Toolchain toolchain{.installation = {}, .python = name, .fingerprint = name, .files = name};
  if (!missing.empty()) toolchain.missing.insert(missing);
  return std::make_unique<Testbed>(toolchain, Arch{90}, 1, std::move(backends));
}

// out = op(x * y, y) + x, with two input sets.
Case kernel_with(std::string_view op, std::string_view type = "int32") {
  return parse_case(fmt::format(R"({{"format": "tridiff-case", "version": 1, "grid": [1],
    "buffers": [{{"type": "{1}", "size": 1}}, {{"type": "{1}", "size": 1}}, {{"type": "{1}", "size": 1}}],
    "params": [{{"name": "a", "type": "*{1}", "buffer": 0}}, {{"name": "b", "type": "*{1}", "buffer": 1}},
               {{"name": "out", "type": "*{1}", "buffer": 2}}],
    "body": [{{"let": ["x: {1}"], "op": "load", "args": ["a"]}}, {{"let": ["y: {1}"], "op": "load", "args": ["b"]}},
             {{"let": ["p: {1}"], "op": "{2}mul", "args": ["x", "y"]}}, {{"let": ["q: {1}"], "op": "{0}", "args": ["p", "y"]}},
             {{"let": ["r: {1}"], "op": "{2}add", "args": ["q", "x"]}}, {{"op": "store", "args": ["out", "r"]}}],
    "inputs": [{{"scalars": {{}}, "buffers": ["3", "5", null]}}, {{"scalars": {{}}, "buffers": ["4", "7", null]}}]}})",
                                op, type, type == "fp32" ? "f" : ""));
}

bool has(const Case& c, std::string_view op) {
  return std::ranges::any_of(list_statements(c.program), [&](const Statement* each) { return each->op->name == op; });
}

// In every output buffer.
void spoil(const Case& c, Outcome& outcome, std::size_t byte = 0) {
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    if (c.inputs[0].buffers[b].empty()) outcome.image[ImageLayout(c).start(b) + byte] ^= 1;
  }
}

Bug wrong_if(const std::function<bool(const Case&, std::size_t set)>& when) {
  return [=](const Job& job, std::size_t set, Outcome& outcome) {
    if (when(job.c, set)) spoil(job.c, outcome);
  };
}

Bug wrong_with(std::string_view op) {
  return wrong_if([=](const Case& c, std::size_t) { return has(c, op); });
}

Bug flaky(double rate, unsigned seed) {
  const auto random = std::make_shared<std::mt19937>(seed);
  return wrong_if([=](const Case&, std::size_t) { return std::bernoulli_distribution(rate)(*random); });
}

std::vector<Change> changes(Bug baseline, Bug candidate) {
  const BySide<std::unique_ptr<Testbed>> testbeds{testbed_with("old", std::move(baseline)),
                                                  testbed_with("new", std::move(candidate))};
  const BySide<GateSide> sides{GateSide{testbeds[0].get()}, GateSide{testbeds[1].get()}};
  const Work work{Suite::User, "xor", kernel_with("xor")};
  Comparison comparison(sides, 0, work);
  comparison.compare(work.c, expect_all(work.c), comparison.run(work.c, {0, 1}, expect_all(work.c)));
  std::vector<Change> found;
  for (const FailureRecord& each : comparison.records()) found.push_back(each.finding.difference->change);
  return found;
}

TEST(Comparisons, FollowWhichSideFails) {
  EXPECT_THAT(changes({}, {}), ElementsAre());
  EXPECT_THAT(changes({}, wrong_with("xor")), ElementsAre(Change::Regression));
  EXPECT_THAT(changes(wrong_with("xor"), {}), ElementsAre(Change::Fixed));
  EXPECT_THAT(changes(wrong_with("xor"), wrong_with("xor")), ElementsAre(Change::Both));
}

TEST(Comparisons, SeeARegressionBesideAnOldFailureInAnotherInputSet) {
  const Bug first = wrong_if([](const Case& c, std::size_t set) { return c.inputs[set].buffers[0][0] == 3; });
  EXPECT_THAT(changes(first, wrong_with("xor")), ElementsAre(Change::Both, Change::Regression));
}

TEST(Comparisons, SeeACrashOrAFaultThatStopsAtAnOldFailure) {
  const Bug first = wrong_if([](const Case& c, std::size_t set) { return c.inputs[set].buffers[0][0] == 3; });
  for (const Status status : {Status::CompileCrash, Status::Fault}) {
    const Bug stops = [=](const Job&, std::size_t, Outcome& outcome) { outcome = {status, "LLVM ERROR: new"}; };
    EXPECT_THAT(changes(first, stops), ElementsAre(Change::Regression, Change::Regression));
  }
}

TEST(Comparisons, TellAFlakyRegressionFromAFlakyOldBug) {
  int alarms = 0;
  int caught = 0;
  for (unsigned seed = 0; seed < 100; ++seed) {
    alarms +=
        static_cast<int>(std::ranges::count(changes(flaky(0.4, seed), flaky(0.4, seed + 100)), Change::Regression));
    caught += static_cast<int>(std::ranges::count(changes({}, flaky(0.4, seed)), Change::Regression));
  }
  EXPECT_LE(alarms, 3);
  EXPECT_GE(caught, 50);  // in 36 of 100 both input sets pass at first
}

TEST(Comparisons, LeaveAFailureThatNeverRecursUndecided) {
  int launches = 0;
  EXPECT_THAT(changes({}, wrong_if([&](const Case&, std::size_t) { return launches++ == 0; })),
              ElementsAre(Change::Undecided));
}

TEST(Comparisons, DoNotBlameASlowCompilation) {
  const Bug slow = [](const Job& job, std::size_t, Outcome& outcome) {
    if (job.needs_fresh_worker()) std::this_thread::sleep_for(std::chrono::milliseconds(100));
    if (!job.needs_fresh_worker()) outcome = {Status::CompileHang};
  };
  EXPECT_THAT(changes({}, slow), ElementsAre());
  EXPECT_THAT(changes(slow, wrong_with("xor")), ElementsAre(Change::Regression));
}

TEST(Comparisons, NeverDropAHangOfAQuickKernel) {
  int launches = 0;
  const Bug once = [&](const Job&, std::size_t, Outcome& outcome) {
    if (launches++ == 0) outcome = {Status::CompileHang};
  };
  EXPECT_THAT(changes({}, once), ElementsAre(Change::Undecided));
}

TEST(Comparisons, TakeAnotherSymptomForNews) {
  const auto crash = [](const std::string& log) -> Bug {
    return [=](const Job&, std::size_t, Outcome& outcome) { outcome = {Status::CompileCrash, log}; };
  };
  EXPECT_THAT(changes(crash("LLVM ERROR: old"), crash("LLVM ERROR: old")), ElementsAre(Change::Both));
  EXPECT_THAT(changes(crash("LLVM ERROR: old"), crash("LLVM ERROR: new")), ElementsAre(Change::Regression));
  EXPECT_THAT(changes(crash("LLVM ERROR: old"), wrong_with("xor")), ElementsAre(Change::Regression));
}

class Listed final : public Agenda {
 public:
  explicit Listed(std::vector<Work> list) : list_(std::move(list)) {
    for (const Work& work : list_) suites[work.suite] = std::ranges::count(list_, work.suite, &Work::suite);
  }
  std::optional<Work> next() override { return next_ < list_.size() ? std::optional(list_[next_++]) : std::nullopt; }

 private:
  std::vector<Work> list_;
  std::size_t next_ = 0;
};

// A gate's campaign, with what its tests ask of it.
struct Verdict : StoredCampaign {
  ExitStatus status() const { return conclude(*this).status(); }
  std::vector<std::string> obstacles() const { return conclude(*this).obstacles; }
  std::vector<Finding> with(Change change) const {
    std::vector<Finding> found = summary.findings;
    std::erase_if(found, [&](const Finding& each) { return !each.is(change); });
    return found;
  }
};

class Gates : public testing::Test {
 protected:
  Verdict gate(const std::unique_ptr<Testbed>& baseline, const std::unique_ptr<Testbed>& candidate,
               std::vector<Work> work) {
    Store store(scratch_.path() / std::to_string(++runs_));
    return {run_gate(
        {baseline.get(), candidate.get()}, store, [&](const Target&) { return std::make_unique<Listed>(work); },
        settings_)};
  }
  Verdict gate(Bug baseline, Bug candidate, std::vector<Work> work) {
    return gate(testbed_with("old", std::move(baseline)), testbed_with("new", std::move(candidate)), std::move(work));
  }
  static Work user(std::string_view op) { return {Suite::User, std::string(op), kernel_with(op)}; }

  ScratchDir scratch_;
  int runs_ = 0;
  GateSettings settings_{.least_cases = 1};
};

TEST_F(Gates, SayThatTheyWereInterruptedWhileReducing) {
  std::atomic<bool> reducing = false;
  settings_.console.interrupted = [&] { return reducing.load(); };
  const Bug wrong = wrong_if([&](const Case& c, std::size_t) {
    if (!has(c, "add") && !reducing.exchange(true)) std::this_thread::sleep_for(std::chrono::milliseconds(500));
    return has(c, "xor");
  });
  EXPECT_THAT(gate({}, wrong, {user("xor")}).obstacles(), Contains(HasSubstr("interrupted")));
}

TEST_F(Gates, DoNotCountKnownIssuesTowardTheLeastCases) {
  settings_.least_cases = 2;
  EXPECT_EQ(gate(Bug(), Bug(), {user("xor"), user("or")}).status(), ExitStatus::Pass);
  EXPECT_THAT(gate(Bug(), Bug(), {user("xor"), {Suite::Known, "old", kernel_with("or")}}).obstacles(),
              Contains(HasSubstr("1 case compared")));
}

TEST_F(Gates, ReduceOnlyWhileTheBaselinePassesAndMergeDuplicates) {
  const Bug without_mul = wrong_if([](const Case& c, std::size_t) { return has(c, "xor") && !has(c, "mul"); });
  const auto run = [&] {
    return gate(without_mul, wrong_with("xor"), {user("xor"), user("or"), {Suite::Corpus, "wide", kernel_with("xor")}});
  };
  const Verdict report = run();
  ASSERT_EQ(report.summary.findings.size(), 1U);
  const Finding& finding = report.summary.findings[0];
  EXPECT_EQ(report.status(), ExitStatus::Fail);
  EXPECT_THAT(finding.title, HasSubstr("x ^ y on int32 gives"));
  EXPECT_EQ(finding.count, 2);
  const Case reduced = load_case(finding.dir / "case.json");
  EXPECT_TRUE(has(reduced, "xor") && has(reduced, "mul") && !has(reduced, "add"));

  settings_.waivers = {{finding.id, "accepted", "2020-01-01", true}, {"other", "stale"}};
  const Verdict expired = run();
  EXPECT_EQ(expired.status(), ExitStatus::Fail);
  EXPECT_THAT(expired.gate->unused_waivers, ElementsAre("other"));
  settings_.waivers = {{finding.id, "accepted"}};
  EXPECT_EQ(run().status(), ExitStatus::Pass);
}

TEST_F(Gates, FindARegressionBehindAKnownIssue) {
  const Case own = without_statements(kernel_with("or").with_input(0), {2, 4});
  settings_.known = {
      {.cause = {.id = "old-or", .title = "or is wrong", .patterns = {{{"op:or"}}}}, .sides = {"cuda"}, .c = own}};
  const Bug both = wrong_if([](const Case& c, std::size_t) { return has(c, "or") || has(c, "mul"); });
  settings_.reduce_seconds = 0;
  EXPECT_EQ(gate(wrong_with("or"), wrong_with("or"), {user("or")}).status(), ExitStatus::Pass);
  EXPECT_EQ(gate(wrong_with("or"), both, {user("or")}).with(Change::Regression).size(), 1U);

  // The same old bug, where it did not show before.
  const Bug narrow = wrong_if([](const Case& c, std::size_t) { return has(c, "or") && !has(c, "mul"); });
  const Verdict exposed = gate(narrow, wrong_with("or"), {user("or")});
  ASSERT_EQ(exposed.with(Change::Regression).size(), 1U);
  EXPECT_EQ(exposed.summary.findings[0].id, "old-or");
}

TEST_F(Gates, CompareASweepElementByElement) {
  const auto wrong_for = [](const std::set<Bits>& inputs) -> Bug {
    return [=](const Job& job, std::size_t, Outcome& outcome) {
      const std::vector<Bits>& data = job.c.inputs[0].buffers[0];
      for (std::size_t i = 0; i < data.size(); ++i) {
        if (inputs.contains(data[i])) spoil(job.c, outcome, 2 * i);
      }
    };
  };
  const Operation widen{&find_op("cast"), DType::U8, DType::U16};
  const Work sweep{Suite::Sweeps, widen.name(), sweep_case(widen, std::array<Input, 64>{}, 32)};
  settings_.reduce_seconds = 0;
  EXPECT_EQ(gate(wrong_for({1, 2}), wrong_for({1, 2}), {sweep}).status(), ExitStatus::Pass);
  const Bug idle = [](const Job& job, std::size_t set, Outcome& outcome) {
    outcome.image = ImageLayout(job.c).image(set);
  };
  EXPECT_EQ(gate(idle, idle, {sweep}).status(), ExitStatus::CouldNotTest);
  const Verdict report = gate(wrong_for({1, 2}), wrong_for({2, 200}), {sweep});
  for (const Change change : {Change::Regression, Change::Fixed, Change::Both})
    ASSERT_EQ(report.with(change).size(), 1U);
  EXPECT_THAT(load_case(report.summary.findings[0].dir / "case.json").inputs[0].buffers[0], Contains(200));
}

TEST_F(Gates, FailOnARefusalOfTheCandidateAlone) {
  const Bug refuses = [](const Job& job, std::size_t, Outcome& outcome) {
    if (has(job.c, "xor")) outcome = Outcome::skipped({Skip::Reason::Resources, "shared memory"});
  };
  const Verdict stored = gate({}, refuses, {user("xor"), user("or")});
  ASSERT_EQ(stored.status(), ExitStatus::Fail);
  EXPECT_EQ(stored.summary.findings[0].kind_name(), "rejected");
  EXPECT_EQ(gate(refuses, {}, {user("xor"), user("or")}).with(Change::Fixed).size(), 1U);
  const Verdict fresh = gate({}, refuses, {{Suite::Fresh, "0", kernel_with("xor")}, user("or")});
  ASSERT_EQ(fresh.status(), ExitStatus::Fail);
  EXPECT_EQ(fresh.summary.findings[0].id, "cuda-out-of-resources");
  EXPECT_THAT(gate(refuses, refuses, {user("xor"), user("or")}).obstacles(),
              Contains(HasSubstr("Neither side can run xor")));
}

TEST_F(Gates, DoNotPassOnAnUndecidedFailureUnlessItIsWaived) {
  const auto run = [&] {
    int launches = 0;
    return gate({}, wrong_if([&](const Case&, std::size_t) { return launches++ == 0; }), {user("xor"), user("or")});
  };
  const Verdict open = run();
  EXPECT_EQ(open.status(), ExitStatus::CouldNotTest);
  settings_.waivers = {{open.with(Change::Undecided).at(0).id, "seen once"}};
  EXPECT_EQ(run().status(), ExitStatus::Pass);
}

TEST_F(Gates, SeeMoreWrongElementsWhereBothSidesFail) {
  const auto wrong_up_to = [](std::size_t count) -> Bug {
    return [=](const Job& job, std::size_t, Outcome& outcome) {
      for (std::size_t i = 0; i < count; ++i) spoil(job.c, outcome, 4 * i);
    };
  };
  const Work work{Suite::User, "tile", sketch("a = tile int32 1 2 3 4 5 6 7 8; b = xor a a; result b")};
  settings_.reduce_seconds = 0;
  EXPECT_EQ(gate(wrong_up_to(2), wrong_up_to(2), {work}).status(), ExitStatus::Pass);
  EXPECT_EQ(gate(wrong_up_to(2), wrong_up_to(1), {work}).status(), ExitStatus::Pass);
  EXPECT_EQ(gate(wrong_up_to(2), wrong_up_to(3), {work}).with(Change::Regression).size(), 1U);
}

TEST_F(Gates, DoNotBlameTheCandidateForABugThatAnotherHidInTheBaseline) {
  const auto crashes = [](bool also_on_mul) -> Bug {
    return [=](const Job& job, std::size_t, Outcome& outcome) {
      if (has(job.c, "xor")) outcome = {Status::CompileCrash, "LLVM ERROR: xor"};
      if (also_on_mul && has(job.c, "mul")) outcome = {Status::CompileCrash, "LLVM ERROR: mul"};
    };
  };
  const Verdict report = gate(crashes(true), crashes(false), {user("xor")});
  EXPECT_EQ(report.with(Change::Regression).size(), 0U);
  EXPECT_EQ(report.with(Change::Both).size(), 1U);
}

TEST_F(Gates, KeepARegressionWhoseSymptomTheBaselineHasInAnotherCase) {
  const auto crashes = [](bool is_candidate) -> Bug {
    return [=](const Job& job, std::size_t, Outcome& outcome) {
      if (has(job.c, "xor") || (is_candidate && has(job.c, "or")))
        outcome = {Status::CompileCrash, "LLVM ERROR: logic"};
      if (!is_candidate && has(job.c, "xor") && has(job.c, "mul")) outcome = {Status::CompileCrash, "LLVM ERROR: mul"};
    };
  };
  EXPECT_EQ(gate(crashes(false), crashes(true), {user("xor"), user("or")}).status(), ExitStatus::Fail);
}

TEST_F(Gates, DoNotPassAUsersCaseThatTheBaselineFailsAndTheCandidateSkips) {
  const Bug skips = [](const Job& job, std::size_t, Outcome& outcome) {
    if (has(job.c, "xor")) outcome = Outcome::skipped({Skip::Reason::Resources, "registers"});
  };
  EXPECT_THAT(gate(wrong_with("xor"), skips, {user("xor"), user("or")}).obstacles(),
              Contains(HasSubstr("The candidate cannot run xor")));
}

TEST_F(Gates, NameAFeatureThatWentAway) {
  const Verdict report = gate(testbed_with("old", {}), testbed_with("new", {}, "fmod"),
                              {{Suite::User, "rem", kernel_with("frem", "fp32")}});
  ASSERT_EQ(report.gate->about(Topic::Features).size(), 1U);
  ASSERT_EQ(report.with(Change::Regression).size(), 1U);
  EXPECT_EQ(report.summary.findings[0].id, "lacks-fmod");
}

TEST_F(Gates, NoticeAllowedChangesAndCostsWithoutFailing) {
  const Bug costly = [](const Job& job, std::size_t, Outcome& outcome) {
    outcome.code = Code{"new", 5, 64 << 10, 512};
    const Allowed allowed = expect(job.c, 0).buffers[2].allowed.allowed(0);
    ImageLayout(job.c).write(outcome.image, 2,
                             {example_of(DType::F32, allowed) == allowed.hi ? allowed.lo : allowed.hi});
  };
  Case c = kernel_with("fdiv", "fp32").with_input(0);
  c.inputs[0].buffers = {{0x3fa00001}, {0x40400000}, {}};
  const Verdict report = gate({}, costly, {{Suite::User, "divide", c}});
  EXPECT_EQ(report.status(), ExitStatus::Pass);
  settings_.record.fail_on = {Topic::Spills};
  EXPECT_EQ(gate({}, costly, {{Suite::User, "divide", c}}).status(), ExitStatus::Fail);
  for (const Topic topic : {Topic::Results, Topic::CompileTime, Topic::SharedMemory, Topic::Spills})
    EXPECT_EQ(report.gate->about(topic).size(), 1U);
}

TEST_F(Gates, CannotPassOnTooLittle) {
  const auto why = [](const Verdict& report) {
    return report.status() == ExitStatus::CouldNotTest ? report.obstacles()[0] : "";
  };
  EXPECT_THAT(why(gate(wrong_with("mul"), wrong_with("mul"), {user("or")})), HasSubstr("0 cases compared"));
  EXPECT_THAT(why(gate(wrong_with("or"), wrong_with("or"), {user("or"), user("or"), user("xor")})),
              HasSubstr("most cases"));
  EXPECT_THAT(why(gate(testbed_with("same", {}), testbed_with("same", {}), {user("or")})), HasSubstr("no effect"));
  const Bug other_code = [](const Job&, std::size_t, Outcome& outcome) { outcome.code = Code{"other"}; };
  EXPECT_EQ(gate(testbed_with("same", {}), testbed_with("same", other_code), {user("or")}).status(), ExitStatus::Pass);
  Work unsteady = user("or");
  unsteady.c.options.num_ctas = 2;
  EXPECT_THAT(why(gate(testbed_with("same", {}), testbed_with("same", other_code), {unsteady})),
              HasSubstr("no effect"));
  const Bug full = [](const Job& job, std::size_t, Outcome&) {
    if (has(job.c, "xor")) throw CannotTest("the disk is full");
  };
  EXPECT_THAT(why(gate({}, full, {user("or"), user("xor")})), HasSubstr("the disk is full"));
  settings_.seconds = 0;
  EXPECT_THAT(why(gate(Bug(), Bug(), {user("or")})), HasSubstr("suite user"));
}

TEST(Work, TakesTurnsAndFitsTheTarget) {
  const WorkSettings settings{
      .suites = {Suite::Corpus, Suite::Sweeps, Suite::Fresh}, .seed = 3, .cases = 2, .input_sets = 1};
  Target target = cuda_target(80);
  target.missing.insert("fmod");
  const std::unique_ptr<Agenda> agenda = plan_work(settings, Installation::of_this_executable(), target);
  std::vector<Suite> order;
  for (int n = 0; n < 9; ++n) {
    const Work work = agenda->next().value();
    order.push_back(work.suite);
    EXPECT_TRUE(work.suite == Suite::Corpus || target.offers(work.c)) << work.label();
    if (work.suite != Suite::Sweeps) continue;
    // Or a bundle would not have its kernel.
    EXPECT_EQ(compile_key({SweepWork(work).whole(false), {}}), compile_key({work.c, {}}));
  }
  using enum Suite;
  EXPECT_THAT(order, ElementsAre(Corpus, Sweeps, Fresh, Corpus, Sweeps, Fresh, Corpus, Sweeps, Corpus));
}

}  // namespace
}  // namespace tridiff
