// tridiff-cuda-runner: a worker that launches compiled kernels through the CUDA driver API. It
// needs neither Python nor PyTorch, and exits after a fault, which ends a CUDA process for good.
#include <cuda.h>
#include <dlfcn.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cstdlib>
#include <thread>
#include <vector>

#include "backends/core/arguments.h"
#include "support/channel.h"
#include "support/error.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

struct DriverError : Error {
  DriverError(CUresult result, std::string_view text) : Error("{}", text), code(result) {}
  CUresult code;
};

// The kernel is not launched. The members are those of a reply "skipped".
struct Refusal : Error {
  Refusal(const char* why, const char* what) : Error("{}", what), reason(why) {}
  const char* reason;
};

bool is_any_of(CUresult code, std::initializer_list<CUresult> codes) { return std::ranges::count(codes, code) != 0; }

// Another process has the GPU, or its memory.
bool is_busy(CUresult code) {
  return is_any_of(code, {CUDA_ERROR_OUT_OF_MEMORY, CUDA_ERROR_DEVICE_UNAVAILABLE, CUDA_ERROR_INVALID_DEVICE});
}

// No kernel can cause these.
bool is_machine_error(CUresult code) {
  return is_any_of(code,
                   {CUDA_ERROR_ECC_UNCORRECTABLE, CUDA_ERROR_NVLINK_UNCORRECTABLE, CUDA_ERROR_OPERATING_SYSTEM,
                    CUDA_ERROR_SYSTEM_NOT_READY, CUDA_ERROR_SYSTEM_DRIVER_MISMATCH, CUDA_ERROR_MPS_SERVER_NOT_READY,
                    CUDA_ERROR_MPS_RPC_FAILURE, CUDA_ERROR_MPS_CLIENT_TERMINATED});
}

// The driver is loaded at run time, so that one build works with and without a GPU.
class Driver {
 public:
  Driver() : library_(dlopen("libcuda.so.1", RTLD_NOW)) {
    if (library_ == nullptr) throw DriverError(CUDA_ERROR_NO_DEVICE, "no NVIDIA driver is installed (libcuda.so.1)");
  }

  template <typename Function, typename... Args>
  void call(const char* symbol, Args... args) const {
    const CUresult result = find<Function>(symbol)(args...);
    if (result == CUDA_SUCCESS) return;
    const char* name = "an unknown error";
    const char* text = "";
    find<decltype(cuGetErrorName)>("cuGetErrorName")(result, &name);
    find<decltype(cuGetErrorString)>("cuGetErrorString")(result, &text);
    throw DriverError(result,
                      fmt::format("{}: {}", name != nullptr ? name : "CUDA error", text != nullptr ? text : ""));
  }

 private:
  template <typename Function>
  Function* find(const char* symbol) const {
    void* const address = dlsym(library_, symbol);
    if (address == nullptr) throw CannotTest("the NVIDIA driver is too old: it lacks {}; update it", symbol);
    return reinterpret_cast<Function*>(address);
  }

  void* library_;
};

// cuda.h renames some functions to their current versions, so the name must be expanded first.
#define TRIDIFF_QUOTE(name) #name
#define TRIDIFF_CUDA(function, ...) driver_.call<decltype(function)>(TRIDIFF_QUOTE(function) __VA_OPT__(, ) __VA_ARGS__)

void reply(const Json& header, std::string payload = {}) {
  fflush(nullptr);  // the text of a failed assertion
  if (!send_message(kChannelFd, {json_text(header), std::move(payload)})) _exit(1);
}

