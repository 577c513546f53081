#include "oracles/judge.h"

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
    case Status::Trapped: return judge_traps(expected.traps, outcome);
    case Status::Ran: break;
  }
  if (auto failure = judge_traps(expected.traps, outcome)) return failure;
  if (auto failure = judge_memory(c, set, expected, outcome.image)) return failure;
  return judge_atomics(c, set, expected, outcome.image);
}

}  // namespace

std::optional<Failure> judge(const Case& c, std::size_t set, const Expectation& expected, const Outcome& outcome) {
  std::optional<Failure> failure = judge_outcome(c, set, expected, outcome);
  if (failure) {
    failure->set = set;
    failure->log = outcome.log;
  }
  return failure;
}

}  // namespace tridiff
