// The `cuda-compile` backend, and the `cuda` backend, which launches what that compiles.
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "backends/request.h"
#include "kernel/text.h"

namespace tridiff {
namespace {

// Each holds a CUDA context. A few keep the device busy; the others cover for those that restart.
constexpr std::size_t kMostRunners = 5;

class Compiler final : public Backend {
 public:
  Compiler(const BackendSettings& settings, int capability)
      : workers_(command(settings.toolchain, capability), settings.scratch, settings.jobs, settings.cancelled) {}

  std::string_view name() const override { return "cuda-compile"; }

  std::vector<Outcome> run(const Job& job) override {
    Reply reply = compile(job);
    if (reply.status != "compiled") return {compile_failure(std::move(reply))};
    return {{.status = Outcome::Status::Compiled, .features = reply.header.at("features")}};
  }

  std::vector<std::string> passes() override { return workers_.lease()->greeting().at("passes"); }

  Reply compile(const Job& job) {
    const WorkerPool::Lease worker = workers_.lease();
    if (job.is_alone()) worker->replace();
    worker->send(describe_job(job));
    return worker->receive(job.limit(kCompileSeconds));
  }

 private:
  static Command command(const Toolchain& toolchain, int capability) {
    Command command = toolchain.worker("compile.py");
    command.arguments.push_back(std::to_string(capability));
    return command;
  }

  WorkerPool workers_;
};

Device ask_device(WorkerPool& runners, const Installation& installation) {
  if (!std::filesystem::exists(installation.cuda_runner())) throw NoDevice("this tridiff was built without CUDA");
  const WorkerPool::Lease runner = runners.lease();
  const Json& greeting = runner->greeting();
  if (greeting.contains("no_device")) throw NoDevice("{}", greeting["no_device"].get<std::string>());
  return {greeting.at("name"), greeting.at("capability"), greeting.at("driver")};
}

class Cuda final : public Backend {
 public:
  explicit Cuda(const BackendSettings& settings)
      : runner_(settings.toolchain.installation.cuda_runner()),
        scratch_(settings.scratch),
        cancelled_(settings.cancelled),
        // One work queue in place of eight makes a context quicker to create.
        runners_({{runner_}, {{"CUDA_DEVICE_MAX_CONNECTIONS", "1"}}}, scratch_, std::min(settings.jobs, kMostRunners),
                 settings.cancelled),
        device_(ask_device(runners_, settings.toolchain.installation)),
        compiler_(settings, device_.capability) {}

  std::string_view name() const override { return "cuda"; }
  std::optional<Device> device() override { return device_; }
  std::vector<std::string> passes() override { return compiler_.passes(); }

  bool can_sanitize() const override {
    const char* const path = std::getenv("PATH");  // NOLINT(concurrency-mt-unsafe): nothing here sets it
    return path != nullptr && std::ranges::any_of(split(path, ":"), [](std::string_view folder) {
             return access((std::filesystem::path(folder) / "compute-sanitizer").c_str(), X_OK) == 0;
           });
  }

  std::vector<Outcome> run(const Job& job) override {
    Reply compiled = compiler_.compile(job);
    if (compiled.status != "compiled") return {compile_failure(std::move(compiled))};
    if (!job.sanitize) return launch(*runners_.lease(), job, compiled);
    Worker sanitized({{"compute-sanitizer", "--print-limit", "4", runner_}}, scratch_, cancelled_);
    return launch(sanitized, job, compiled);
  }

 private:
  static std::vector<Outcome> launch(Worker& runner, const Job& job, const Reply& compiled) {
    std::vector<Outcome> outcomes = run_sets(runner, job, kLaunchSeconds, [&](std::size_t first) {
      Json request = describe_job(job, first);
      request["kernel"] = compiled.header.at("kernel");
      runner.send(std::move(request), images_of(job, first) + compiled.payload);
      return std::nullopt;
    });
    if (!outcomes.empty()) compiled.header.at("features").get_to(outcomes.front().features);
    return outcomes;
  }

  std::string runner_;
  std::filesystem::path scratch_;
  const std::atomic<bool>* cancelled_;
  WorkerPool runners_;
  Device device_;
  Compiler compiler_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda(const BackendSettings& settings) { return std::make_unique<Cuda>(settings); }

std::unique_ptr<Backend> make_cuda_compile(const BackendSettings& settings) {
  return std::make_unique<Compiler>(settings, settings.capability);
}

}  // namespace tridiff
