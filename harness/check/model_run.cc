#include "harness/check/model_run.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "harness/check/endless_loops.h"
#include "harness/check/estimate.h"
#include "harness/check/offsets.h"
#include "harness/triage/inline_ptx.h"
#include "kernel/model/atomic_total.h"
#include "kernel/model/memo.h"
#include "kernel/ops/unprinted.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

constexpr std::int64_t kMostWorkOfProgram = std::int64_t{1} << 35;
constexpr std::int64_t kMostStatements = 1 << 26;  // that one program runs
constexpr std::int64_t kWorkOfWrite = 32;
constexpr std::int64_t kWorkOfProgram = 1 << 14;  // which the simulator spends on starting it
constexpr std::int64_t kMostWrites = 1 << 24;     // for the memory that they take
// What one core does in a second, roughly. The writes are sorted and compared by one core alone.
constexpr double kWorkInSecond = 1.2e8;
constexpr double kWritesInSecond = 2e6;

void fill_undefined(Frame& frame, const Statement& statement) {
  for (const ValueId id : statement.results) {
    const Type& type = frame.type(id);
    Tile tile = *frame.get(id);
    const TileRef divisors = statement.op == &kQuotient ? frame.get(statement.operands[1], type.shape) : nullptr;
    for (std::size_t i = 0; i < tile.size() && !type.pointer; ++i) {
      if (divisors ? divisors->allowed(i) == Allowed::exact(0) : tile.allowed(i).is_unknown())
        tile.set(i, {Allowed::exact(is_float(type.dtype) ? encode(type.dtype, 1) : 1)});
    }
    frame.set(id, std::move(tile));
  }
}

// Its results stay undefined if the simulator cannot say what they are.
void try_inline_ptx(Frame& frame, const Statement& statement) try {
  run_inline_ptx(frame, statement);
} catch (const BadInput&) {
  return;
}

// What the writes to one element leave there. Those of one program are in their order.
Write outcome_of(std::span<const Write> writes, Expected& expected) {
  Write last = writes.front();
  if (std::ranges::any_of(writes, [&](const Write& each) { return each.kind != last.kind; })) throw OrderMatters();
  const auto is_alike = [&](const Write& each) {
    return each.kind == Write::Kind::Store && each.value.is_exact() && each.value == last.value;
  };
  const auto statement_of = [](const Write& each) { return std::pair(each.program, each.turn); };
  const bool is_repeated = std::ranges::adjacent_find(writes, {}, statement_of) != writes.end();
  expected.has_repeated_write |= is_repeated;
  expected.has_repeated_update |= is_repeated && last.is_in_place && last.kind == Write::Kind::Store;
  expected.may_race |= writes.size() > 1 && !std::ranges::all_of(writes, is_alike);
  if (last.kind == Write::Kind::Term) {
    std::vector<Allowed> terms;
    for (const Write& each : writes) terms.push_back(each.value);
    last.value = accumulated(last.type, Allowed::exact(last.initial), terms);
  } else if (last.kind == Write::Kind::Update) {
    std::vector<AtomicUpdate> updates;
    for (const Write& each : writes) updates.push_back({each.update, each.value.lo});
    last.value = final_value(last.type, last.initial, updates);
  }
  if (last.kind != Write::Kind::Store || writes.size() == 1) return last;
  const Write* chosen = nullptr;
  for (auto each = writes.begin(); each != writes.end(); ++each) {
    const auto end = std::partition_point(
        each, writes.end(), [&](const Write& other) { return expected.in_order || other.program == each->program; });
    if (end[-1].program != each->program || end[-1].turn != each->turn) continue;  // it is overwritten
    if (chosen == nullptr) {
      chosen = &*each;
      last = {.address = each->address,
              .value = each->value,
              .initial = 0,
              .program = each->program,
              .turn = each->turn,
              .line = each->line,
              .param = each->param,
              .type = each->type,
              .kind = each->kind,
              .update = {},
              .is_in_place = last.is_in_place};
    }
    if (!overlap(last.type, chosen->value, each->value) && !expected.conflict) expected.conflict = {*chosen, *each};
    if (each->value != last.value) last.value = join(last.type, last.value, each->value);
  }
  return last;
}

