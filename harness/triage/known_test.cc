// What each known issue claims, and what it must not.
#include "harness/triage/known.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>

#include "backends/core/image.h"
#include "fuzzers/generator/generator.h"
#include "harness/execute/trial.h"
#include "harness/testing.h"
#include "harness/triage/cause_json.h"
#include "harness/triage/match.h"
#include "harness/triage/match_evidence.h"
#include "kernel/case_file/case_file.h"
#include "kernel/testing.h"
#include "oracles/signature.h"
#include "support/files.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

bool has_statement(const Cause& cause, const Case& c) {
  return bears_on(c)({.id = "", .title = "", .patterns = cause.patterns});
}

using Status = Outcome::Status;
using testing::HasSubstr;

constexpr std::string_view kXor = "x = tile int32 1 2 3 4; y = xor x 12345; result y";

const std::vector<KnownIssue>& all_shipped() {
  static const std::vector<KnownIssue> kIssues = load_known_issues({}, {TRIDIFF_SOURCE_DIR "/corpus/known"});
  return kIssues;
}

const KnownIssue& shipped(std::string_view id) {
  const auto found = std::ranges::find(all_shipped(), id, [](const KnownIssue& issue) { return issue.cause.id; });
  if (found == all_shipped().end()) throw BadInput("no shipped issue is called {}", id);
  return *found;
}

std::vector<Cause> causes_of(std::initializer_list<std::string_view> ids) {
  std::vector<Cause> causes;
  for (const std::string_view id : ids) causes.push_back(shipped(id).cause);
  return causes;
}

Failure own_failure(const Cause& cause) {
  return {cause.kind, cause.signature.empty() ? cause.symptom : cause.signature};
}

// Whether the kernel and the failure's kind and message fit. For a crash with a signature, that decides.
bool fits(const Cause& cause, const Case& c, const Failure& failure) {
  return cause.can_show_as(failure) && has_statement(cause, c);
}

bool uses(const Case& c, std::string_view op) {
  return std::ranges::any_of(traits_of(c), [&](const Traits& each) { return each.contains(fmt::format("op:{}", op)); });
}

// A backend whose outcomes `plant` may change.
class Planted final : public Backend {
 public:
  using Plant = std::function<void(const Job&, Outcome&)>;
  // Without a `real` one it is a device that gives the model's results.
  explicit Planted(Plant plant, Backend* real = nullptr) : plant_(std::move(plant)), real_(real) {}

  std::string_view name() const override { return real_ != nullptr ? real_->name() : "cuda"; }
  std::optional<Device> device() override { return real_ != nullptr ? real_->device() : Device{"the model", 90, ""}; }

  std::vector<Outcome> run(const Job& job) override {
    std::vector<Outcome> outcomes = real_ != nullptr ? real_->run(job) : std::vector(job.sets.size(), modelled(job.c));
    for (Outcome& outcome : outcomes) plant_(job, outcome);
    return outcomes;
  }

 private:
  static Outcome modelled(const Case& c) {
    const ImageLayout layout(c);
    Outcome outcome{Status::Ran, "", layout.image(0)};
    const Expectation expected = expect(c, 0);
    for (std::size_t b = 0; b < c.buffers.size(); ++b) {
      const Expectation::Contents& contents = expected.buffers[b];
      std::vector<Bits> data(contents.written.size());
      for (std::size_t i = 0; i < data.size(); ++i) {
        data[i] = contents.written[i] ? example_of(c.buffers[b].dtype, contents.allowed.allowed(i))
                                      : layout.read(outcome.image, b, i);
      }
      layout.write(outcome.image, b, data);
    }
    return outcome;
  }

  Plant plant_;
  Backend* real_;
};

void spoil(const Case& c, Outcome& outcome, std::size_t buffer, std::size_t element = 0) {
  const auto size = static_cast<std::size_t>(size_of(c.buffers[buffer].dtype));
  outcome.image[ImageLayout(c).start(buffer) + (element + 1) * size - 1] ^= 0x10;
}

std::size_t first_output(const Case& c) {
  const Expectation expected = expect(c, 0);
  const auto is_written = [](const Expectation::Contents& contents) { return !contents.written.empty(); };
  return static_cast<std::size_t>(std::ranges::find_if(expected.buffers, is_written) - expected.buffers.begin());
}

