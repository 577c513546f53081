#include "kernel/ttir/mbarriers.h"

#include <algorithm>
#include <bit>

#include "kernel/model/frame.h"

namespace tridiff::ttir {
namespace {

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
    if (!frame.pause) throw Deadlock();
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
