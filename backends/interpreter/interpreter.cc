// The `interpreter` backend: Triton's own interpreter, on NumPy.
#include "backends/core/request.h"

namespace tridiff {
namespace {

// The interpreter is slow on some ops by design, so running out of this is a skip, not a hang.
constexpr double kProcessorSeconds = 1;

class Interpreter final : public Backend {
 public:
  explicit Interpreter(const BackendSettings& settings)
      : workers_(settings.toolchain.worker("interpret.py"), settings.scratch, settings.jobs, settings.cancelled) {}

  std::string_view name() const override { return "interpreter"; }

  std::vector<Outcome> run(const Job& job) override {
    const WorkerPool::Lease worker = workers_.lease();
    // A user's kernel is larger than a generated one.
    const double seconds = kProcessorSeconds * (job.c.source ? 10 : 1);
    return run_sets(*worker, job, 30 * seconds, [&](std::size_t first) {
      Json request = describe_job(job, first);
      request["processor_seconds"] = job.limit(seconds);
      worker->send(std::move(request), images_of(job, first));
      return std::nullopt;
    });
  }

 private:
  WorkerPool workers_;
};

std::unique_ptr<Backend> make_interpreter(const BackendSettings& settings) {
  return std::make_unique<Interpreter>(settings);
}

}  // namespace

extern const BackendInfo kInterpreterBackend{
    .name = "interpreter",
    .implementation = "interpreter",
    .execution = Execution::Interpreter,
    .default_use = DefaultUse::Always,
    .needs = "It needs a toolchain with Triton and NumPy: pip install triton==3.6.0 'numpy<2.4'.",
    .make = make_interpreter,
};

}  // namespace tridiff
