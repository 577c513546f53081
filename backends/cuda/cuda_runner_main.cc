// tridiff-cuda-runner: a worker that launches compiled kernels through the CUDA driver API. It
// needs neither Python nor PyTorch, and exits after a fault, which ends a CUDA process for good.
#include <cuda.h>
#include <dlfcn.h>
#include <unistd.h>

#include <cstdlib>
#include <vector>

#include "kernel/numbers/number.h"
#include "support/channel.h"
#include "support/error.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

struct DriverError : Error {
  DriverError(CUresult result, std::string_view text) : Error("{}", text), code(result) {}
  CUresult code;
};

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
    if (address == nullptr) throw DriverError(CUDA_ERROR_NOT_FOUND, fmt::format("the NVIDIA driver lacks {}", symbol));
    return reinterpret_cast<Function*>(address);
  }

  void* library_;
};

// cuda.h renames some functions to their current versions, so the name must be expanded first.
#define TRIDIFF_QUOTE(name) #name
#define TRIDIFF_CUDA(function, ...) driver_.call<decltype(function)>(TRIDIFF_QUOTE(function) __VA_OPT__(, ) __VA_ARGS__)

void reply(const Json& header, std::string payload = {}) {
  if (!send_message(kChannelFd, {json_text(header), std::move(payload)})) _exit(1);
}

class Runner {
 public:
  Runner() {
    CUcontext context = nullptr;
    TRIDIFF_CUDA(cuInit, 0U);
    const std::vector<CUdevice> devices = like_the_first();
    const char* const number = std::getenv("TRIDIFF_WORKER");  // NOLINT(concurrency-mt-unsafe): nothing sets it
    device_ = devices[(number != nullptr ? parse_number<std::size_t>(number) : 0) % devices.size()];
    devices_ = devices.size();
    // Spinning would take a core from the compilers.
    TRIDIFF_CUDA(cuDevicePrimaryCtxSetFlags, device_, CU_CTX_SCHED_BLOCKING_SYNC);
    TRIDIFF_CUDA(cuDevicePrimaryCtxRetain, &context, device_);
    TRIDIFF_CUDA(cuCtxSetCurrent, context);
  }

  Json greeting() const {
    int version = 0;
    TRIDIFF_CUDA(cuDriverGetVersion, &version);
    return {{"status", "ready"},
            {"name", model_of(device_)},
            {"device", device_},
            {"devices", devices_},
            {"capability", 10 * attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR) +
                               attribute(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)},
            {"driver", fmt::format("CUDA {}.{}", version / 1000, version % 1000 / 10)}};
  }

  // The payload is the input sets' images and then the cubin.
  void serve(const Json& request, const std::string& payload) {
    const Json& kernel = request.at("kernel");
    const std::size_t size = request.at("image_size");
    const Json& sets = request.at("scalars");
    CUmodule previous = module_;
    TRIDIFF_CUDA(cuModuleLoadData, &module_, &payload[size * sets.size()]);
    if (previous != nullptr) TRIDIFF_CUDA(cuModuleUnload, previous);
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
      std::vector<Bits> values = arguments(request, sets[set]);
      for (const std::size_t at : scratch) values.push_back(at == 0 ? 0 : memory_ + at);
      std::vector<void*> pointers;
      pointers.reserve(values.size());
      for (Bits& value : values) pointers.push_back(&value);
      std::string image(size, '\0');
      TRIDIFF_CUDA(cuMemcpyHtoD, memory_, &payload[size * set], size);
      launch(function, kernel, grid, cluster, pointers.data());
      TRIDIFF_CUDA(cuCtxSynchronize);
      TRIDIFF_CUDA(cuMemcpyDtoH, image.data(), memory_, size);
      reply({{"id", request.at("id")}, {"status", "ran"}}, std::move(image));
    }
    if (memory_ != allocation_) release();
  }

 private:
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
    if (kernel.at("threads") > threads ||
        shared + fixed_shared > attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)) {
      throw DriverError(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "");
    }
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
        throw DriverError(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "");
      }
      capacity_ = gap + size;
    }
    memory_ = allocation_ + gap;
  }

  // Each is sign-extended, so its low bytes are right whichever width the JIT chose for it.
  std::vector<Bits> arguments(const Json& request, const Json& scalars) const {
    std::vector<Bits> values;
    for (const std::size_t i : request.at("kernel").at("passed")) {
      const Json& param = request.at("params").at(i);
      values.push_back(param.contains("at") ? memory_ + param["at"].get<Bits>()
                                            : static_cast<Bits>(to_int(parse_dtype(param.at("type").get<std::string>()),
                                                                       scalars.at(i))));
    }
    return values;
  }

  Driver driver_;
  CUdevice device_ = 0;
  std::size_t devices_ = 1;  // that the runners share
  CUmodule module_ = nullptr;
  CUdeviceptr allocation_ = 0;
  CUdeviceptr memory_ = 0;  // the image
  std::size_t capacity_ = 0;
};

int serve(Runner& runner) {
  while (const std::optional<Message> message = receive_message(kChannelFd)) {
    const Json request = Json::parse(message->header);
    try {
      runner.serve(request, message->payload);
    } catch (const DriverError& error) {
      if (error.code == CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES) {
        reply({{"id", request.at("id")}, {"status", "skipped"}, {"text", "out of resources"}});
        continue;
      }
      const bool machine = error.code == CUDA_ERROR_OUT_OF_MEMORY || error.code == CUDA_ERROR_ECC_UNCORRECTABLE;
      const char* const status = error.code == CUDA_ERROR_ASSERT ? "trapped" : "error";
      fflush(nullptr);
      reply({{"id", request.at("id")},
             {"status", machine ? "unusable" : status},
             {"text", error.what()},
             {"last", true}});
      return 1;
    }
  }
  return 0;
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
  } catch (const std::exception& error) {
    reply({{"status", "unusable"}, {"text", fmt::format("the CUDA runner failed: {}", error.what())}, {"last", true}});
  }
  return 1;
}

}  // namespace
}  // namespace tridiff

// NOLINTNEXTLINE(bugprone-exception-escape): only if reporting an error fails too
int main() { _exit(tridiff::run()); }