// Throws if the case passes.
FailingCase failing_on(Backend& backend, const Case& c) {
  return {c, try_case(backend, {c, {0}}, expect_all(c)).failure.value(), std::string(backend.name())};
}

std::string claimant(Backend& backend, const FailingCase& failing, const std::vector<Cause>& causes) {
  const Match match = match_cause(backend, cuda_target(90), failing, causes);
  if (match.other) return "another failure: " + match.other->failure.signature;
  return match.cause ? causes[*match.cause].id : "none";
}

std::string claimant(Backend& backend, const Case& c, const std::vector<Cause>& causes) {
  return claimant(backend, failing_on(backend, c), causes);
}

TEST(ShippedIssue, FitsItsOwnCaseAndSteersAroundIt) {
  EXPECT_GE(all_shipped().size(), 195);
  for (const KnownIssue& issue : all_shipped()) {
    SCOPED_TRACE(issue.cause.id);
    EXPECT_TRUE(fits(issue.cause, issue.c, own_failure(issue.cause)));
    const Cause avoided{.id = "", .title = "", .patterns = issue.avoid};
    EXPECT_TRUE(issue.avoid.empty() || has_statement(avoided, issue.c));
  }
}

TEST(ShippedIssue, DoesNotClaimItsSymptomInAPlainKernel) {
  for (const KnownIssue& issue : all_shipped()) {
    Case plain = sketch(kXor);
    plain.options = issue.c.options;
    EXPECT_FALSE(fits(issue.cause, plain, own_failure(issue.cause))) << issue.cause.id;
  }
}

TEST(ShippedIssue, DoesNotClaimItsOwnCaseWithoutTheOptionsThatItNeeds) {
  int tried = 0;
  for (const KnownIssue& issue : all_shipped()) {
    Case c = issue.c;
    c.options.num_ctas = 1;
    walk(c.program.kernel, [](Statement& statement) {
      for (const char* option : {"flatten", "loop_unroll_factor", "warp_specialize", "noinline", "disable_licm"})
        statement.attrs.items.erase(option);
    });
    // In this one, unrolling is just one way to get the second addend.
    if (case_text(c) == case_text(issue.c) || issue.cause.id == "loop-reduction-unrelated-addend") continue;
    ++tried;
    EXPECT_FALSE(fits(issue.cause, c, own_failure(issue.cause))) << issue.cause.id;
  }
  EXPECT_GE(tried, 40);
}

TEST(ShippedIssue, DoesNotClaimAnotherSymptomOfItsOwnCase) {
  for (const KnownIssue& issue : all_shipped()) {
    SCOPED_TRACE(issue.cause.id);
    EXPECT_FALSE(fits(issue.cause, issue.c, {FailureKind::CompileCrash, "New.cpp: assertion failed"}));
    EXPECT_FALSE(fits(issue.cause, issue.c, {FailureKind::CompileCrash, "a crash in ANewPass"}));
    // A loop that never ends may raise anything. That issue claims only what goes away with the loop's option.
    EXPECT_EQ(fits(issue.cause, issue.c, {FailureKind::Fault, "RuntimeError: new"}),
              issue.cause.id == "interpreter-while-condition");
    const WrongValue zero{DType::F16, Allowed::exact(0x3c00), 0, {{DType::F32, Allowed::exact(0x3f800000)}}};
    for (const Deviation deviation : issue.cause.deviations) EXPECT_FALSE(explains(deviation, zero));
  }
}

TEST(ShippedIssue, DoesNotClaimItsOpInAnotherSetting) {
  const std::string tile = "a = broadcast 1:fp16 shape=[16,16]; z = broadcast 0.0 shape=[16,16];";
  const std::string bound = "n = scalar int32 4; p = output int32 4;";
  const std::string nested =
      bound + "for 0 2 1 flatten=1 { i; r = for 0 n 1 7 { j a; yield j; }; q = addptr p i; store q r; }";
  for (const auto& [id, text] : std::initializer_list<std::pair<std::string_view, std::string>>{
           {"ptxas-chained-dot", tile + "s = for 0 2 1 z { i c; d = dot a a c; yield d; }; result s"},
           {"ptxas-chained-dot-fault", tile + "h = cast z to=fp16; d = dot h a; result d"},
           {"ptxas-fp64-dot", "a = broadcast 1:fp64 shape=[16,16]; d = dot a a; result d"},
           {"ptxas-min-of-negation", "x = tile int32 1 2; m = reduce_min x axis=0; result m"},
           {"ptxas-e4m3-to-integer", "x = tile fp16 1; y = cast x to=bf16; result y"},
           {"range-sum-alignment", "x = tile int32 1 2; y = add x x; result y"},
           {"unroll-inverted-bounds", bound + "for 2 n 1 loop_unroll_factor=2 { i; q = addptr p i; store q i; }"},
           {"flatten-inverted-bounds", nested},
           {"flatten-starts-at-counter", nested},
           {"while-load-crash", "r = while 0 2 1 7 { i a; yield i; }; result r"},
           {"loop-reduction-crash", "x = tile fp32 1 2; s = sum x axis=0; result s"}}) {
    const Cause& cause = shipped(id).cause;
    EXPECT_FALSE(fits(cause, sketch(text), own_failure(cause))) << id;
  }
}

