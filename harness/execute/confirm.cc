#include "harness/execute/confirm.h"

#include <algorithm>
#include <cmath>

#include "oracles/judge.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

constexpr int kConvincingFailures = 6;
constexpr std::size_t kMostLaunches = 200;
constexpr std::size_t kMostCompiles = 30;

// Returns whether repeating goes on.
bool try_control(Backend& control, const Job& job, const std::vector<Expectation>& expected, const Failure& failure,
                 Confirmation& result) {
  Trial trial = try_case(control, job, expected);
  // A busy machine must not hide a regression.
  if (!result.control_failure) allow_more_time(trial, job, expected);
  if (trial.is_skipped()) {
    result.control_skip = *trial.skip();
    return false;
  }
  ++result.control.tries;
  if (!trial.failure) return true;
  result.control_failure = trial.failure;
  result.control.failed = is_same_symptom(*trial.failure, failure) ? 1 : 0;
  return result.control.failed == 0;
}

Repeats repeats_for(const Confirmation& result, std::size_t launches) {
  if (result.rate == 1) return {};
  const auto needed = static_cast<std::size_t>(std::ceil(3 / result.rate));
  // If a whole try passed, it may be the compilation that varies.
  const bool compilation_varies = result.tally.failed < result.tally.tries;
  const auto compiles = static_cast<std::size_t>(3 * result.tally.tries / std::max(result.tally.failed, 1));
  return {launches > 1 ? std::min(needed, kMostLaunches) : 1,
          compilation_varies ? std::min(compiles, kMostCompiles) : 1};
}

// For a job that ran out of time: its trial with a longer limit. Nothing if the kernel turns out not to be slow at all,
// and so had hung.
std::optional<Trial> try_with_more_time(Backend& backend, Job job, const std::vector<Expectation>& expected) {
  const bool was_short = job.time_limit == TimeLimit::Short;
  job.time_limit = was_short ? TimeLimit::Usual : TimeLimit::Long;
  const Stopwatch clock;
  Trial longer = try_case(backend, job, expected);
  const double seconds = clock.seconds();
  if (was_short || longer.ran_out_of_time()) return longer;
  // A slow kernel also misses a fifth of the limit, and has taken far longer than that.
  job.time_limit = TimeLimit::Short;
  const bool is_slow = try_case(backend, job, expected).ran_out_of_time() && seconds > 2 * (clock.seconds() - seconds);
  return is_slow ? std::optional(longer) : std::nullopt;
}

}  // namespace

void allow_more_time(Trial& trial, const Job& job, const std::vector<Expectation>& expected) {
  if (!trial.ran_out_of_time()) return;
  if (std::optional<Trial> longer = try_with_more_time(*trial.backend, job, expected)) {
    trial = std::move(*longer);
  } else if (trial.is_skipped()) {
    trial.failure = judge(job.c, 0, {}, {Outcome::Status::Hang}).value();
    trial.failure->set = trial.sets.at(trial.outcomes.size() - 1);
  }
}

bool is_same_symptom(const Failure& one, const Failure& other) {
  if (one.mismatch && other.mismatch) return true;
  if (one.kind == FailureKind::Hang) return other.kind == one.kind && other.is_in_compiler() == one.is_in_compiler();
  return one.looks_like(other);
}

std::size_t cheap_launches(Backend& backend, const Case& c, FailureKind kind) {
  constexpr std::size_t kLaunches = 32;
  return backend.device() && !c.options.debug && !Failure{kind}.needs_confirming() ? kLaunches : 1;
}

Confirmation confirm(Backend& backend, const FailingCase& failing, const ConfirmSettings& settings) {
  const Failure& failure = failing.failure;
  const bool is_hang = is_time_out(failure);
  const std::vector<Expectation> expected = expect_all(failing.c);
  Job job{failing.c, std::vector<std::size_t>(cheap_launches(backend, failing.c, failure.kind), 0)};
  job.time_limit = is_hang ? settings.hang_limit.value_or(TimeLimit::Usual) : time_limit_to_finish(failure);
  Confirmation result;
  if (const auto longer = is_hang && !settings.hang_limit ? try_with_more_time(backend, job, expected) : std::nullopt) {
    if (longer->ran_out_of_time())
      return {.tally = {1, 1}, .is_convincing = true, .failure = longer->failure.value_or(failure)};
    if (!longer->is_skipped()) return {.was_slow = true, .other = longer->failure};
  }

  int launches = 0;
  int failed_launches = 0;
  Tally& tally = result.tally;
  for (const Stopwatch clock; !result.is_convincing && tally.tries < settings.most_tries &&
                              (tally.tries < settings.unanimous || clock.seconds() < settings.seconds);) {
    if (settings.control != nullptr && !try_control(*settings.control, job, expected, failure, result)) break;
    Trial trial = try_case(backend, job, expected);
    // The interpreter's time limit is a skip, unless the kernel is known to be quick.
    if (is_hang && trial.ran_out_of_time() && !trial.failure) trial.failure = failure;
    // A kernel that only just met the limit when it failed may now miss it.
    if (!is_hang && trial.failure && !result.other && job.time_limit == TimeLimit::Usual)
      allow_more_time(trial, job, expected);
    if (trial.is_skipped()) break;
    if (trial.failure && trial.failure->needs_long_limit) job.time_limit = TimeLimit::Long;
    ++tally.tries;
    launches += static_cast<int>(trial.outcomes.size());
    if (!trial.failure) continue;
    if (!is_same_symptom(*trial.failure, failure)) {
      if (!result.other) result.other = trial.failure;
      continue;
    }
    result.failure = trial.failure;
    ++tally.failed;
    failed_launches += std::max(trial.failures, 1);
    // Each try of a hang takes the whole time limit.
    result.is_convincing = is_hang || tally.failed == kConvincingFailures ||
                           (tally.failed == tally.tries && tally.tries >= settings.unanimous);
  }
  result.rate = failed_launches == 0 ? 1.0 / (launches + 1) : static_cast<double>(failed_launches) / launches;
  result.repeats = repeats_for(result, job.sets.size());
  return result;
}

Trial try_repeatedly(Backend& backend, Job job, const std::vector<Expectation>& expected, Repeats repeats) {
  for (const std::size_t set : std::exchange(job.sets, {})) job.sets.insert(job.sets.end(), repeats.launches, set);
  if (job.trapping != 0) job.trapping = job.sets.size();
  Trial trial = try_case(backend, job, expected);
  for (std::size_t n = 1; n < repeats.compiles && trial.passed(); ++n) trial = try_case(backend, job, expected);
  return trial;
}

}  // namespace tridiff
