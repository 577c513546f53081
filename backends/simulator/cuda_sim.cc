// The `cuda-sim` backend: it compiles as `cuda` does, and launches the PTX in the simulator.
#include "backends/simulator/cuda_sim.h"

#include "backends/core/arguments.h"
#include "backends/core/image.h"
#include "backends/core/request.h"
#include "backends/simulator/tensor_map.h"

namespace tridiff {
namespace {

using Status = Outcome::Status;
using End = ptx::Result::End;

// Far from each other and from every other address, so that no wrong offset finds memory by chance.
constexpr Bits kImageAddress = Bits{0x4000} << 32;
constexpr Bits kScratchAddress = Bits{0x5000} << 32;
// So that a launch has about the time limit that it has on a device.
constexpr double kStepsInSecond = 2e7;

// What a block may have, by the CUDA C++ Programming Guide's table of compute capabilities.
std::int64_t most_shared_bytes(int capability) {
  if (capability == 80 || capability == 87) return 163 << 10;
  return (capability < 90 || capability >= 120 ? 99 : 227) << 10;
}

ttir::AsyncUnit async_unit_of(ptx::Unit unit) {
  switch (unit) {
    case ptx::Unit::Wgmma: return ttir::AsyncUnit::Dots;
    case ptx::Unit::Copy: return ttir::AsyncUnit::Copies;
    case ptx::Unit::BulkRead:
    case ptx::Unit::BulkWrite: return ttir::AsyncUnit::DescriptorStores;
    case ptx::Unit::BulkLoad: return ttir::AsyncUnit::DescriptorLoads;
    case ptx::Unit::TensorCore: return ttir::AsyncUnit::TensorCores;
    default: return ttir::AsyncUnit::None;
  }
}

Simulation::Race race_of(const ptx::Result& result) {
  return {result.race.place, async_unit_of(result.race.awaited), result.race.needs_wait, result.race.lacks_own_wait,
          result.race.is_between_blocks};
}

class CaseLaunch {
 public:
  CaseLaunch(const Job& job, const Compilation& compiled)
      : job_(job),
        layout_(job.c),
        params_(describe_params(job.c)),
        facts_(Json::parse(compiled.launch)),
        kernel_(compiled.ptx, facts_.at("name").get<std::string>()) {
    launch_.cluster = facts_.at("cluster");
    for (std::size_t axis = 0; axis < 3; ++axis)
      launch_.grid.at(axis) = static_cast<ptx::Word>(job.c.grid.at(axis)) * launch_.cluster.at(axis);
    launch_.threads = facts_.at("threads");
    launch_.shared_bytes = facts_.at("shared");
    launch_.most_steps = static_cast<std::int64_t>(job.limit(kLaunchSeconds) * kStepsInSecond);
    for (std::size_t b = 0; b < job.c.buffers.size(); ++b) {
      const auto size = static_cast<std::size_t>(job.c.buffers[b].size * size_of(job.c.buffers[b].dtype));
      buffers_.push_back({layout_.start(b), layout_.start(b) + size});
    }
  }

  ptx::Launch& launch() { return launch_; }

  // Empty if a device would launch it.
  std::string_view lacking_resource(const Code& code) const {
    constexpr std::int64_t kRegistersOfBlock = 1 << 16;
    // Each quarter of a multiprocessor has a quarter of the registers, and gives a warp 256 at a time.
    const std::int64_t warps = (std::int64_t{launch_.threads} / 32 + 3) / 4 * 4;
    if ((code.registers + 7) / 8 * 256 * warps > kRegistersOfBlock) return "registers";
    return launch_.shared_bytes + kernel_.static_shared_bytes() > most_shared_bytes(kernel_.capability())
               ? "shared memory"
               : "";
  }

