#include "kernel/ttir/partitions.h"

#include <algorithm>
#include <bit>
#include <condition_variable>
#include <mutex>
#include <system_error>
#include <thread>
#include <tuple>
#include <utility>

#include "kernel/model/frame.h"

namespace tridiff::ttir {
namespace {

constexpr std::string_view kNoArrival = "a ttng.wait_barrier waits for a phase that nothing can complete any more";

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
      if (progress() == before && !error_) error_ = std::make_exception_ptr(Deadlock("{}", kNoArrival));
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

// It lives in the int64 that the IR allocates for it.
struct Mbarrier {
  std::int32_t bytes = 0;    // that copies must still bring in this phase
  std::int16_t pending = 0;  // arrivals
  std::int16_t count = 0;    // of arrivals in each phase; negated in the odd phases
};

Mbarrier read_mbarrier(const Frame& frame, const Statement& s) {
  Memory& memory = *frame.launch().memory;
  memory.barrier();
  return std::bit_cast<Mbarrier>(memory.load(frame.address(s.operands[0])).lo);
}

void write_mbarrier(const Frame& frame, const Statement& s, Mbarrier mbarrier) {
  Memory& memory = *frame.launch().memory;
  memory.barrier();
  memory.store(frame.address(s.operands[0]), Allowed::exact(std::bit_cast<Bits>(mbarrier)));
  frame.count_work(1);
}

void run_arrival(Frame& frame, const Statement& s) {
  Mbarrier mbarrier = read_mbarrier(frame, s);
  const std::int64_t pending = mbarrier.pending - s.attrs.number("arrivals");
  if (pending < 0) throw UndefinedBehaviour("an mbarrier gets more arrivals than its phase counts");
  mbarrier.pending = static_cast<std::int16_t>(pending);
  mbarrier.bytes = static_cast<std::int32_t>(mbarrier.bytes + s.attrs.number("bytes"));
  if (mbarrier.pending == 0 && mbarrier.bytes == 0) {
    mbarrier.pending = static_cast<std::int16_t>(std::abs(mbarrier.count));
    mbarrier.count = static_cast<std::int16_t>(-mbarrier.count);
  }
  write_mbarrier(frame, s, mbarrier);
}

void run_wait(Frame& frame, const Statement& s) {
  const bool parity = (frame.steering(s.operands[1], "the phase of an mbarrier") & 1) != 0;
  while ((read_mbarrier(frame, s).count < 0) == parity) {
    if (!frame.pause) throw Deadlock("{}", kNoArrival);
    frame.pause();
  }
}

void run_start(Frame& frame, const Statement& s) {
  const auto count = static_cast<std::int16_t>(s.attrs.number("arrivals"));
  write_mbarrier(frame, s, {.pending = count, .count = count});
}

constexpr Op on_mbarrier(std::string_view name, void (*run)(Frame&, const Statement&)) {
  return {.name = name,
          .attrs = "arrivals bytes",
          .infer =
              [](const TypeQuery& s) {
                s.within("arrivals", 0, (1 << 14) - 1);
                s.within("bytes", -(1 << 20), 1 << 20);
                for (const Type& operand : s.operands) require(count_of(operand.shape) == 1, "it takes one mbarrier");
                return Types();
              },
          .run = run,
          .has_effect = true};
}

constexpr Op kStart = on_mbarrier("init_barrier", run_start);
constexpr Op kArrival = on_mbarrier("arrive_barrier", run_arrival);
constexpr Op kWait = on_mbarrier("wait_barrier", run_wait);

ValueId mbarrier_at(Importer& im, const Operation& op, std::size_t i) {
  return im.own_memory(DType::I64, im.whole(op, i));
}

// The optional predicate is the op's only int1.
void if_enabled(Importer& im, const Operation& op, const std::function<void()>& fill) {
  const auto found = std::ranges::find(op.operand_types, "i1");
  const auto position = static_cast<std::size_t>(found - op.operand_types.begin());
  im.only_if(found == op.operand_types.end() ? im.literal(DType::I1, 1) : im.operand(op, position), fill);
}

}  // namespace

constexpr Op kPartitions{
    .name = "partitions",
    .infer = [](const TypeQuery& s) { return s.yields[0]; },
    .run = [](Frame& frame, const Statement& s) { frame.set(s.results, Turns(frame, s).run()); },
    .has_effect = true,
};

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

void arrive(Importer& im, const Operation& op, std::size_t i, AsyncUnit unit, std::int64_t arrivals,
            std::int64_t bytes) {
  if (!im.follows_mbarriers()) return;
  const ValueId mbarrier = mbarrier_at(im, op, i);
  im.emit(statement_of({Event::Kind::Arrive, unit}, {mbarrier}));
  im.emit({&kArrival, {mbarrier}, {{"arrivals", arrivals}, {"bytes", bytes}}});
}

bool import_mbarrier_op(Importer& im, const Operation& op) {
  std::function<void()> import;
  if (op.name == "ttng.init_barrier") {
    import = [&] { im.emit({&kStart, {mbarrier_at(im, op, 0)}, {{"arrivals", op.number("count")}}}); };
  } else if (op.name == "ttng.arrive_barrier") {
    import = [&] { arrive(im, op, 0, AsyncUnit::None, op.number("count")); };
  } else if (op.name == "ttng.barrier_expect") {
    import = [&] { arrive(im, op, 0, AsyncUnit::None, 1, op.number("size")); };
  } else if (op.name == "ttng.tc_gen5_commit") {
    import = [&] { arrive(im, op, 0, AsyncUnit::TensorCores, 1); };
  } else if (op.name == "ttng.wait_barrier") {
    import = [&] {
      const ValueId mbarrier = mbarrier_at(im, op, 0);
      im.emit({&kWait, {mbarrier, im.operand(op, 1)}});
      im.emit(statement_of({Event::Kind::Acquire}, {mbarrier}));
    };
  }
  if (import && im.follows_mbarriers()) if_enabled(im, op, import);
  return import != nullptr;
}

}  // namespace tridiff::ttir
