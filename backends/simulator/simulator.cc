// Hands a launch's clusters to host threads.
#include "backends/simulator/simulator.h"

#include <algorithm>
#include <list>

#include "backends/simulator/machine.h"
#include "support/parallel.h"
#include "support/process.h"

namespace tridiff::ptx {
namespace {

constexpr std::int64_t kStepsBetweenChecks = 1 << 18;
// Clusters that wait for one another must fit on a GPU at once.
constexpr std::size_t kMostResidentBlocks = 2048;
constexpr std::size_t kMostResidentBytes = std::size_t{2} << 30;
// Threads are started only for a launch that has more than this many steps left.
constexpr std::int64_t kStepsForThreads = 1 << 20;

std::size_t bytes_of_cluster(const Program& program, const Launch& launch) {
  const std::size_t of_warp = (program.rows + 1) * sizeof(Row) + std::size_t{kLanes} * program.local_bytes;
  return count_of(launch.cluster) *
         (warps_of_block(launch) * of_warp + program.dynamic_shared_start + launch.shared_bytes);
}

// The number of clusters that run.
Word check_launch(const Program& program, const Launch& launch) {
  double clusters = 1;
  double blocks = 1;
  for (std::size_t axis = 0; axis < 3; ++axis) {
    if (launch.cluster.at(axis) == 0 || launch.grid.at(axis) % launch.cluster.at(axis) != 0)
      throw Refusal("a grid that is no multiple of its cluster");
    blocks *= launch.cluster.at(axis);
    clusters *= launch.grid.at(axis);
  }
  clusters /= blocks;
  if (launch.threads == 0 || launch.threads > 1024 || blocks > 16 || clusters > 0x1p31 || launch.shared_bytes > 1 << 20)
    throw Refusal("a launch beyond the limits of every GPU");
  if (bytes_of_cluster(program, launch) > kMostResidentBytes)
    throw Refusal("a cluster with over {} GiB of registers and local memory", kMostResidentBytes >> 30);
  if (launch.arguments.size() != program.params.size())
    throw Refusal("a launch without one argument for each parameter");
  return static_cast<Word>(launch.only_clusters.empty() ? clusters : static_cast<double>(launch.only_clusters.size()));
}

class Scheduler {
 public:
  Scheduler(const Program& program, const Launch& launch)
      : clusters_(check_launch(program, launch)),
        most_resident_(std::min(kMostResidentBlocks / count_of(launch.cluster),
                                kMostResidentBytes / bytes_of_cluster(program, launch))),
        grid_(program, launch) {
    do arenas_.emplace_back(grid_.budget);
    while (arenas_.size() < launch.host_threads);
  }

  Result run() && {
    try {
      // The first cluster shows how long the others will take.
      if (arenas_.size() > 1) work(arenas_[0], 1);
      grid_.is_parallel = arenas_.size() > 1 && steps_ > kStepsForThreads / std::max<Word>(clusters_ - 1, 1);
      const std::size_t threads = grid_.is_parallel ? arenas_.size() : 1;
      parallel_for(threads, threads, [&](std::size_t i) { work(arenas_[i], clusters_); });
    } catch (Stop& stop) {
      grid_.result.end = stop.end;
      grid_.result.text = std::move(stop.text);
      grid_.result.race = std::move(stop.race);
      if (stop.statement) grid_.result.source_line = grid_.program.module.statements[*stop.statement].source_line;
    }
    grid_.result.steps = steps_;
    grid_.result.freedoms = freedoms_;
    return std::move(grid_.result);
  }

 private:
  // Runs one cluster after another, up to this many. While one spins, others run beside it.
  void work(Arena& arena, Word most) {
    std::list<Cluster> resident;
    const auto admit = [&] {
      if (next_ >= clusters_) return;
      if (const Word turn = next_++; turn < clusters_) {
        const Word index = grid_.launch.runs_backward ? clusters_ - 1 - turn : turn;
        const std::vector<Word>& only = grid_.launch.only_clusters;
        resident.emplace_back(grid_, only.empty() ? index : only[index], arena);
        ++resident_;
      }
    };
    try {
      for (Word started = 0; !has_stopped_;) {
        if (resident.empty() && started++ < most) admit();
        if (resident.empty()) return;
        Cluster& cluster = resident.front();
        take_turn(cluster);
        if (cluster.has_exited()) {
          resident.pop_front();
          --resident_;
        } else if (cluster.is_spinning()) {
          if (resident_ < most_resident_) admit();
          resident.splice(resident.end(), resident, resident.begin());
        }
      }
    } catch (...) {
      const std::scoped_lock lock(grid_.mutex);
      if (!has_stopped_.exchange(true) && !resident.empty()) grid_.result.cluster = resident.front().index;
      throw;
    }
  }

  void take_turn(Cluster& cluster) {
    const Launch& launch = grid_.launch;
    if (launch.cancelled != nullptr && *launch.cancelled) throw Cancelled("the simulation was cancelled");
    steps_ += cluster.run(std::clamp<std::int64_t>(launch.most_steps - steps_, 1, kStepsBetweenChecks));
    freedoms_ |= cluster.freedoms;
    if (steps_ <= launch.most_steps) return;
    const auto running = std::ranges::find_if(cluster.warps, [](const Warp& warp) { return !warp.has_exited(); });
    throw Stop{Result::End::OutOfSteps,
               fmt::format("The launch has not ended after {} steps.{}", launch.most_steps,
                           running == cluster.warps.end()
                               ? ""
                               : fmt::format(" The {} is still running.", running->describe(kWholeWarp)))};
  }

  Word clusters_;
  std::size_t most_resident_;
  Grid grid_;
  std::deque<Arena> arenas_;  // one for each thread
  std::atomic<std::size_t> resident_ = 0;
  std::atomic<Word> next_ = 0;
  std::atomic<std::int64_t> steps_ = 0;
  std::atomic<unsigned> freedoms_ = 0;
  std::atomic<bool> has_stopped_ = false;
};

}  // namespace

Grid::Grid(const Program& decoded, const Launch& given)
    : program(decoded), launch(given), params(decoded.param_bytes, '\0'), variables(decoded.variables) {
  for (std::size_t i = 0; i < program.params.size(); ++i)
    launch.arguments[i].copy(&params[program.params[i].start], program.params[i].size);
  memory.push_back({{kModuleVariables, variables}, {variables.size(), true}});
  for (const Region& region : launch.memory) memory.push_back({region, {region.bytes.size(), true}});
  std::ranges::sort(memory, {}, [](const Allocation& each) { return each.region.address; });
  if (program.uninitialized_read) result.uninitialized_register = program.describe(*program.uninitialized_read);
}

void Grid::note(std::string Result::* member, std::string text) {
  const std::scoped_lock lock(mutex);
  if ((result.*member).empty()) result.*member = std::move(text);
}

Kernel::Kernel(std::string text, std::string_view entry) : program_(load_program(std::move(text), entry)) {}

int Kernel::capability() const { return program_->module.capability; }

Word Kernel::static_shared_bytes() const { return program_->static_shared_bytes; }

Result Kernel::run(const Launch& launch) const { return Scheduler(*program_, launch).run(); }

}  // namespace tridiff::ptx
