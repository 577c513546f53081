#include "harness/capture/reference.h"

#include <algorithm>

#include "backends/core/image.h"
#include "harness/execute/confirm.h"
#include "kernel/program/own_source.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

constexpr std::size_t kRepeats = 3;

// The buffer as the first run left it, or anything if the runs differ in it.
Expectation::Contents contents_like(const Case& c, std::size_t buffer, const std::vector<Outcome>& runs) {
  const ImageLayout layout(c);
  const auto size = static_cast<std::size_t>(c.buffers[buffer].size);
  bool repeats = true;
  for (const Outcome& run : runs) {
    for (std::size_t i = 0; i < size; ++i)
      repeats &= layout.read(run.image, buffer, i) == layout.read(runs[0].image, buffer, i);
  }
  Expectation::Contents contents{Tile(size), std::vector<bool>(size, true), 0, c.buffers[buffer].size - 1};
  for (std::size_t i = 0; i < size; ++i)
    contents.allowed.set(i, {repeats ? Allowed::exact(layout.read(runs[0].image, buffer, i)) : Allowed::any()});
  return contents;
}

std::vector<std::pair<std::string, Options>> other_options(const Options& own) {
  std::vector<std::pair<std::string, Options>> others;
  for (const int warps : {own.num_warps / 2, own.num_warps * 2}) {
    if (warps < 1 || warps > 16) continue;
    others.emplace_back(fmt::format("num_warps={}", warps), own).second.num_warps = warps;
  }
  const int stages = own.num_stages > 1 ? 1 : 2;
  others.emplace_back(fmt::format("num_stages={}", stages), own).second.num_stages = stages;
  return others;
}

Trial try_patiently(Backend& backend, const Case& c) {
  const std::vector<Expectation> expected = expect_all(c);
  Trial trial = try_case(backend, {c, {0}}, expected);
  allow_more_time(trial, {c, {0}}, expected);
  return trial;
}

Trial compare_on(Backend& backend, const Case& c) {
  const auto skipped = [&](std::string why) {
    return Trial{&backend, {0}, {Outcome::skipped({Skip::Reason::NotJudged, std::move(why)})}};
  };
  if (backend.is_interpreter())
    return skipped("the model cannot judge the kernel, and the interpreter has no launch options to compare");
  Trial own = try_patiently(backend, c);
  if (own.failure && own.failure->log.find("CompilationError") != std::string::npos)
    return skipped("Triton's front end refuses the kernel");
  if (own.failure && !own.failure->is_in_compiler())
    own.failure->rule += " The model cannot judge this kernel, so either the compiler or the kernel is wrong.";
  if (!own.passed()) return own;
  Case other = with_reference(backend, c);
  for (const auto& [name, options] : other_options(c.options)) {
    other.options = options;
    Trial trial = try_patiently(backend, other);
    if (!trial.failure) continue;
    trial.failure->rule = fmt::format("It must do with {} what it does with its own launch options.{}", name,
                                      trial.failure->is_in_compiler() ? "" : " The compiler or the kernel is wrong.");
    return trial;
  }
  if (backend.only_compiles()) return own;
  return skipped(
      "the model cannot judge the kernel; other launch options showed no error, which does not make it right");
}

}  // namespace

Case with_reference(Backend& backend, Case c) {
  // Other bits of a float may be just as right, and may change an integer that follows from them by any amount.
  if (std::ranges::any_of(c.params(), [&](ValueId id) { return is_float(c.program.type(id).dtype); })) return c;
  const std::vector<Outcome> runs = backend.run({c, std::vector<std::size_t>(backend.device() ? kRepeats : 1, 0)});
  if (std::ranges::any_of(runs, [](const Outcome& run) { return run.status != Status::Ran; })) return c;
  Expectation reference;
  for (std::size_t b = 0; b < c.buffers.size(); ++b) reference.buffers.push_back(contents_like(c, b, runs));
  OwnSource source = *c.source;
  source.reference = std::make_shared<const Expectation>(std::move(reference));
  attach(c, std::move(source));
  return c;
}

CaseTrials compare_options(const Testbed& testbed, const Case& c) {
  CaseTrials verdict{expect_all(c), {}};
  for (const auto& backend : testbed.backends()) verdict.trials.push_back(compare_on(*backend, c));
  return verdict;
}

}  // namespace tridiff