TEST(ShippedIssue, OnADeviceClaimsItsOwnWrongResultUnlessTheRestIsWrongToo) {
  int tried = 0;
  for (const KnownIssue& issue : all_shipped()) {
    if (issue.sides.front() != "cuda" || issue.cause.kind != FailureKind::WrongResult) continue;
    SCOPED_TRACE(issue.cause.id);
    ++tried;
    const std::string own = case_text(issue.c);
    bool always = false;
    Planted device([&](const Job& job, Outcome& outcome) {
      if (job.switches.environment.empty() && (always || case_text(job.c) == own))
        spoil(job.c, outcome, first_output(issue.c));
    });
    // An issue that describes its statement's result finds that result right here. That clears it only if the result
    // is exact, since the statement's users may have got another of the allowed ones.
    const bool is_cleared = !issue.cause.deviations.empty() && expect(issue.c, 0).tight != 0;
    EXPECT_EQ(claimant(device, issue.c, {issue.cause}), is_cleared ? "none" : issue.cause.id);
    always = true;
    EXPECT_EQ(claimant(device, issue.c, {issue.cause}), "none");
  }
  EXPECT_GE(tried, 35);
}

TEST(ShippedIssue, ClaimsADescriptorStoreOnlyForWritesJustPastARaggedRow) {
  const auto with_wrong = [](int columns, std::size_t element) {
    const Case c =
        sketch(fmt::format("p = output int32 16; d = make_descriptor p 2 {} 8 shape=[2,8]; v = broadcast 7 shape=[2,8];"
                           "descriptor_store d v 0 0",
                           columns));
    Planted device([&](const Job& job, Outcome& outcome) {
      if (uses(job.c, "descriptor_store")) spoil(job.c, outcome, 0, element);
    });
    const std::vector<Cause> causes = causes_of({"descriptor-store-overrun"});
    std::string id = claimant(device, c, causes);
    // The same evidence claims no more than the quick test, and no less.
    const FailingCase failing{c, try_case(device, {c, {0}}, expect_all(c)).failure.value()};
    EXPECT_EQ(match_evidence(device, failing, causes.front(), causes).has_value(), id != "none");
    return id;
  };
  EXPECT_EQ(with_wrong(2, 3), "descriptor-store-overrun");
  EXPECT_EQ(with_wrong(2, 10), "descriptor-store-overrun");
  EXPECT_EQ(with_wrong(2, 4), "none");
  EXPECT_EQ(with_wrong(2, 0), "none");
  EXPECT_EQ(with_wrong(4, 3), "none");
}

TEST(Matching, UsesTheVariantsThatABundleOfVersion1Holds) {
  const KnownIssue& issue = shipped("ptxas-chained-dot");
  const std::string own = case_text(issue.c);
  Planted bundle([&](const Job& job, Outcome& outcome) {
    if (case_text(job.c) != own && uses(job.c, "dot")) outcome = Outcome::skipped({Skip::Reason::NotInBundle});
    if (case_text(job.c) == own && job.switches.environment.empty()) spoil(job.c, outcome, first_output(job.c));
  });
  EXPECT_EQ(claimant(bundle, issue.c, {issue.cause}), issue.cause.id);
}

