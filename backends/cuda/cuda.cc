// The `cuda-compile` backend, and the `cuda` backend, which launches what that compiles.
#include <algorithm>
#include <set>

#include "backends/core/compiler.h"
#include "backends/core/gpu.h"
#include "backends/core/request.h"
#include "backends/cuda/soft_trap.h"
#include "support/text.h"

namespace tridiff {
namespace {

// Each holds a CUDA context. A few keep the device busy; the others cover for those that restart.
constexpr std::size_t kMostRunners = 5;  // for each GPU

Device ask_device(WorkerPool& runners, const Installation& installation) {
  if (!std::filesystem::exists(installation.cuda_runner())) throw NoDevice("this tridiff was built without CUDA");
  const WorkerPool::Lease runner = runners.lease();
  const Json& greeting = runner->greeting();
  if (greeting.contains("no_device")) throw NoDevice("{}", greeting["no_device"].get<std::string>());
  Device gpu{greeting.at("name"), greeting.at("capability"), greeting.at("driver")};
  require_supported_gpu(gpu);
  return gpu;
}

class Cuda final : public CompilingBackend {
 public:
  explicit Cuda(const BackendSettings& settings)
      : runner_(settings.toolchain.installation.cuda_runner()),
        scratch_(settings.scratch),
        cancelled_(settings.cancelled),
        // One work queue in place of eight makes a context quicker to create.
        runners_({{runner_}, {{"CUDA_DEVICE_MAX_CONNECTIONS", "1"}}}, scratch_, 1, settings.cancelled),
        device_(ask_device(runners_, settings.toolchain.installation)),
        compiler_(make_compiler(settings, device_.capability)) {
    const Json greeting = runners_.lease()->greeting();
    const std::size_t gpus = greeting.value("devices", std::size_t{1});
    // In exclusive compute mode a GPU takes one context.
    runners_.set_most(std::min(settings.jobs, greeting.value("exclusive", false) ? gpus : kMostRunners * gpus));
    runners_.spread(gpus);
  }

  std::string_view name() const override { return "cuda"; }
  std::optional<Device> device() override { return device_; }
  Compiler& compiler() override { return *compiler_; }

  bool can_sanitize() const override { return !find_program("compute-sanitizer").empty(); }
  std::string remark() const override { return can_sanitize() ? "with compute-sanitizer" : ""; }

  std::vector<Outcome> launch(const Job& job, const Compilation& compiled) override {
    return job.trapping != 0 ? launch_softly(job, compiled) : launch_as_compiled(job, compiled);
  }

 private:
  // The sets that may well trap get soft traps. Whatever else those do is left to the compiled code.
  std::vector<Outcome> launch_softly(const Job& job, const Compilation& compiled) {
    Compilation soft = compiled;
    soft.ptx = with_soft_traps(compiled.ptx);
    soft.cubin = soft.ptx.empty() ? "" : compiler_->assemble(job, soft.ptx);
    if (soft.cubin.empty()) return launch_as_compiled(job, compiled);
    Job part = job;
    part.sets.resize(job.sets.size() - job.trapping);
    std::vector<Outcome> outcomes = launch_as_compiled(part, compiled);
    const auto goes_on = [&] {
      const Outcome::Status last = outcomes.empty() ? Outcome::Status::Ran : outcomes.back().status;
      return outcomes.size() < job.sets.size() && (last == Outcome::Status::Ran || last == Outcome::Status::Trapped);
    };
    while (goes_on()) {
      part.sets = {job.sets[outcomes.size()]};
      Outcome outcome = launch_as_compiled({job.c, part.sets, {}, TimeLimit::Short}, soft).front();
      const bool has_trapped = outcome.status == Outcome::Status::Ran && outcome.log.starts_with(kAssertionStart);
      if (has_trapped) outcome.status = Outcome::Status::Trapped;
      outcomes.push_back(has_trapped ? std::move(outcome) : launch_as_compiled(part, compiled).front());
    }
    return outcomes;
  }

  std::vector<Outcome> launch_as_compiled(const Job& job, const Compilation& compiled) {
    std::vector<Outcome> outcomes;
    if (job.sanitize) {
      WorkerPool sanitized({{"compute-sanitizer", "--print-limit", "4", runner_}}, scratch_, 1, cancelled_);
      sanitized.run([&](Worker& runner) { outcomes = launch_on(runner, job, compiled); });
    } else {
      runners_.run([&](Worker& runner) { outcomes = launch_on_healthy(runner, job, compiled); });
    }
    return outcomes;
  }