// Whether one of them may overlap an element that starts between these addresses.
bool writes_within(std::span<const Write> writes, Bits first, Bits last) {
  const auto next = std::ranges::lower_bound(writes, first / sizeof(Bits) * sizeof(Bits), {}, &Write::address);
  return next != writes.end() && next->address / sizeof(Bits) <= last / sizeof(Bits);
}

}  // namespace

std::vector<std::int64_t> sample_of(const Grid& grid, std::int64_t count) {
  const std::int64_t all = grid[0] * grid[1] * grid[2];
  std::vector<std::int64_t> sample;
  std::set<std::int64_t> taken;
  const auto take = [&](std::int64_t program) {
    if (std::ssize(sample) < count && program >= 0 && program < all && taken.insert(program).second)
      sample.push_back(program);
  };
  for (const std::int64_t program : {std::int64_t{0}, all - 1, std::int64_t{1}}) take(program);
  for (int corner = 1; corner < 7; ++corner) {
    const auto at = [&](std::size_t axis) { return (corner >> axis) % 2 * (grid.at(axis) - 1); };
    take(at(0) + grid[0] * (at(1) + grid[1] * at(2)));
  }
  std::mt19937_64 random(1);
  while (std::ssize(sample) < std::min(count, all / 2)) {
    const auto program = static_cast<std::int64_t>(random() % static_cast<Bits>(all));
    take(program);
    take(program + 1);
  }
  for (std::int64_t program = 0; std::ssize(sample) < std::min(count, all); ++program) take(program);
  return sample;
}

// One program, or all that run in order.
class LaunchModel::Part {
 public:
  Part(const LaunchModel& model, const Variation& variation)
      : memory(model.launch_, model.before_, model.in_order_, variation.substitute),
        model_(model),
        variation_(variation),
        loops_(model.loops_) {}

  void run(std::int64_t program, const Accuracy& accuracy, Memo& memo) {
    const ScriptLaunch& script = model_.launch_;
    Launch launch{.grid = script.grid, .options = script.kernel.options, .memory = &memory, .accuracy = &accuracy};
    launch.amend = [&](Frame& frame, const Statement& statement) { amend(frame, statement, program); };
    launch.most_work = kMostWorkOfProgram;
    launch.memo = &memo;
    launch.observer = variation_.observer;
    memory.enter_program(program);
    statements_ = 0;
    found.programs.push_back(program);
    const std::size_t written = memory.writes.size();
    using Kind = Expected::Stop::Kind;
    try {
      Frame(model_.program_, launch, program_id(script.grid, program)).run(model_.program_.kernel, arguments());
    } catch (const OutOfBounds& error) {
      found.stop = {{program, error.line}, error.is_harmful ? Kind::FarOutOfBounds : Kind::OutOfBounds, error.what()};
    } catch (const EndlessLoop& error) {
      found.stop = {{program, error.line}, Kind::Endless, error.what()};
    } catch (const ProvenUndefined& error) {
      found.stop = {{program, error.line}, Kind::Undefined, error.what()};
    } catch (const UndefinedBehaviour& error) {
      found.stop = {{program, error.line}, Kind::OpenValue, error.what()};
    } catch (const BadInput& error) {
      found.stop = {{program}, Kind::Lost, error.what()};
    }
    found.work +=
        launch.work + kWorkOfProgram + kWorkOfWrite * static_cast<std::int64_t>(memory.writes.size() - written);
    found.traps.possible.merge(launch.traps.possible);
    found.traps.certain |= launch.traps.certain;
  }

  LaunchMemory memory;
  Expected found;

 private:
  std::vector<TileRef> arguments() const {
    std::vector<TileRef> tiles;
    for (const ValueId id : model_.program_.kernel.params) {
      const Type& type = model_.program_.type(id);
      const std::vector<Argument>& given = model_.launch_.arguments;
      const Bits bits = tiles.size() < given.size() ? given[tiles.size()].bits : 0;
      Tile tile(1);
      tile.set(0, {type.pointer ? PointerOrigin{tiles.size(), type.dtype}.pointer(bits)
                                : Allowed::computed(type.dtype, bits & all_ones(type.dtype))});
      tiles.push_back(std::make_shared<const Tile>(std::move(tile)));
    }
    return tiles;
  }