  // What happens instead of a launch, if the driver would not make one of the descriptors from the host.
  std::optional<Outcome> refusal_of_descriptor() const {
    constexpr std::int64_t kUnit = 16;
    for (const Json& made : facts_.value("descriptors", Json::array())) {
      if (made.contains("flags") || made.at("fp4_padded").get<bool>()) continue;
      const auto bytes = made.at("block_size").back().get<std::int64_t>() * made.at("elem_size").get<std::int64_t>();
      if (bytes % kUnit == 0) continue;
      return Outcome{.status = Status::Fault,
                     .log = fmt::format("A descriptor from the host has rows of {} bytes, and they must be a multiple "
                                        "of {}.\nA GPU reports this as CUDA_ERROR_INVALID_VALUE: invalid argument\n",
                                        bytes, kUnit),
                     .capability = kernel_.capability()};
    }
    return {};
  }

  // A launch with an accident that may be harmless is repeated with the opposite accident. Many kernels read what they
  // never wrote, so that is tried only with `varies_garbage`.
  Outcome run(std::size_t set, bool varies_garbage) {
    using ptx::Launch, ptx::Result;
    struct Accident {
      std::string Result::* seen;
      bool Launch::* opposite;
      std::string_view cause;
    };
    constexpr std::array<Accident, 3> kAccidents{{
        {&Result::competing_stores, &Launch::first_store_wins, "The result depends on which of two stores wins. {}"},
        {&Result::uninitialized_shared, &Launch::flips_shared,
         "The result depends on shared or tensor memory that was never written. The first such read is {}."},
        {&Result::uninitialized_register, &Launch::flips_registers,
         "The result depends on a register that was never written. The first read that may find one is {}."},
    }};
    std::string image;
    const Result result = run_once(set, image);
    const auto simulation = std::make_shared<Simulation>(Simulation{race_of(result), result.stray_access});
    simulation->is_determined = result.freedoms == 0;
    for (const auto& [seen, opposite, text] : kAccidents) {
      const bool is_race = opposite == &Launch::first_store_wins;
      if (result.end != End::Finished || (result.*seen).empty() || (!is_race && !varies_garbage)) continue;
      std::string other;
      launch_.*opposite = true;
      const Result repeated = run_once(set, other);
      launch_.*opposite = false;
      std::string cause = fmt::format(fmt::runtime(text), result.*seen);
      if (repeated.end != End::Finished) {
        Outcome outcome = outcome_of(repeated, {}, std::make_shared<Simulation>(Simulation{race_of(repeated)}));
        outcome.log = fmt::format("{}\n{}", cause, outcome.log);
        return outcome;
      }
      if (other != image) simulation->variants.push_back({std::move(other), std::move(cause), is_race});
    }
    return outcome_of(result, std::move(image), simulation);
  }

  ptx::Result run_once(std::size_t set, std::string& image) {
    image = layout_.image(set);
    launch_.memory = {{kImageAddress, image, buffers_}};
    launch_.arguments =
        passed_arguments(facts_, params_, describe_scalars(job_.c, set), kImageAddress, ptx::encode_tensor_map);
    // Triton's hidden parameters point to scratch memory, of this many bytes for each block.
    std::deque<std::string> scratch;
    for (const std::size_t size : facts_.at("scratch")) {
      const Bits address = kScratchAddress + (Bits{scratch.size()} << 40);
      scratch.emplace_back(size * launch_.grid[0] * launch_.grid[1] * launch_.grid[2], static_cast<char>(kMarker));
      if (size != 0) launch_.memory.push_back({address, scratch.back()});
      launch_.arguments.push_back(passed_number(size != 0 ? address : 0));
    }
    return kernel_.run(launch_);
  }