TEST(Matching, AsksABackendWithoutItsDeviceForTheVariantsAndClaimsNothing) {
  struct Recorder final : Backend {
    std::vector<std::string> kernels;
    std::string_view name() const override { return "cuda"; }
    std::vector<Outcome> run(const Job& job) override {
      kernels.push_back(case_text(job.c));
      return {{Status::Compiled}};
    }
  } recorder;
  const KnownIssue& issue = shipped("negate-zero");
  EXPECT_EQ(claimant(recorder, {issue.c, {}}, {issue.cause}), "none");
  // The kernel with the negation on the side, and the kernel without it.
  EXPECT_THAT(recorder.kernels, testing::ElementsAre(HasSubstr("fneg"), testing::Not(HasSubstr("fneg"))));
}

TEST(Matching, ClaimsNoWrongValueWhoseDeviationCannotBeChecked) {
  const KnownIssue& issue = shipped("e4b15-rounding");
  Planted device([&](const Job& job, Outcome& outcome) {
    if (case_text(job.c) == case_text(issue.c)) {
      spoil(job.c, outcome, first_output(issue.c));
    } else if (has_statement(issue.cause, job.c)) {
      outcome = {Status::CompileCrash, "LLVM ERROR: planted"};
    }
  });
  EXPECT_FALSE(match_cause(device, cuda_target(90), failing_on(device, issue.c), std::vector{issue.cause}).cause);
}

TEST(Matching, UsesOneCtaIfSeveralCrashOnAVariantAndLeaveTheSameMemory) {
  Case c = sketch("x = tile fp32 0 0.1; y = fneg x; result y");
  c.options.num_ctas = 2;
  const Cause negation{.id = "negation", .title = "", .patterns = {{{"op:fneg"}}}};
  const auto claimant_if = [&](bool has_second_bug) {
    Planted device([&](const Job& job, Outcome& outcome) {
      const bool has_several = job.c.options.num_ctas != 1;
      if (has_several && case_text(job.c) != case_text(c)) {
        outcome = {Status::CompileCrash, "LLVM ERROR: planted"};
        return;
      }
      if (uses(job.c, "fneg")) spoil(job.c, outcome, first_output(job.c));
      if (has_several && has_second_bug) spoil(c, outcome, first_output(c), 1);
    });
    return match_cause(device, cuda_target(90), failing_on(device, c), {&negation, 1}).cause;
  };
  EXPECT_TRUE(claimant_if(false));
  EXPECT_FALSE(claimant_if(true));
}

TEST(Matching, DoesNotUseOneCtaIfSeveralFailWithoutTheStatements) {
  Case c = sketch("x = tile fp32 0 0.1; y = fneg x; result y");
  c.options.num_ctas = 2;
  const Cause negation{.id = "negation", .title = "", .patterns = {{{"op:fneg"}}}};
  Planted device([&](const Job& job, Outcome& outcome) {
    if (job.c.options.num_ctas != 1 || uses(job.c, "fneg")) spoil(job.c, outcome, first_output(job.c));
  });
  EXPECT_FALSE(match_cause(device, cuda_target(90), failing_on(device, c), {&negation, 1}).cause);
}

TEST(Matching, HandsBackNoVariantThatTheTargetDoesNotOffer) {
  const Case& c = shipped("specialize-drops-stores").c;
  const Cause about_dots{.id = "dots", .title = "", .patterns = {{{"op:dot"}}}};
  for (const bool crashes : {false, true}) {
    Planted device([&](const Job& job, Outcome& outcome) {
      spoil(job.c, outcome, first_output(job.c));
      if (crashes && !uses(job.c, "dot")) outcome = {Status::CompileCrash, "LLVM ERROR: planted"};
    });
    const Match match = match_cause(device, cuda_target(90), failing_on(device, c), {&about_dots, 1});
    EXPECT_TRUE(uses(match.rest.value().c, "dot"));
    EXPECT_FALSE(match.other);
  }
}

TEST(Matching, GivesARareFailureOnADeviceEnoughLaunchesToShowAgain) {
  int launches = 0;
  Planted device([&](const Job& job, Outcome& outcome) {
    ++launches;
    if (launches % 40 == 1 || launches == 2) spoil(job.c, outcome, 1);
  });
  const Case c = sketch("x = tile fp32 7; y = frem x 2.0; result y");
  EXPECT_EQ(claimant(device, c, causes_of({"float-remainder"})), "none");
}