  // The first kernel that ran, which is the self-test's.
  struct Canary {
    Case c;
    Compilation compiled;
  };

  std::vector<Outcome> launch_on_healthy(Worker& runner, const Job& job, const Compilation& compiled) {
    std::unique_lock lock(mutex_);
    const bool is_suspect = suspects_.contains(&runner) && canary_;
    lock.unlock();
    if (is_suspect) check_health(runner);
    std::vector<Outcome> outcomes = launch_on(runner, job, compiled);
    if (outcomes.empty()) return outcomes;
    const Outcome::Status last = outcomes.back().status;
    lock.lock();
    suspects_.erase(&runner);
    if (last == Outcome::Status::Fault || last == Outcome::Status::Hang) suspects_.insert(&runner);
    if (last == Outcome::Status::Ran && !canary_) canary_ = {job.c.with_input(job.sets.front()), compiled};
    return outcomes;
  }

  // A fault or a hang was the kernel's doing only if the same GPU still runs other kernels. That is checked before
  // the runner's next job, by when the runner has restarted.
  void check_health(Worker& runner) {
    const auto attempt = [&] { return launch_on(runner, {canary_->c, {0}}, canary_->compiled).back(); };
    if (attempt().status == Outcome::Status::Ran) return;
    const std::string gpu = runner.greeting().value("gpu", "the GPU");
    if (const Outcome outcome = attempt(); outcome.status != Outcome::Status::Ran) {
      throw CannotTest(
          "{} failed its self-test after a fault, with '{:.200}'; reset it, or leave it out of "
          "CUDA_VISIBLE_DEVICES",
          gpu, trim(outcome.log));
    }
  }

  std::vector<Outcome> launch_on(Worker& runner, const Job& job, const Compilation& compiled) {
    std::vector<Outcome> outcomes = run_sets(runner, job, kLaunchSeconds, [&](std::size_t first) {
      Json request = describe_job(job, first);
      request["kernel"] = Json::parse(compiled.launch);
      request["prints"] = job.c.options.debug;
      request["driver_loads_cubins"] = driver_loads_cubins_.load();
      runner.send(std::move(request), images_of(job, first) + compiled.cubin);
      return std::nullopt;
    });
    if (!outcomes.empty() && outcomes.front().status == Outcome::Status::Ran) driver_loads_cubins_ = true;
    for (Outcome& outcome : outcomes) outcome.capability = device_.capability;
    return outcomes;
  }

  std::string runner_;
  std::filesystem::path scratch_;
  const std::atomic<bool>* cancelled_;
  WorkerPool runners_;
  Device device_;
  std::unique_ptr<Compiler> compiler_;
  // Until the driver has loaded one cubin of this toolchain, a refusal means that the driver is too old.
  std::atomic<bool> driver_loads_cubins_ = false;
  std::mutex mutex_;
  std::optional<Canary> canary_;  // is set once
  std::set<const Worker*> suspects_;
};

std::unique_ptr<Backend> make_cuda(const BackendSettings& settings) { return std::make_unique<Cuda>(settings); }

std::unique_ptr<Backend> make_cuda_compile(const BackendSettings& settings) {
  return make_compiler(settings, settings.capability);
}

}  // namespace

extern const BackendInfo kCudaBackend{
    .name = "cuda",
    .implementation = "cuda",
    .distribution = Distribution::Upstream,
    .execution = Execution::Device,
    .default_use = DefaultUse::WithDevice,
    .shows_code = true,
    .runs_bundles = true,
    .needs = "It needs an NVIDIA GPU of sm_80 or later, and its driver.",
    .make = make_cuda,
};

extern const BackendInfo kCudaCompileBackend{
    .name = "cuda-compile",
    .implementation = "cuda",
    .distribution = Distribution::Upstream,
    .execution = Execution::None,
    .shows_code = true,
    .runs_bundles = true,
    .needs = "It needs a toolchain with Triton and NumPy: pip install triton==3.6.0 'numpy<2.4'.",
    .make = make_cuda_compile,
};

}  // namespace tridiff