class Runner {
 public:
  Runner() {
    TRIDIFF_CUDA(cuInit, 0U);
    const std::vector<CUdevice> devices = like_the_first();
    const char* const number = std::getenv("TRIDIFF_WORKER");  // NOLINT(concurrency-mt-unsafe): nothing sets it
    device_ = devices[(number != nullptr ? parse_number<std::size_t>(number) : 0) % devices.size()];
    devices_ = devices.size();
    exclusive_ = attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE) == CU_COMPUTEMODE_EXCLUSIVE_PROCESS;
    // CUDA's ordinals depend on CUDA_VISIBLE_DEVICES and CUDA_DEVICE_ORDER. nvidia-smi shows this id.
    name_ = fmt::format("the GPU with the bus id {:08X}:{:02X}:{:02X}.0", attribute(CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID),
                        attribute(CU_DEVICE_ATTRIBUTE_PCI_BUS_ID), attribute(CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID));
    try {
      make_context(0s);
    } catch (const DriverError& error) {
      if (!is_busy(error.code)) throw;  // the first request tries again
    }
  }

  const std::string& name() const { return name_; }

  Json greeting() const {
    return {{"status", "ready"},
            {"name", model_of(device_)},
            {"gpu", name_},
            {"devices", devices_},
            {"exclusive", exclusive_},
            {"capability", 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                               attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)},
            {"driver", driver_version()}};
  }

  // In exclusive compute mode a GPU takes one context, which the other side of a gate and compute-sanitizer need too.
  // So the context is given up when no request comes, and also after a long turn.
  void share_if_exclusive() {
    constexpr int kIdleMilliseconds = 250;
    if (!exclusive_ || !context_made_) return;
    pollfd channel{kChannelFd, POLLIN, 0};
    if (Clock::now() < *context_made_ + 20s && poll(&channel, 1, kIdleMilliseconds) != 0) return;
    try {
      TRIDIFF_CUDA(cuDevicePrimaryCtxRelease, device_);
    } catch (const Error&) {
      exclusive_ = false;  // it keeps the context, and whoever else needs the GPU reports it as busy
      return;
    }
    context_made_.reset();
    module_ = nullptr;
    capacity_ = 0;
    std::this_thread::sleep_for(2 * kRetryPause);
  }

  // The payload is the input sets' images and then the cubin.
  void serve(const Json& request, const std::string& payload) {
    const Json& kernel = request.at("kernel");
    const std::size_t size = request.at("image_size");
    const Json& sets = request.at("scalars");
    make_context(2s);
    load(&payload[size * sets.size()], request.value("driver_loads_cubins", true));
    CUfunction function = prepare(kernel);
    const std::array<unsigned, 3> cluster = kernel.at("cluster");
    std::array<unsigned, 3> grid = request.at("grid");
    for (std::size_t axis = 0; axis < 3; ++axis) grid.at(axis) *= cluster.at(axis);
    // Triton's hidden parameters point to scratch memory, of this many bytes for each block.
    std::vector<std::size_t> scratch;
    std::size_t total = size;
    for (const std::size_t each : kernel.at("scratch")) {
      scratch.push_back(each == 0 ? 0 : total);
      total += (each * grid[0] * grid[1] * grid[2] + 255) / 256 * 256;
    }
    reserve(request.at("gap"), total);
    for (std::size_t set = 0; set < sets.size(); ++set) {
      std::vector<std::string> values = passed_arguments(kernel, request.at("params"), sets[set], memory_,
                                                         std::bind_front(&Runner::encode_tensor_map, this));
      for (const std::size_t at : scratch) values.push_back(passed_number(at == 0 ? 0 : memory_ + at));
      std::vector<void*> pointers;
      pointers.reserve(values.size());
      for (std::string& value : values) pointers.push_back(value.data());
      std::string image(size, '\0');
      TRIDIFF_CUDA(cuMemcpyHtoD, memory_, &payload[size * set], size);
      launch(function, kernel, grid, cluster, pointers.data());
      TRIDIFF_CUDA(cuCtxSynchronize);
      TRIDIFF_CUDA(cuMemcpyDtoH, image.data(), memory_, size);
      Json answer{{"id", request.at("id")}, {"status", "ran"}};
      // An answer with a text comes with what was printed.
      if (request.value("prints", false)) answer["text"] = "";
      reply(answer, std::move(image));
    }
    if (memory_ != allocation_) release();
  }

 private:
  static constexpr std::chrono::milliseconds kRetryPause{50};

  // Unless there is one. While the GPU is busy it tries again, for that long.
  void make_context(std::chrono::seconds patience) {
    for (const Deadline give_up = Clock::now() + patience; !context_made_;) {
      try {
        CUcontext context = nullptr;
        // Spinning would take a core from the compilers.
        TRIDIFF_CUDA(cuDevicePrimaryCtxSetFlags, device_, CU_CTX_SCHED_BLOCKING_SYNC);
        TRIDIFF_CUDA(cuDevicePrimaryCtxRetain, &context, device_);
        TRIDIFF_CUDA(cuCtxSetCurrent, context);
        context_made_ = Clock::now();
      } catch (const DriverError& error) {
        if (!is_busy(error.code)) throw CannotTest("{} does not work: {}", name_, error.what());
        if (Clock::now() >= give_up) throw;
        std::this_thread::sleep_for(kRetryPause);
      }
    }
  }

  std::string driver_version() const {
    int version = 0;
    TRIDIFF_CUDA(cuDriverGetVersion, &version);
    return fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10);
  }

  // Once the driver has loaded other cubins of this toolchain, an invalid image is the compiler's fault.
  void load(const char* cubin, bool driver_loads_cubins) {
    CUmodule previous = module_;
    try {
      TRIDIFF_CUDA(cuModuleLoadData, &module_, cubin);
    } catch (const DriverError& error) {
      const bool too_old =
          is_any_of(error.code, {CUDA_ERROR_UNSUPPORTED_PTX_VERSION, CUDA_ERROR_CALL_REQUIRES_NEWER_DRIVER});
      if (!too_old && (driver_loads_cubins || is_busy(error.code) || is_machine_error(error.code))) throw;
      throw CannotTest(
          "the NVIDIA driver ({}) cannot load the code of this toolchain's ptxas ({}); update the driver, or use a "
          "toolchain with an older ptxas",
          driver_version(), error.what());
    }
    if (previous != nullptr) TRIDIFF_CUDA(cuModuleUnload, previous);
  }

  std::string model_of(CUdevice device) const {
    std::array<char, 256> name{};
    TRIDIFF_CUDA(cuDeviceGetName, name.data(), static_cast<int>(name.size()), device);
    return name.data();
  }

  // On a GPU of another model a case could have another outcome.
  std::vector<CUdevice> like_the_first() const {
    int count = 0;
    TRIDIFF_CUDA(cuDeviceGetCount, &count);
    std::vector<CUdevice> devices;
    for (int ordinal = 0; ordinal < std::max(count, 1); ++ordinal) {
      CUdevice device = 0;
      TRIDIFF_CUDA(cuDeviceGet, &device, ordinal);
      if (devices.empty() || model_of(device) == model_of(devices.front())) devices.push_back(device);
    }
    return devices;
  }

  int attribute(CUdevice_attribute which) const {
    int value = 0;
    TRIDIFF_CUDA(cuDeviceGetAttribute, &value, which, device_);
    return value;
  }

  CUfunction prepare(const Json& kernel) const {
    CUfunction function = nullptr;
    int threads = 0;
    int fixed_shared = 0;
    TRIDIFF_CUDA(cuModuleGetFunction, &function, module_, kernel.at("name").get_ref<const std::string&>().c_str());
    TRIDIFF_CUDA(cuFuncGetAttribute, &threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, function);
    TRIDIFF_CUDA(cuFuncGetAttribute, &fixed_shared, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, function);
    const int shared = kernel.at("shared");
    if (kernel.at("threads") > threads) throw Refusal("resources", "registers");
    if (shared + fixed_shared > attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN))
      throw Refusal("resources", "shared memory");
    TRIDIFF_CUDA(cuFuncSetAttribute, function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, shared);
    return function;
  }

  void launch(CUfunction function, const Json& kernel, const std::array<unsigned, 3>& grid,
              const std::array<unsigned, 3>& cluster, void** parameters) const {
    CUlaunchAttribute clusters{};
    clusters.id = CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION;
    clusters.value.clusterDim = {cluster[0], cluster[1], cluster[2]};
    const unsigned attributes = cluster[0] * cluster[1] * cluster[2] > 1 ? 1 : 0;
    const CUlaunchConfig config{grid[0], grid[1],   grid[2],   kernel.at("threads"), 1, 1, kernel.at("shared"),
                                nullptr, &clusters, attributes};
    TRIDIFF_CUDA(cuLaunchKernelEx, &config, function, parameters, nullptr);
  }

  void release() {
    if (capacity_ != 0) TRIDIFF_CUDA(cuMemFree, allocation_);
    capacity_ = 0;
  }

  // Puts `gap` bytes before `memory_`, and `size` from there on.
  void reserve(std::size_t gap, std::size_t size) {
    if (gap + size > capacity_) {
      release();
      try {
        TRIDIFF_CUDA(cuMemAlloc, &allocation_, gap + size);
      } catch (const DriverError& error) {
        if (gap == 0 || error.code != CUDA_ERROR_OUT_OF_MEMORY) throw;
        throw Refusal("free_memory", "");
      }
      capacity_ = gap + size;
    }
    memory_ = allocation_ + gap;
  }

  // As Triton's launcher does it.
  std::string encode_tensor_map(const Json& map, Bits address) const {
    std::vector<cuuint64_t> sizes = map.at("sizes");
    std::vector<cuuint64_t> strides = map.at("strides");
    std::vector<cuuint32_t> box = map.at("box");
    cuuint64_t span = strides.back();
    for (std::size_t axis = 0; axis < sizes.size(); ++axis) span += (sizes[axis] - 1) * strides[axis];
    std::ranges::reverse(sizes);
    std::ranges::reverse(strides);
    std::ranges::reverse(box);
    const std::vector<cuuint32_t> steps(box.size(), 1);
    // The driver numbers three types in another order than the GPU does.
    const int type = map.at("element_type");
    const int drivers_type = type == 8 ? 10 : type == 9 || type == 10 ? type - 1 : type;
    CUtensorMap made{};
    TRIDIFF_CUDA(cuTensorMapEncodeTiled, &made, static_cast<CUtensorMapDataType>(drivers_type),
                 static_cast<cuuint32_t>(box.size()), std::bit_cast<void*>(address), sizes.data(), strides.data() + 1,
                 box.data(), steps.data(), CU_TENSOR_MAP_INTERLEAVE_NONE, map.at("swizzle").get<CUtensorMapSwizzle>(),
                 CU_TENSOR_MAP_L2_PROMOTION_L2_128B, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);
    // Drivers up to CUDA 13.1 set a bit that is wrong for a small tensor.
    int version = 0;
    TRIDIFF_CUDA(cuDriverGetVersion, &version);
    if (version <= 13010 && span < 128 << 10) made.opaque[1] &= ~(cuuint64_t{1} << 21);
    return {reinterpret_cast<const char*>(&made), sizeof made};
  }

  Driver driver_;
  CUdevice device_ = 0;
  std::size_t devices_ = 1;  // that the runners share
  bool exclusive_ = false;
  std::string name_;
  std::optional<Clock::time_point> context_made_;
  CUmodule module_ = nullptr;
  CUdeviceptr allocation_ = 0;
  CUdeviceptr memory_ = 0;  // the image
  std::size_t capacity_ = 0;
};