TEST(Matching, ACrashGoesToTheIssueWhoseKernelItHasAndOtherwiseToALearnedCause) {
  Planted unused([](const Job&, Outcome&) { ADD_FAILURE() << "a signature needs no run"; });
  const KnownIssue& issue = shipped("ctas-convert-layout");
  const Failure failure = own_failure(issue.cause);
  const Cause learned = cause_of(sketch(kXor), "cuda", failure);
  EXPECT_EQ(claimant(unused, {issue.c, failure}, {learned, issue.cause}), issue.cause.id);
  EXPECT_EQ(claimant(unused, {sketch(kXor), failure}, {issue.cause, learned}), learned.id);
  EXPECT_EQ(match_cause(unused, cuda_target(90), {sketch(kXor), failure}, {&issue.cause, 1}).rest.value().backend,
            "cuda");
}

TEST(Matching, ACrashThatCoversASecondOneGoesToItsOwnIssueIfBothAreKnown) {
  const Case c = sketch("x = tile fp32 0 0.1; y = fneg x; z = fadd y x; result z");
  Planted compiler([](const Job& job, Outcome& outcome) {
    outcome = {Status::CompileCrash,
               uses(job.c, "fneg") ? "the process ended with signal SIGSEGV" : "LLVM ERROR: planted"};
  });
  const FailingCase failing = failing_on(compiler, c);
  const Cause first{.id = "first",
                    .title = "",
                    .kind = FailureKind::CompileCrash,
                    .patterns = {{{"op:fneg"}}},
                    .symptom = failing.failure.signature};
  const Case rest = sketch("x = tile fp32 0 0.1; z = fadd x x; result z");
  const Cause second = cause_of(rest, "cuda", failing_on(compiler, rest).failure);
  EXPECT_EQ(claimant(compiler, failing, {second, first}), "first");
  EXPECT_EQ(claimant(compiler, failing, {first}), "none");
}

TEST(KnownIssueFile, WithOnlyASignatureClaimsKernelsLikeItsOwn) {
  const ScratchDir folder;
  Case own = sketch("x = tile int32 1 2; s = sum x axis=0; result s");
  Case other = sketch("x = tile fp32 1 2 3 4; y = fadd x x; s = reduce_max y axis=0; result s");
  Case plain = sketch(kXor);
  own.options.num_ctas = other.options.num_ctas = plain.options.num_ctas = 2;
  save_case(own, folder.path() / "case.json");
  write_file(folder.path() / kKnownIssueFile, R"({"format": "tridiff-known-issue", "version": 1, "title": "old",
      "backends": ["cuda"], "kind": "compile-crash", "signature": "boom"})");
  const KnownIssue issue = KnownIssue::load(folder.path());
  const Failure failure = own_failure(issue.cause);
  EXPECT_TRUE(issue.avoid.empty());
  EXPECT_TRUE(fits(issue.cause, other, failure));
  EXPECT_FALSE(fits(issue.cause, plain, failure));
  other.options.num_ctas = 1;
  EXPECT_FALSE(fits(issue.cause, other, failure));
  EXPECT_EQ(adoptable_issue(cause_of(own, "cuda", failure), {own, failure, "cuda"}).cause.patterns,
            issue.cause.patterns);
}

TEST(KnownIssueFile, WhatIsAdoptedFromACrashFitsItsOwnCase) {
  for (const KnownIssue& issue : all_shipped()) {
    if (issue.cause.signature.empty()) continue;
    const Failure failure = own_failure(issue.cause);
    const Cause adopted = adoptable_issue(cause_of(issue.c, "cuda", failure), {issue.c, failure, "cuda"}).cause;
    EXPECT_TRUE(fits(adopted, issue.c, failure)) << issue.cause.id;
  }
}

TEST(KnownIssueFile, ACrashWithAHostDescriptorIsKeptApartFromOneWithout) {
  const KnownIssue with = KnownIssue::load(TRIDIFF_SOURCE_DIR "/corpus/known/specialize-host-descriptor");
  const KnownIssue without = KnownIssue::load(TRIDIFF_SOURCE_DIR "/corpus/known/specialize-argmin");
  const Failure failure = own_failure(with.cause);
  const Cause adopted = adoptable_issue(cause_of(with.c, "cuda", failure), {with.c, failure, "cuda"}).cause;
  EXPECT_TRUE(fits(adopted, with.c, failure));
  EXPECT_FALSE(fits(adopted, without.c, failure));
  EXPECT_NE(with.cause.key, without.cause.key);
}