  void amend(Frame& frame, const Statement& statement, std::int64_t program) {
    const Op& op = *statement.op;
    if (op.has_effect || op.reads_memory) memory.end_statement(statement.line);
    if (std::ssize(memory.writes) > 2 * kMostWrites)
      throw BadInput("a program writes over {} elements", 2 * kMostWrites);
    if (&op == &kOpaque && statement.attrs.has("text")) try_inline_ptx(frame, statement);
    if (&op == &kClaim && !found.false_hint && !claim_holds(frame, statement))
      found.false_hint = {program, statement.line};
    if (!statement.results.empty() && model_.is_offset_[statement.results[0]] &&
        offset_wraps(frame, statement, variation_.spoils_wrapped_offsets) &&
        (found.wrapped_offsets.empty() || found.wrapped_offsets.back().program != program))
      found.wrapped_offsets.push_back({program, statement.line});
    if (variation_.filled.contains(&statement)) fill_undefined(frame, statement);
    if (variation_.choice != Variation::Choice::Range) choose_values(frame, statement, variation_.choice);
    if (++statements_ > kMostStatements) throw BadInput("a program runs over {} statements", kMostStatements);
    loops_.watch(frame, statement, memory.writes.size());
  }

  const LaunchModel& model_;
  const Variation& variation_;
  EndlessLoops loops_;
  std::int64_t statements_ = 0;
};

LaunchModel::LaunchModel(const ScriptLaunch& launch, PagedMemory& before, std::size_t jobs)
    : launch_(launch),
      program_(launch.kernel.model.value().program),
      before_(before),
      jobs_(jobs),
      is_offset_(find_offsets(program_)),
      loops_(program_) {
  const std::vector<int> uses = count_uses(program_);
  walk(program_.kernel, [&](const Statement& statement) {
    const bool is_atomic = statement.op->family == Family::Atomic;
    has_atomics_ |= is_atomic;
    in_order_ |= is_op<"atomic_cas", "atomic_xchg">(statement.op) || (is_atomic && uses[statement.results[0]] != 0);
  });
}

void LaunchModel::run_more(std::deque<Part>& parts, std::span<const std::int64_t> programs,
                           const Variation& variation) const {
  Accuracy accuracy = (variation.is_interpreted ? interpreter_accuracy : device_accuracy)(launch_.kernel.options);
  accuracy.dot_orders = variation.dot_orders;
  if (in_order_) {
    if (parts.empty()) parts.emplace_back(*this, variation);
    Memo memo;
    for (std::size_t i = 0; i < programs.size() && !parts[0].found.stop; ++i) parts[0].run(programs[i], accuracy, memo);
    return;
  }
  const std::size_t first = parts.size();
  while (parts.size() < first + programs.size()) parts.emplace_back(*this, variation);
  std::atomic<std::size_t> next = 0;
  const std::size_t threads = std::min(jobs_, programs.size());
  parallel_for(threads, threads, [&](std::size_t) {
    Memo memo;
    for (std::size_t i = next++; i < programs.size(); i = next++) parts[first + i].run(programs[i], accuracy, memo);
  });
}