 private:
  // A fault ends with the driver's words for it, so that it has the signature that it has on a device.
  Outcome outcome_of(const ptx::Result& result, std::string image,
                     const std::shared_ptr<Simulation>& simulation) const {
    constexpr std::array<std::pair<Status, std::string_view>, 8> kEnds{{
        {Status::Ran, ""},
        {Status::Trapped, ""},
        {Status::Fault, "CUDA_ERROR_ILLEGAL_ADDRESS: an illegal memory access was encountered"},
        {Status::Fault, "CUDA_ERROR_MISALIGNED_ADDRESS: misaligned address"},
        {Status::Fault, "CUDA_ERROR_ILLEGAL_INSTRUCTION: an illegal instruction was encountered"},
        {Status::Race, ""},
        {Status::Deadlock, ""},
        {Status::Hang, ""},
    }};
    const auto [status, error] = kEnds.at(static_cast<std::size_t>(result.end));
    Outcome outcome{.status = status, .simulation = simulation, .capability = kernel_.capability()};
    if (!result.text.empty()) outcome.log = result.text + "\n";
    if (!error.empty()) outcome.log += fmt::format("A GPU reports this as {}\n", error);
    if ((result.freedoms & ptx::kPublishedCores) != 0) {
      simulation->caveat = fmt::format(
          "The simulator's tensor cores for sm_{} follow published parameters, and were not checked "
          "against such a device.",
          kernel_.capability());
    }
    if (status == Status::Ran) outcome.image = std::move(image);
    return outcome;
  }

  const Job& job_;
  ImageLayout layout_;
  Json params_;
  Json facts_;
  ptx::Kernel kernel_;
  ptx::Launch launch_;
  std::vector<ptx::Region::Part> buffers_;
};

class CudaSim final : public CompilingBackend {
 public:
  explicit CudaSim(const BackendSettings& settings)
      : capability_(settings.capability),
        jobs_(settings.jobs),
        cancelled_(settings.cancelled),
        compiler_(make_compiler(settings, capability_)) {}

  std::string_view name() const override { return "cuda-sim"; }
  Compiler& compiler() override { return *compiler_; }
  std::string remark() const override { return fmt::format("simulates the PTX for sm_{} on the CPU", capability_); }

  std::vector<Outcome> launch(const Job& job, const Compilation& compiled) override {
    if (compiled.ptx.empty())
      return {Outcome::skipped({Skip::Reason::NotJudged, "the bundle holds no PTX; make it again with this tridiff"})};
    return simulate(job, compiled, jobs_, cancelled_);
  }

 private:
  int capability_;
  std::size_t jobs_;
  const std::atomic<bool>* cancelled_;
  std::unique_ptr<Compiler> compiler_;
};

std::unique_ptr<Backend> make_cuda_sim(const BackendSettings& settings) { return std::make_unique<CudaSim>(settings); }

}  // namespace

std::vector<Outcome> simulate(const Job& job, const Compilation& compiled, std::size_t threads,
                              const std::atomic<bool>* cancelled) {
  std::vector<Outcome> outcomes;
  try {
    CaseLaunch launch(job, compiled);
    launch.launch().host_threads = threads;
    launch.launch().cancelled = cancelled;
    if (const std::string_view lacking = launch.lacking_resource(*compiled.outcome.code); !lacking.empty())
      outcomes.push_back(Outcome::skipped({Skip::Reason::Resources, std::string(lacking)}));
    if (std::optional<Outcome> refusal = launch.refusal_of_descriptor(); refusal && outcomes.empty())
      outcomes.push_back(std::move(*refusal));
    for (const std::size_t set : job.sets) {
      if (!outcomes.empty() && outcomes.back().status != Status::Ran && outcomes.back().status != Status::Trapped)
        break;
      outcomes.push_back(launch.run(set, outcomes.empty()));
    }
  } catch (const ptx::Refusal& refusal) {
    outcomes.push_back(Outcome::skipped({Skip::Reason::MissingOp, refusal.what()}));
  }
  return outcomes;
}

ptx::Result trace_launch(const Job& job, const Compilation& compiled, std::size_t most_prints) {
  CaseLaunch launch(job, compiled);
  launch.launch().most_prints = most_prints;
  std::string image;
  return launch.run_once(job.sets.front(), image);
}

extern const BackendInfo kCudaSimBackend{
    .name = "cuda-sim",
    .implementation = "cuda",
    .distribution = Distribution::Upstream,
    .execution = Execution::Simulator,
    .default_use = DefaultUse::WithoutDevice,
    .shows_code = true,
    .runs_bundles = true,
    .skips_stages = true,
    .needs = "It needs a toolchain with Triton and NumPy: pip install triton==3.6.0 'numpy<2.4'.",
    .make = make_cuda_sim,
};

}  // namespace tridiff
