#include "harness/capture/reference.h"

#include <algorithm>
#include <cmath>

#include "backends/core/image.h"
#include "harness/capture/assess.h"
#include "harness/execute/confirm.h"
#include "kernel/program/own_source.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

// Nothing is known of the precision in which it computes, so this is generous.
constexpr double kTolerance = 0.02;
constexpr std::size_t kRepeats = 3;

Allowed near(DType type, Bits bits, double scale) {
  const double value = decode(type, bits);
  if (!std::isfinite(value)) return Allowed::computed(type, bits);
  const double reach = kTolerance * (std::abs(value) + scale);
  return widen(type, Allowed::range(encode(type, value - reach), encode(type, value + reach)), 1);
}

double mean_size(DType type, const std::vector<Bits>& data) {
  double total = 0;
  for (const Bits bits : data) total += std::isfinite(decode(type, bits)) ? std::abs(decode(type, bits)) : 0;
  return total / static_cast<double>(data.size());
}

Expectation::Contents contents_like(const Case& c, std::size_t buffer, const std::vector<Outcome>& runs) {
  const ImageLayout layout(c);
  const DType type = c.buffers[buffer].dtype;
  std::vector<Bits> data(static_cast<std::size_t>(c.buffers[buffer].size));
  bool repeats = true;
  for (std::size_t i = 0; i < data.size(); ++i) data[i] = layout.read(runs[0].image, buffer, i);
  for (const Outcome& run : runs) {
    for (std::size_t i = 0; !is_float(type) && i < data.size(); ++i)
      repeats &= layout.read(run.image, buffer, i) == data[i];
  }
  // A float that is rounded otherwise may change an integer by any amount.
  const bool has_floats =
      std::ranges::any_of(c.params(), [&](ValueId id) { return is_float(c.program.type(id).dtype); });
  const double scale = is_float(type) ? mean_size(type, data) : 0;
  Expectation::Contents contents{Tile(data.size()), std::vector<bool>(data.size(), true), 0, std::ssize(data) - 1};
  for (std::size_t i = 0; i < data.size(); ++i) {
    const Allowed allowed = is_float(type) ? near(type, data[i], scale) : Allowed::exact(data[i]);
    contents.allowed.set(i, {allowed});
    for (const Outcome& run : runs) repeats &= allows(type, allowed, layout.read(run.image, buffer, i));
  }
  if (repeats && (is_float(type) || !has_floats)) return contents;
  for (std::size_t i = 0; i < data.size(); ++i) contents.allowed.set(i, {Allowed::any()});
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
  const std::vector<Outcome> runs = backend.run({c, std::vector<std::size_t>(backend.device() ? kRepeats : 1, 0)});
  if (std::ranges::any_of(runs, [](const Outcome& run) { return run.status != Status::Ran; })) return c;
  Expectation reference;
  for (std::size_t b = 0; b < c.buffers.size(); ++b) reference.buffers.push_back(contents_like(c, b, runs));
  OwnSource source = *c.source;
  source.reference = std::make_shared<const Expectation>(std::move(reference));
  attach(c, std::move(source));
  return c;
}

bool holds_output(const Case& c) {
  if (!is_unjudged(c)) return !assess(c).precision.holds_nothing();
  if (!c.source->reference) return true;  // it was only compiled
  bool leaves_out = false;
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const Tile& held = c.source->reference->buffers[b].allowed;
    for (std::size_t i = 0; i < held.size(); ++i) {
      leaves_out |= held.allowed(i).is_unknown();
      const Bits before = initial_bits(c, 0, {b, static_cast<std::int64_t>(i)});
      if (!allows(c.buffers[b].dtype, held.allowed(i), before)) return true;
    }
  }
  return !leaves_out;
}

CaseTrials compare_options(const Testbed& testbed, const Case& c) {
  CaseTrials verdict{expect_all(c), {}};
  for (const auto& backend : testbed.backends()) verdict.trials.push_back(compare_on(*backend, c));
  return verdict;
}

}  // namespace tridiff