TEST(CauseJson, KeepsEveryShippedCauseAndReadsWhatVersion2OfTheResultsHolds) {
  for (const KnownIssue& issue : all_shipped()) {
    const Cause again = parse_cause(cause_json(issue.cause));
    EXPECT_EQ(cause_json(again), cause_json(issue.cause));
    EXPECT_EQ(std::tie(again.patterns, again.deviations, again.messages, again.varies, again.goes_away_with),
              std::tie(issue.cause.patterns, issue.cause.deviations, issue.cause.messages, issue.cause.varies,
                       issue.cause.goes_away_with));
  }
  Json stored = Json::parse(R"({"also": [], "goes_away_with": {"DISABLE_LLVM_OPT": "1"}, "id": "cuda-0123abcd",
      "kind": "fault", "limitation": "", "patterns": [["op:add"]], "signature": "", "symptom": "s", "title": "t"})");
  EXPECT_EQ(parse_cause(stored).goes_away_with, &kOptimizers[1]);
  stored["goes_away_with"] = Json::object();
  EXPECT_EQ(parse_cause(stored).goes_away_with, nullptr);
  stored["goes_away_with"]["LD_PRELOAD"] = "1";
  EXPECT_THAT(error_of([&] { parse_cause(stored); }), HasSubstr("must be DISABLE_PTXAS_OPT or"));
  EXPECT_THAT(error_of([] { parse_cause({{"id", "../out"}}); }), HasSubstr("plain folder name"));
}

TEST(ShippedIssue, AnIllegalAccessIncludesOneThatOnlyTheSimulatorSees) {
  const Failure stray{FailureKind::Fault, std::string(kStrayAccess)};
  EXPECT_TRUE(shipped("negative-remainder").cause.can_show_as(stray));
  EXPECT_TRUE(shipped("gluon-shared-xor").cause.can_show_as(stray));
  EXPECT_FALSE(shipped("gluon-padded-vector").cause.can_show_as(stray));
}

TEST(Steering, TheGeneratorAvoidsAPattern) {
  const Cause cause{
      .id = "", .title = "", .patterns = {{{"op:div|op:rem", "type:signed", "negative:0"}}, {{"family:scan"}}}};
  const auto hits = [&](const std::vector<Pattern>& avoid) {
    GeneratorSettings settings{cuda_target(90), Profile::Default, 2, 6};
    settings.target.avoid = avoid;
    int count = 0;
    for (std::uint64_t index = 0; index < 300; ++index)
      count += has_statement(cause, generate(settings, 1, index)) ? 1 : 0;
    return count;
  };
  const int unsteered = hits({});
  EXPECT_GE(unsteered, 30);
  EXPECT_LE(hits(cause.patterns), unsteered / 8);
}

class WithTriton : public testing::Test {
 protected:
  // These are the bugs of the release that the checkout pins.
  void SetUp() override { ASSERT_EQ(host_testbed().toolchain().triton_version, "3.6.0"); }

  static Backend& interpreter() { return *host_testbed().find("interpreter"); }
  static Backend& compiler() { return *host_testbed().find("cuda-compile"); }
};

// Whether its row in docs/findings.md names that release, or a range that holds it.
bool is_listed_for_3_6_0(const std::string& id) {
  const std::string table = read_file(TRIDIFF_SOURCE_DIR "/docs/findings.md", 1 << 20);
  const std::size_t link = table.find(fmt::format("(../corpus/known/{}) |", id));
  if (link == std::string::npos) throw BadInput("docs/findings.md lacks {}", id);
  const std::string_view releases = split(std::string_view(table).substr(link), "|").at(1);
  return std::ranges::any_of(split(releases, ", "), [](std::string_view range) {
    return range.substr(0, 3) <= "3.6" && range.substr(range.size() - 3) >= "3.6";
  });
}

