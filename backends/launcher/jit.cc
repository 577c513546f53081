// The `cuda-jit` and `ascend` backends: the ordinary kernel[grid](...) with PyTorch tensors. On a
// GPU that covers Triton's own launcher, and cross-checks ours.
#include <algorithm>

#include "backends/core/gpu.h"
#include "backends/core/request.h"

namespace tridiff {
namespace {

struct Kind {
  std::string_view backend;
  std::string_view device;   // as PyTorch calls it
  std::size_t most_workers;  // each holds a context on the device
  // A request may also have to make a context, and build Triton's launcher: from C for a GPU, and
  // from C++ with PyTorch's headers for an NPU.
  double start_and_compile_seconds;
  std::string_view remark = {};
};

constexpr Kind kCuda{"cuda-jit", "cuda", 16, 4 * kCompileSeconds};
constexpr Kind kAscend{
    "ascend", "npu", 8, 18 * kCompileSeconds,
    "but tridiff's launcher has not been run on Ascend hardware: check it with 'tridiff conform --backend ascend'"};

class Jit final : public Backend {
 public:
  Jit(const BackendSettings& settings, const Kind& kind)
      : kind_(kind),
        workers_(command(settings.toolchain, kind), settings.scratch, std::min(settings.jobs, kind.most_workers),
                 settings.cancelled) {
    if (settings.toolchain.torch_version.empty()) {
      throw CannotTest("it launches with PyTorch, which {} lacks", settings.toolchain.python);
    }
    Reply reply;
    workers_.run([&](Worker& worker) {
      worker.send({{"device", true}});
      reply = worker.receive(10 * kind.start_and_compile_seconds);
    });
    if (reply.status == "no_device") throw NoDevice("{}", reply.header.value("text", ""));
    if (reply.status != "device") throw CannotTest("{}", reply.header.value("text", reply.log));
    device_ = {reply.header.at("name"), reply.header.at("capability"), reply.header.at("driver"),
               reply.header.value("chip", "")};
    if (device_.chip.empty()) {
      require_supported_gpu(device_);
    } else {
      check_chip(device_.chip);
    }
    workers_.spread(std::min({reply.header.at("count").get<std::size_t>(), settings.jobs, kind.most_workers}));
  }

  std::string_view name() const override { return kind_.backend; }
  std::optional<Device> device() override { return device_; }

  std::string remark() const override { return std::string(kind_.remark); }

  std::vector<Outcome> run(const Job& job) override {
    std::vector<Outcome> outcomes;
    workers_.run([&](Worker& worker) { outcomes = launch(worker, job); });
    return outcomes;
  }

 private:
  std::vector<Outcome> launch(Worker& worker, const Job& job) const {
    return run_sets(worker, job, kind_.start_and_compile_seconds, [&](std::size_t first) -> std::optional<Outcome> {
      worker.send(describe_job(job, first), images_of(job, first));
      Reply reply = worker.receive(job.limit(kind_.start_and_compile_seconds));
      if (reply.status == "compiled") return {};
      return compile_failure(std::move(reply));
    });
  }

  static void check_chip(const std::string& chip) {
    try {
      Arch::parse(chip);
    } catch (const BadInput&) {
      throw CannotTest("the NPU is an {}, and tridiff describes only the families A2, A3 and 950", chip);
    }
  }

  static Command command(const Toolchain& toolchain, const Kind& kind) {
    Command command = toolchain.worker("launch.py");
    command.arguments.emplace_back(kind.device);
    return command;
  }

  Kind kind_;
  WorkerPool workers_;
  Device device_;
};

std::unique_ptr<Backend> make_cuda_jit(const BackendSettings& settings) {
  return std::make_unique<Jit>(settings, kCuda);
}

std::unique_ptr<Backend> make_ascend(const BackendSettings& settings) {
  const AscendParts parts = settings.toolchain.ascend.value_or(AscendParts());
  if (parts.torch_npu.empty()) throw NoDevice("it launches with torch_npu, which {} lacks", settings.toolchain.python);
  if (parts.cann.empty()) throw NoDevice("ASCEND_HOME_PATH names no CANN; source its set_env.sh first");
  return std::make_unique<Jit>(settings, kAscend);
}

}  // namespace

extern const BackendInfo kCudaJitBackend{
    .name = "cuda-jit",
    .implementation = "cuda",
    .distribution = Distribution::Upstream,
    .execution = Execution::Device,
    .uses_tritons_launcher = true,
    .needs = "It needs an NVIDIA GPU of sm_80 or later, and PyTorch for CUDA and a C compiler in the toolchain.",
    .make = make_cuda_jit,
};

extern const BackendInfo kAscendBackend{
    .name = "ascend",
    .implementation = "ascend",
    .distribution = Distribution::Ascend,
    .execution = Execution::Device,
    .default_use = DefaultUse::WithDevice,
    .uses_tritons_launcher = true,
    .needs =
        "It needs an NPU, its driver, CANN, and triton-ascend with torch_npu. Launching has not been run on Ascend "
        "hardware.",
    .make = make_ascend,
};

}  // namespace tridiff
