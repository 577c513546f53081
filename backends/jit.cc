// The `cuda-jit` backend: the ordinary kernel[grid](...) with PyTorch tensors, which covers
// Triton's own launcher and cross-checks ours.
#include <algorithm>

#include "backends/request.h"

namespace tridiff {
namespace {

constexpr std::size_t kMostWorkers = 16;  // each holds a context on the device

// A request may also have to make a context, and build Triton's launcher with a C compiler.
constexpr double kStartAndCompileSeconds = 4 * kCompileSeconds;

class Jit final : public Backend {
 public:
  explicit Jit(const BackendSettings& settings)
      : workers_(command(settings.toolchain), settings.scratch, std::min(settings.jobs, kMostWorkers),
                 settings.cancelled) {
    if (settings.toolchain.torch_version.empty()) {
      throw CannotTest("it launches with PyTorch, which {} lacks", settings.toolchain.python);
    }
    const WorkerPool::Lease worker = workers_.lease();
    worker->send({{"device", true}});
    const Reply reply = worker->receive(10 * kStartAndCompileSeconds);
    if (reply.status != "device") throw CannotTest("{}", reply.header.value("text", reply.log));
    device_ = {reply.header.at("name"), reply.header.at("capability"), reply.header.at("driver")};
  }

  std::string_view name() const override { return "cuda-jit"; }
  std::optional<Device> device() override { return device_; }

  std::vector<Outcome> run(const Job& job) override {
    const WorkerPool::Lease worker = workers_.lease();
    return run_sets(*worker, job, kStartAndCompileSeconds, [&](std::size_t first) -> std::optional<Outcome> {
      worker->send(describe_job(job, first), images_of(job, first));
      Reply reply = worker->receive(job.limit(kStartAndCompileSeconds));
      if (reply.status == "compiled") return {};
      return compile_failure(std::move(reply));
    });
  }

 private:
  static Command command(const Toolchain& toolchain) {
    Command command = toolchain.worker("launch.py");
    command.arguments.emplace_back("cuda");
    return command;
  }

  WorkerPool workers_;
  Device device_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_jit(const BackendSettings& settings) { return std::make_unique<Jit>(settings); }

}  // namespace tridiff