Expected LaunchModel::join(std::deque<Part>& parts) const {
  Expected all{.programs = {}, .in_order = in_order_};
  std::vector<Part*> sorted;
  std::size_t count = 0;
  for (Part& part : parts) count += sorted.emplace_back(&part)->memory.writes.size();
  std::ranges::sort(sorted, {}, [](const Part* part) { return part->found.programs.front(); });
  all.writes.reserve(count);
  all.touched = sorted.back()->memory.touched();
  for (Part* const part : sorted) {
    Expected& found = part->found;
    all.programs.insert(all.programs.end(), found.programs.begin(), found.programs.end());
    all.work += found.work;
    all.traps.possible.merge(found.traps.possible);
    all.traps.certain |= found.traps.certain;
    if (found.stop && (!all.stop || found.stop->kind > all.stop->kind)) all.stop = found.stop;
    if (!all.false_hint) all.false_hint = found.false_hint;
    all.wrapped_offsets.insert(all.wrapped_offsets.end(), found.wrapped_offsets.begin(), found.wrapped_offsets.end());
    all.has_read_written |= part->memory.has_read_written;
    for (const OddRead& read : part->memory.odd_reads) {
      Expected::Odd& odd = all.odd_reads.at(static_cast<std::size_t>(read.kind));
      if (std::ranges::count(odd.firsts, read.param, &OddRead::param) == 0) odd.firsts.push_back(read);
      odd.programs.push_back(found.programs.back());
    }
    all.has_contested_atomic |= part->memory.has_contested_atomic();
    all.has_read_others_write |= part->memory.has_read_others_write;
    all.may_race |= in_order_ || part->memory.has_read_own_write;
    const std::vector<Write> writes = std::move(part->memory.writes);
    all.writes.insert(all.writes.end(), writes.begin(), writes.end());
  }
  if (!std::ranges::is_sorted(all.writes, {}, &Write::address))
    std::ranges::sort(all.writes, {},
                      [](const Write& each) { return std::tie(each.address, each.program, each.turn); });
  auto kept = all.writes.begin();
  for (auto first = all.writes.begin(), end = first; first != all.writes.end(); first = end) {
    const int size = size_of(first->type);
    for (; end != all.writes.end() && end->address < first->address + static_cast<Bits>(size); ++end) {
      if (size_of(end->type) != size && !all.stop)
        all.stop = {{first->program}, Expected::Stop::Kind::Lost, "it writes one place as elements of two sizes"};
    }
    *kept++ = outcome_of({first, end}, all);
  }
  all.writes.erase(kept, all.writes.end());
  for (const Part& part : parts) {
    for (const auto& [allocation, range] : part.memory.read())
      all.may_race |= writes_within(all.writes, range.first, range.second);
  }
  return all;
}

Expected LaunchModel::run(std::vector<std::int64_t> programs, const Variation& variation) {
  try {
    if (in_order_) {
      programs.resize(static_cast<std::size_t>(std::ranges::max(programs)) + 1);
      std::iota(programs.begin(), programs.end(), 0);
    }
    std::deque<Part> parts;
    run_more(parts, programs, variation);
    return join(parts);
  } catch (const OrderMatters&) {
    return {.programs = programs,
            .stop = Expected::Stop{{}, Expected::Stop::Kind::Lost, "its programs depend on their order"}};
  }
}

Expected LaunchModel::run_within(double seconds, const Variation& variation) {
  const std::int64_t all = launch_.programs();
  try {
    std::deque<Part> parts;
    std::int64_t done = 0;
    for (std::int64_t count =
             std::min<std::int64_t>(all, in_order_ ? 1 : std::max<std::int64_t>(static_cast<std::int64_t>(jobs_), 2));
         count > done;) {
      std::vector<std::int64_t> programs(static_cast<std::size_t>(count));
      std::iota(programs.begin(), programs.end(), 0);
      if (!in_order_) programs = sample_of(launch_.grid, count);
      run_more(parts, std::span(programs).subspan(static_cast<std::size_t>(done)), variation);
      done = count;
      double spent = 0;
      double writes = 1;
      for (const Part& part : parts) {
        spent += static_cast<double>(part.found.work);
        writes += static_cast<double>(part.memory.writes.size());
      }
      if (std::ranges::any_of(parts, [](const Part& part) { return part.found.stop.has_value(); })) break;
      // What atomics leave can be checked only if all programs run. In order, they have one core.
      const double cores = in_order_ ? 1 : static_cast<double>(jobs_);
      const double times = seconds * std::min(kWorkInSecond * cores / spent, kWritesInSecond / writes);
      const auto affordable = [&](double more) {
        return static_cast<double>(done) * std::min(times * more, kMostWrites / writes);
      };
      const double wanted =
          affordable(has_atomics_ ? 8 : 2) >= static_cast<double>(all) ? static_cast<double>(all) : affordable(1);
      // The first programs may have little to do, so the estimate is renewed as the sample grows.
      if (wanted >= std::min(static_cast<double>(all), 1.25 * static_cast<double>(done)))
        count = std::min(static_cast<std::int64_t>(wanted), 16 * done);
    }
    return join(parts);
  } catch (const OrderMatters&) {
    in_order_ = true;
    return run_within(seconds, variation);
  }
}

}  // namespace tridiff
