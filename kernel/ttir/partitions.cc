// Warp specialization: groups of warps that run regions of their own. The model runs one group at a time, each until
// it must wait for an mbarrier.
#include <algorithm>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include "kernel/model/frame.h"
#include "kernel/ttir/events.h"
#include "kernel/ttir/importer.h"

namespace tridiff::ttir {
namespace {

// Each region has a thread for its stack, and only the thread whose turn it is runs.
class Turns {
 public:
  Turns(const Frame& frame, const Statement& statement)
      : frame_(frame), regions_(statement.regions), has_ended_(regions_.size()) {}

  // Returns what the first region yields.
  std::vector<TileRef> run() {
    std::vector<std::jthread> threads;
    threads.reserve(regions_.size());
    try {
      for (std::size_t i = 0; i < regions_.size(); ++i) threads.emplace_back([this, i] { run_region(i); });
    } catch (const std::system_error&) {
      // Those that have started must still get the turn in which they end.
      error_ = std::current_exception();
      std::fill(has_ended_.begin() + std::ssize(threads), has_ended_.end(), true);
    }
    const auto progress = [&] { return std::pair(frame_.launch().work, std::ranges::count(has_ended_, true)); };
    while (std::cmp_less(progress().second, regions_.size())) {
      const auto before = progress();
      for (std::size_t i = 0; i < regions_.size(); ++i) {
        if (has_ended_[i]) continue;
        give_turn(i);
        await_turn(kNobody);
      }
      if (progress() == before && !error_) error_ = std::make_exception_ptr(Deadlock());
    }
    if (error_) std::rethrow_exception(error_);
    return yields_;
  }

 private:
  static constexpr std::size_t kNobody = SIZE_MAX;

  void give_turn(std::size_t to) {
    const std::scoped_lock lock(mutex_);
    turn_ = to;
    turn_changed_.notify_all();
  }

  void await_turn(std::size_t own) {
    std::unique_lock lock(mutex_);
    turn_changed_.wait(lock, [&] { return turn_ == own; });
  }

  // After an error, each region ends at its next turn.
  void run_region(std::size_t i) {
    const auto resume = [&] {
      await_turn(i);
      if (error_) throw BadInput("another partition has failed");
    };
    try {
      resume();
      Frame own = frame_;
      own.partition = i;
      own.pause = [&] {
        give_turn(kNobody);
        resume();
      };
      std::vector<TileRef> yields = own.run(regions_[i], {});
      if (i == 0) yields_ = std::move(yields);
    } catch (...) {
      if (!error_) error_ = std::current_exception();
    }
    has_ended_[i] = true;
    give_turn(kNobody);
  }

  const Frame& frame_;
  const std::vector<Region>& regions_;
  std::vector<bool> has_ended_;
  std::vector<TileRef> yields_;
  std::exception_ptr error_;
  std::mutex mutex_;
  std::condition_variable turn_changed_;
  std::size_t turn_ = kNobody;
};

// Its first region is the default one, and gives its results.
constexpr Op kPartitions{
    .name = "partitions",
    .infer = [](const TypeQuery& s) { return s.yields[0]; },
    .run = [](Frame& frame, const Statement& s) { frame.set(s.results, Turns(frame, s).run()); },
    .has_effect = true,
};

}  // namespace

void Importer::import_partitions(const Operation& op) {
  constexpr std::size_t kMostPartitions = 32;
  require(follows_mbarriers(), "the model follows warp specialization only in one CTA of a case");
  const Operation& holder = item(item(item(op.regions, 1), 0).operations, 0);
  require(holder.regions.size() < kMostPartitions && !std::exchange(is_in_partition_, true),
          "it has too many partitions, or nests them");
  // Triton 3.6 lists the captured values on the outer op, and 3.9 on the inner one.
  const Operation& capturing = op.operands.empty() ? holder : op;
  Values captured;
  for (std::size_t i = 0; i < capturing.operands.size(); ++i) captured.push_back(imported(capturing, i));
  emit(statement_of({Event::Kind::Fork}));
  Statement statement{&kPartitions};
  // No region sees what another has defined, and neither does the code after them.
  const auto outer = std::pair(scope_, stored_descriptors);
  statement.regions.push_back(import_region(op.regions[0], {}));
  std::tie(scope_, stored_descriptors) = outer;
  for (const Blocks& blocks : holder.regions) {
    statement.regions.push_back(nested({}, [&](const Values&) {
      run(blocks, item(blocks, 0), captured);
      return Ids();
    }));
    std::tie(scope_, stored_descriptors) = outer;
  }
  is_in_partition_ = false;
  const Types results = program().types(statement.regions[0].yields);
  bind(op, emit(std::move(statement), results));
  emit(statement_of({Event::Kind::Join}));
}

}  // namespace tridiff::ttir
