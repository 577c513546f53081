// The backends that need triton-ascend and no NPU: `ascend-compile`, which compiles as far as the
// machine's tools go, and `ascend-cpu`, which runs the fork's linalg on the host.
#include "backends/core/request.h"

namespace tridiff {
namespace {

// The second half of the compiler tries several times to fit a kernel on the chip.
constexpr double kAscendCompileSeconds = 3 * kCompileSeconds;

WorkerPool workers_for(const BackendSettings& settings, std::string_view script) {
  Command command = settings.toolchain.worker(script);
  command.arguments.push_back(settings.chip);
  return {command, settings.scratch, settings.jobs, settings.cancelled};
}

class AscendCompile final : public Backend {
 public:
  explicit AscendCompile(const BackendSettings& settings)
      : chip_(settings.chip),
        parts_(settings.toolchain.ascend.value_or(AscendParts())),
        workers_(workers_for(settings, "ascend_compile.py")) {
    workers_.lease()->greeting();
  }

  std::string_view name() const override { return "ascend-compile"; }

  std::string remark() const override {
    const char* const last_stage = parts_.cann.empty() ? "HIVM IR" : "CANN's tools go";
    return fmt::format("compiles for {} as far as {}, and runs nothing", chip_,
                       parts_.bishengir.empty() ? "linalg" : last_stage);
  }

  std::vector<Outcome> run(const Job& job) override {
    const WorkerPool::Lease worker = workers_.lease();
    if (job.needs_fresh_worker()) worker->replace();
    worker->send(describe_job(job));
    // Each stage reports as it ends, so that what was reached is known whatever comes next.
    std::vector<std::string> features;
    Reply reply = worker->receive(job.limit(kAscendCompileSeconds));
    for (; reply.status == "stage"; reply = worker->receive(job.limit(kAscendCompileSeconds)))
      for (const Json& feature : reply.header.at("features")) features.push_back(feature);
    Outcome outcome{Outcome::Status::Compiled};
    if (reply.status == "compiled") {
      outcome.code = {reply.header.at("digest"), reply.header.at("seconds")};
    } else {
      outcome = compile_failure(std::move(reply));
    }
    outcome.features = std::move(features);
    return {outcome};
  }

 private:
  std::string chip_;
  AscendParts parts_;
  WorkerPool workers_;
};

class AscendCpu final : public Backend {
 public:
  explicit AscendCpu(const BackendSettings& settings) : workers_(workers_for(settings, "ascend_cpu.py")) {
    workers_.lease()->greeting();
  }

  std::string_view name() const override { return "ascend-cpu"; }
  std::string remark() const override { return "runs the fork's linalg on this machine's processor"; }

  std::vector<Outcome> run(const Job& job) override {
    const WorkerPool::Lease worker = workers_.lease();
    return run_sets(*worker, job, kLaunchSeconds, [&](std::size_t first) -> std::optional<Outcome> {
      worker->send(describe_job(job, first), images_of(job, first));
      Reply reply = worker->receive(job.limit(kAscendCompileSeconds));
      if (reply.status == "compiled") return {};
      return compile_failure(std::move(reply));
    });
  }

 private:
  WorkerPool workers_;
};

std::unique_ptr<Backend> make_ascend_compile(const BackendSettings& settings) {
  return std::make_unique<AscendCompile>(settings);
}

std::unique_ptr<Backend> make_ascend_cpu(const BackendSettings& settings) {
  return std::make_unique<AscendCpu>(settings);
}

}  // namespace

extern const BackendInfo kAscendCompileBackend{
    .name = "ascend-compile",
    .implementation = "ascend",
    .distribution = Distribution::Ascend,
    .execution = Execution::None,
    .default_use = DefaultUse::WithoutDevice,
    .shows_code = true,
    .needs = "It needs triton-ascend and ascendnpu-ir: run scripts/ascend-toolchain DIR.",
    .make = make_ascend_compile,
};

extern const BackendInfo kAscendCpuBackend{
    .name = "ascend-cpu",
    .implementation = "ascend",
    .distribution = Distribution::Ascend,
    .execution = Execution::Host,
    .skips_stages = true,
    .needs = "It needs triton-ascend and ascendnpu-ir: run scripts/ascend-toolchain DIR.",
    .make = make_ascend_cpu,
};

}  // namespace tridiff
