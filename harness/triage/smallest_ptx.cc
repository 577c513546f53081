#include "harness/triage/smallest_ptx.h"

#include "backends/core/image.h"
#include "backends/simulator/cuda_sim.h"
#include "harness/reduce/ptx_reducer.h"
#include "harness/triage/cause.h"
#include "oracles/judge.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;

// Launches other PTX in the place of a case's own.
class Comparison {
 public:
  Comparison(CompilingBackend& device, const FailingCase& failing)
      : device_(device),
        job_{failing.c, {0}, {}, TimeLimit::Short},
        unoptimized_{failing.c, {0}, {{{std::string(kOptimizers[0].off), "1"}}}, TimeLimit::Short},
        faults_(failing.failure.kind == FailureKind::Fault),
        compiled_(device.compiler().compile({failing.c, {0}})) {}

  const std::string& own_ptx() const { return compiled_.ptx; }

  // False if the simulator does not finish the case's own PTX.
  bool prepare() {
    const std::optional<ptx::Result> result = compiled_.ptx.empty() ? std::nullopt : trace(compiled_);
    if (!result) return false;
    own_ = *result;
    const Job usual{job_.c, {0}, unoptimized_.switches};
    const Compilation plain = device_.compiler().compile(usual);
    needs_optimizer_ = plain.outcome.status == Status::Compiled &&
                       !judge_on(device_.name(), job_.c, 0, expect(job_.c, 0), device_.launch(usual, plain).front());
    return true;
  }

  // A sentence, or nothing if the PTX does not show the bug.
  std::string disagreement(const std::string& ptx) const {
    Compilation other = compiled_;
    other.ptx = ptx;
    const std::optional<std::string> wanted = determined_image(other);
    const std::optional<Outcome> got = wanted ? launch(job_, other) : std::nullopt;
    if (!wanted || !got || got->status != (faults_ ? Status::Fault : Status::Ran)) return {};
    std::string sentence =
        faults_ ? "The device faults, although every access is valid." : difference(*wanted, got->image);
    if (sentence.empty() || !needs_optimizer_) return sentence;
    // This also guards against an edit whose harm the simulator does not see.
    const std::optional<Outcome> plain = launch(unoptimized_, other);
    const bool is_right = plain && plain->status == Status::Ran && difference(*wanted, plain->image).empty();
    return is_right ? sentence + "\nIt is right with ptxas --opt-level 0." : "";
  }

 private:
  std::optional<ptx::Result> trace(const Compilation& compilation) const try {
    ptx::Result result = trace_launch(job_, compilation, 0);
    return result.end == ptx::Result::End::Finished ? std::optional(std::move(result)) : std::nullopt;
  } catch (const ptx::Refusal&) {
    return {};
  }

  // It may read what was never written only if Triton's own PTX does, and then the result must not depend on that.
  std::optional<std::string> determined_image(const Compilation& compilation) const {
    const std::optional<ptx::Result> result = trace(compilation);
    if (!result || result->freedoms != 0 || !result->stray_access.empty()) return {};
    for (const auto unwritten : {&ptx::Result::uninitialized_register, &ptx::Result::uninitialized_shared}) {
      if (!((*result).*unwritten).empty() && (own_.*unwritten).empty()) return {};
    }
    Outcome outcome = simulate(job_, compilation).front();
    if (outcome.status != Status::Ran || !outcome.simulation->variants.empty()) return {};
    return std::move(outcome.image);
  }

  std::optional<Outcome> launch(const Job& job, Compilation compilation) const {
    compilation.cubin = device_.compiler().assemble(job, compilation.ptx);
    if (compilation.cubin.empty()) return {};
    return device_.launch(job, compilation).front();
  }

  // PTX leaves the bits of a NaN open.
  std::string difference(const std::string& wanted, const std::string& got) const {
    const Case& c = job_.c;
    const ImageLayout layout(c);
    for (std::size_t buffer = 0; buffer < c.buffers.size() && wanted != got; ++buffer) {
      const DType type = c.buffers[buffer].dtype;
      for (std::size_t i = 0; std::cmp_less(i, c.buffers[buffer].size); ++i) {
        const Bits right = layout.read(wanted, buffer, i);
        const Bits actual = layout.read(got, buffer, i);
        if (right == actual || (is_nan(type, right) && is_nan(type, actual))) continue;
        return fmt::format("Element {} of {} must be {}, and the device gives {}.", i, buffer_name(c, buffer),
                           describe(type, right), describe(type, actual));
      }
    }
    return {};
  }

  CompilingBackend& device_;
  Job job_;
  Job unoptimized_;
  bool faults_;
  Compilation compiled_;
  ptx::Result own_;
  bool needs_optimizer_ = false;
};

}  // namespace

std::string smallest_ptx(CompilingBackend& device, const FailingCase& failing, std::size_t threads, double seconds) {
  const Stopwatch stopwatch;
  Comparison comparison(device, failing);
  if (!comparison.prepare()) return {};
  const std::string ptx = reduce_ptx(
      comparison.own_ptx(), [&](const std::string& text) { return !comparison.disagreement(text).empty(); },
      [&] { return stopwatch.seconds() > seconds; }, threads);
  const std::string disagreement = comparison.disagreement(ptx);
  if (disagreement.empty()) return {};
  return indent(fmt::format(
                    "This has {}, where the kernel's PTX has {}. It takes the same launch as repro.py makes.\n{}\n",
                    counted(static_cast<std::int64_t>(count_instructions(ptx)), "instruction"),
                    count_instructions(comparison.own_ptx()), disagreement),
                "// ") +
         ptx;
}

}  // namespace tridiff