TEST_F(WithTriton, IssuesAreActiveAsListedAndEveryFailureOfTheirCasesIsClaimed) {
  for (Backend* backend : {&interpreter(), &compiler()}) {
    std::vector<const KnownIssue*> issues;
    for (const KnownIssue& issue : all_shipped()) {
      if (std::ranges::count(issue.sides, backend->info().implementation) != 0 &&
          issue.cause.kind != FailureKind::Hang && !host_testbed().why_not(*backend, issue.c))
        issues.push_back(&issue);
    }
    std::vector<std::optional<Failure>> failures(issues.size());
    parallel_for(issues.size(), host_testbed().jobs(), [&](std::size_t i) {
      failures[i] = try_case(*backend, {issues[i]->c, {0}}, expect_all(issues[i]->c)).failure;
    });
    const auto is_active = [&](std::size_t i) { return failures[i] && issues[i]->cause.can_show_as(*failures[i]); };
    std::vector<Cause> active;
    for (std::size_t i = 0; i < issues.size(); ++i) {
      if (is_active(i)) active.push_back(issues[i]->cause);
    }
    EXPECT_GE(active.size(), 20);
    parallel_for(issues.size(), host_testbed().jobs(), [&](std::size_t i) {
      const Cause& cause = issues[i]->cause;
      if (backend->is_interpreter() || cause.kind == FailureKind::CompileCrash) {
        EXPECT_EQ(is_active(i), is_listed_for_3_6_0(cause.id) && !cause.id.starts_with("sm")) << cause.id;
      }
      if (!failures[i]) return;
      const Match match = match_cause(*backend, cuda_target(90), {issues[i]->c, *failures[i]}, active);
      EXPECT_TRUE(match.cause && !match.other && (!is_active(i) || active[*match.cause].id == cause.id)) << cause.id;
    });
  }
}

// Otherwise the issue would claim nothing on a device, not even its own case.
TEST_F(WithTriton, TheVariantsOfAWrongResultsCaseCompile) {
  std::atomic<int> tried = 0;
  parallel_for(all_shipped().size(), host_testbed().jobs(), [&](std::size_t i) {
    const KnownIssue& issue = all_shipped()[i];
    const Failure failure = own_failure(issue.cause);
    if (issue.sides.front() != "cuda" || failure.is_in_compiler() || host_testbed().why_not(compiler(), issue.c))
      return;
    ++tried;
    Cause cause = issue.cause;
    cause.goes_away_with = nullptr;
    int compiled = 0;
    Planted counting([&](const Job&, Outcome& outcome) { compiled += outcome.status == Status::Compiled ? 1 : 0; },
                     &compiler());
    const Match match = match_cause(counting, cuda_target(90), {issue.c, failure}, {&cause, 1});
    EXPECT_TRUE((compiled != 0 && !match.other) || try_case(compiler(), {issue.c, {0}}, expect_all(issue.c)).failure)
        << cause.id;
  });
  EXPECT_GE(tried, 30);
}

TEST_F(WithTriton, AConversionThatGivesZeroIsNoRoundingIssue) {
  const std::vector<Cause> causes = causes_of({"interpreter-fp8-rounding", "interpreter-bf16-truncation"});
  Planted zeroing(
      [](const Job& job, Outcome& outcome) {
        for (std::size_t b = 1; uses(job.c, "cast") && b < job.c.buffers.size(); ++b) {
          if (job.c.buffers[b].dtype != DType::F32) ImageLayout(job.c).write(outcome.image, b, {0});
        }
      },
      &interpreter());
  for (const std::string_view type : {"fp8e5", "bf16"}) {
    const Case c = sketch(fmt::format("x = tile fp32 1.999; y = cast x to={}; result y", type));
    EXPECT_THAT(claimant(interpreter(), c, causes), HasSubstr(type.substr(0, 3)));
    EXPECT_EQ(claimant(zeroing, c, causes), "none");
  }
}

TEST_F(WithTriton, ASegfaultIsNoArithmeticIssue) {
  Planted dying(
      [](const Job& job, Outcome& outcome) {
        if (uses(job.c, "fadd")) outcome = {Status::Fault, "the process ended with signal SIGSEGV"};
      },
      &interpreter());
  const Case c = sketch("x = tile bf16 1; y = fadd x x; result y");
  EXPECT_EQ(claimant(interpreter(), c, causes_of({"interpreter-bf16-arithmetic"})), "interpreter-bf16-arithmetic");
  EXPECT_EQ(claimant(dying, c, causes_of({"interpreter-bf16-arithmetic"})), "none");
}

TEST_F(WithTriton, AWrongValueMayEndInAnExceptionFurtherOn) {
  const Case c = sketch("x = tile bf16 -2; y = tile bf16 1; m = lt x y; s = xor_sum m axis=0; assume s; result s");
  EXPECT_EQ(failing_on(interpreter(), c).failure.kind, FailureKind::Fault);
  EXPECT_EQ(claimant(interpreter(), c, causes_of({"interpreter-bf16-arithmetic"})), "interpreter-bf16-arithmetic");
}

