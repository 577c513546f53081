#include "harness/bisect/subject.h"

#include <algorithm>

#include "harness/bisect/script_step.h"
#include "harness/capture/case_files.h"
#include "harness/check/check.h"
#include "harness/execute/confirm.h"
#include "kernel/case_file/case_file.h"
#include "support/files.h"
#include "support/lists.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Result = BisectStep::Result;

constexpr Repeats kForFlakyFailure{.launches = 16, .compiles = 8};

// A message changes from release to release, and one wrong address may give a fault or a wrong value.
BisectStep step_of(const Trial& trial, Symptom& symptom) {
  if (!trial.failure)
    return trial.is_skipped() ? BisectStep{{}, Result::Skipped, trial.skip_text()} : BisectStep{{}, Result::Good};
  const Failure& failure = *trial.failure;
  return symptom.step_for(failure.is_in_compiler() ? "compiling" : "running",
                          fmt::format("{} on {}{}{}", name_of(failure.kind), trial.backend->name(),
                                      failure.signature.empty() ? "" : ": ", failure.signature));
}

Trial try_on(const Testbed& testbed, Backend& backend, const Case& c, Repeats repeats) {
  if (const std::optional<Skip> skip = testbed.why_not(backend, c)) return {&backend, {0}, {Outcome::skipped(*skip)}};
  const std::vector<Expectation> expected = expect_all(c);
  Trial trial = try_repeatedly(backend, {c, c.all_sets()}, expected, repeats);
  allow_more_time(trial, {c, trial.sets}, expected);
  if (trial.failure) testbed.check_machine(backend);
  return trial;
}

// Finds the backend on which it fails, and how many tries that takes.
BisectStep test_first(const Testbed& testbed, const BisectSubject& subject, Symptom& symptom) {
  const Case& c = subject.c.value();
  BisectStep step{{}, Result::Skipped, "no backend in use is one that the finding is about"};
  for (const Repeats repeats : {Repeats(), kForFlakyFailure}) {
    for (const auto& backend : testbed.backends()) {
      if (!subject.sides.empty() && !contains(subject.sides, std::string(backend->info().implementation))) continue;
      const Trial trial = try_on(testbed, *backend, c, {backend->device() ? repeats.launches : 1, repeats.compiles});
      if (const BisectStep own = step_of(trial, symptom); own.result != Result::Skipped || step.result != Result::Good)
        step = own;
      if (!trial.failure) continue;
      const Repeats needed = confirm(*backend, FailingCase::of(c, *trial.failure, backend->name())).repeats;
      // Those show it 19 times in 20, and a bisection needs a dozen right answers.
      const std::size_t more = needed.launches * needed.compiles > 1 ? 2 : 1;
      symptom = {symptom.kind, false, std::string(backend->name()), needed.launches, more * needed.compiles};
      return step;
    }
  }
  return step;
}

}  // namespace

BisectStep Symptom::step_for(const std::string& failure, const std::string& detail) {
  if (kind.empty()) kind = failure;
  if (failure == kind) return {{}, Result::Bad, detail};
  return {{}, Result::Skipped, "it fails in another way: " + detail};
}

BisectSubject::BisectSubject(const std::string& named, ScriptRunSettings settings)
    : path(named), how(std::move(settings)) {
  if (named.ends_with(".py")) {
    digest = stable_hash(read_file(named, kMaxCaseFileBytes));
    return;
  }
  const std::filesystem::path file = case_file_in(named);
  c = load_defined_case(file);
  digest = stable_hash(case_text(*c));
  if (file != named && std::filesystem::exists(file.parent_path() / kKnownIssueFile))
    sides = KnownIssue::load(named).sides;
}

ScriptRun BisectSubject::run_script(const TestbedSettings& machine) const {
  ScriptRunSettings settings = how;
  settings.checks_on = simulated_arch(machine);
  settings.recorder.jobs = machine.jobs != 0 ? machine.jobs : usable_cores();
  settings.recorder.baseline = good_launches;
  return run_user_script(Toolchain::probe(machine.installation, machine.toolchain), {{path}}, settings);
}

BisectStep BisectSubject::test(const TestbedSettings& machine, Symptom& symptom) const {
  if (!c) return step_of(run_script(machine), symptom);
  if (symptom.backend.empty()) return test_first(Testbed(machine), *this, symptom);
  TestbedSettings settings = machine;
  settings.backends = {symptom.backend};
  const Testbed testbed(settings);
  return step_of(try_on(testbed, *testbed.backends().front(), *c, {symptom.launches, symptom.compiles}), symptom);
}

}  // namespace tridiff