Json skipped(const Refusal& refusal) {
  return {{"status", "skipped"}, {"reason", refusal.reason}, {"subject", refusal.what()}};
}

Json report(const Runner& runner, const DriverError& error) {
  if (error.code == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) return skipped({"resources", "registers"});
  const auto last = [](const char* status, const std::string& text) {
    return Json{{"status", status}, {"text", text}, {"last", true}};
  };
  if (is_busy(error.code)) return last("busy", fmt::format("{} is busy ({})", runner.name(), error.what()));
  if (is_machine_error(error.code))
    return last("unusable", fmt::format("{} does not work: {}", runner.name(), error.what()));
  return last(error.code == CUDA_ERROR_ASSERT ? "trapped" : "error", error.what());
}

int serve(Runner& runner) {
  while (true) {
    runner.share_if_exclusive();
    const std::optional<Message> message = receive_message(kChannelFd);
    if (!message) return 0;
    const Json request = Json::parse(message->header);
    Json answer;
    try {
      runner.serve(request, message->payload);
      continue;
    } catch (const Refusal& refusal) {
      answer = skipped(refusal);
    } catch (const DriverError& error) {
      answer = report(runner, error);
    }
    answer["id"] = request.at("id");
    reply(answer);
    if (answer.contains("last")) return 1;
  }
}

int run() {
  try {
    Runner runner;
    reply(runner.greeting());
    return serve(runner);
  } catch (const DriverError& error) {
    const bool absent = error.code == CUDA_ERROR_NO_DEVICE || error.code == CUDA_ERROR_STUB_LIBRARY;
    reply(absent ? Json{{"status", "ready"}, {"no_device", error.what()}}
                 : Json{{"status", "error"}, {"text", fmt::format("the GPU does not work: {}", error.what())}});
  } catch (const CannotTest& error) {
    reply({{"status", "unusable"}, {"text", error.what()}, {"last", true}});
  } catch (const std::exception& error) {
    reply({{"status", "unusable"}, {"text", fmt::format("the CUDA runner failed: {}", error.what())}, {"last", true}});
  }
  return 1;
}

}  // namespace
}  // namespace tridiff

// NOLINTNEXTLINE(bugprone-exception-escape): only if reporting an error fails too
int main() { _exit(tridiff::run()); }