TEST_F(WithTriton, ARareFailureIsNotCuredByTakingAStatementOut) {
  const std::vector<Cause> causes = causes_of({"interpreter-fma", "interpreter-bf16-arithmetic"});
  // Only the last kernel is wrong on the interpreter, and there the planted failure comes on top.
  for (const auto& [text, planted_runs] : {std::pair{"x = tile fp32 2 3; y = fma x x x; result y", 2},
                                           {"x = tile bf16 0 0; y = fadd x x; result y", 2},
                                           {"x = tile bf16 1 0; y = fadd x x; result y", 1}}) {
    int left = planted_runs;
    Planted rare(
        [&](const Job& job, Outcome& outcome) {
          if (left-- > 0) spoil(job.c, outcome, 1, 1);
        },
        &interpreter());
    EXPECT_EQ(claimant(rare, sketch(text), causes), "none") << text;
  }
}

TEST_F(WithTriton, AFailureThatMatchingMeetsIsHandedBack) {
  const KnownIssue& issue = shipped("interpreter-fma");
  const std::string own = case_text(issue.c);
  Planted dying(
      [&](const Job& job, Outcome& outcome) {
        if (case_text(job.c) != own) outcome = {Status::Fault, "the process ended with signal SIGSEGV"};
      },
      &interpreter());
  const Match match = match_cause(dying, cuda_target(90), failing_on(dying, issue.c), {&issue.cause, 1});
  EXPECT_EQ(match.rest.value().failure.kind, FailureKind::WrongResult);
  EXPECT_EQ(match.other.value().failure.kind, FailureKind::Fault);
  EXPECT_EQ(match.other.value().backend, "interpreter");
}

TEST_F(WithTriton, AnAdoptedWrongResultSaysHowItIsWrong) {
  const FailingCase failing = failing_on(interpreter(), shipped("interpreter-fma").c);
  const Cause adopted = adoptable_issue(cause_of(failing.c, "interpreter", failing.failure), failing).cause;
  EXPECT_EQ(adopted.deviations, std::vector{Deviation::DoubleRounding});
  EXPECT_EQ(claimant(interpreter(), failing, {adopted}), adopted.id);
}

TEST_F(WithTriton, ASlowCompilationIsKnownInWhicheverPassItIsStopped) {
  const KnownIssue& slow = shipped("gather-slow");
  const Failure stopped{FailureKind::Hang, "hang while compiling, in CSE"};
  EXPECT_EQ(claimant(compiler(), {slow.c, stopped}, {slow.cause}), slow.cause.id);
}

TEST_F(WithTriton, AnIssueAboutALoopsOptionHidesNothingElseInThatLoop) {
  const auto with_body = [&](std::string_view body) {
    const Case c = sketch(fmt::format(
        "debug; x = tile fp32 0; y = while 0 2 1 x disable_licm=1 {{ i a; c = lt i 2; assert c id=1; {}; }}; result y",
        body));
    return claimant(interpreter(), c, causes_of({"interpreter-while-condition"}));
  };
  EXPECT_EQ(with_body("b = fabs x; yield b"), "interpreter-while-condition");
  EXPECT_EQ(with_body("b = fneg x; yield b"), "none");
}

TEST_F(WithTriton, AnIssueIsKnownWhenItSpoilsAStoreInItsLoopOrFollowsADot) {
  const Testbed testbed(test_settings({"cuda-sim"}));
  Backend& simulator = *testbed.find("cuda-sim");
  for (const std::string_view id : {"aliased-loop-variables", "negate-zero"}) {
    const Case c = load_case(fmt::format(TRIDIFF_SOURCE_DIR "/harness/triage/samples/cases/{}.json", id));
    EXPECT_EQ(claimant(simulator, c, causes_of({id})), id);
  }
}

TEST_F(WithTriton, AKnownExceptionIsKnownEvenIfTheRestOfItsKernelIsSlow) {
  const Case c = sketch(
      "a = tile uint32 1; b = not a; result b; r = arange start=0 shape=[32768]; x = reduce r axis=0 combine=min; "
      "result x");
  EXPECT_EQ(claimant(interpreter(), c, causes_of({"interpreter-invert-unsigned"})), "interpreter-invert-unsigned");
}

}  // namespace
}  // namespace tridiff
