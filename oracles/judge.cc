#include "oracles/judge.h"

#include "kernel/program/op.h"
#include "oracles/signature.h"

namespace tridiff {
namespace {

Failure compile_hang(const std::string& pass) {
  return {FailureKind::Hang, pass.empty() ? "hang while compiling" : "hang while compiling, in " + pass,
          "A valid kernel must compile."};
}

std::optional<Failure> judge_outcome(const Case& c, std::size_t set, const Expectation& expected,
                                     const Outcome& outcome) {
  using Status = Outcome::Status;
  switch (outcome.status) {
    case Status::Compiled:
    case Status::Skipped: return {};
    case Status::CompileCrash:
      return Failure{FailureKind::CompileCrash, crash_signature(outcome.log), "A valid kernel must compile."};
    case Status::CompileHang: return compile_hang(failed_pass(outcome.log));
    case Status::Fault:
      return Failure{FailureKind::Fault, crash_signature(outcome.log),
                     "A kernel without undefined behaviour must run."};
    case Status::Hang:
      return Failure{FailureKind::Hang, "hang while running", "A kernel whose loops all end must end."};
    case Status::Deadlock:
      return Failure{FailureKind::Hang, "hang while running", "Every wait at a barrier must come to an end."};
    case Status::Race: return race_in(outcome.simulation->race.place);
    case Status::Trapped: return judge_traps(expected.traps, outcome);
    case Status::Ran: break;
  }
  if (auto failure = judge_traps(expected.traps, outcome)) return failure;
  std::optional<Failure> failure = judge_image(c, set, expected, outcome.image);
  if (!failure && outcome.capability == 90) failure = judge_dots(c, set, expected, outcome.image);
  return outcome.simulation ? judge_simulation(c, set, expected, outcome, std::move(failure)) : failure;
}

bool approximates(const Program& program) {
  bool found = false;
  walk(program.kernel, [&](const Statement& statement) { found |= statement.op->approximates; });
  return found;
}

}  // namespace

const Accuracy& accuracy_of(std::string_view backend, const Options& options) {
  return is_interpreter(backend) ? interpreter_accuracy(options) : device_accuracy(options);
}

std::optional<Failure> judge_on(std::string_view backend, const Case& c, std::size_t set, const Expectation& expected,
                                Outcome& outcome) {
  const Accuracy& accuracy = accuracy_of(backend, c.options);
  const bool has_results = outcome.status == Outcome::Status::Ran || outcome.status == Outcome::Status::Trapped;
  std::string reason;
  try {
    std::optional<Failure> failure = judge(c, set, expected, outcome);
    // The backend's bounds include the device's, so the model runs again only for a failure that they may explain.
    if (!failure || !has_results || &accuracy == &device_accuracy(c.options) || !approximates(c.program))
      return failure;
    return judge(c, set, expect(c, set, accuracy), outcome);
  } catch (const Undecided& error) {
    reason = error.what();
  } catch (const UndefinedBehaviour&) {
    reason =
        "an address, a mask or a branch depends on the last digits of a math function, which NumPy may round otherwise";
  }
  outcome = Outcome::skipped({Skip::Reason::NotJudged, std::move(reason)});
  return {};
}

std::optional<Failure> judge_image(const Case& c, std::size_t set, const Expectation& expected,
                                   const std::string& image) {
  if (auto failure = judge_memory(c, set, expected, image)) return failure;
  return judge_atomics(c, set, expected, image);
}

std::optional<Failure> judge(const Case& c, std::size_t set, const Expectation& expected, const Outcome& outcome) {
  std::optional<Failure> failure = judge_outcome(c, set, expected, outcome);
  if (failure) {
    failure->set = set;
    failure->log = outcome.log;
    if (outcome.simulation && !outcome.simulation->caveat.empty()) failure->rule += " " + outcome.simulation->caveat;
  }
  return failure;
}

}  // namespace tridiff
