// Atomic updates, and two protocols built from them that cannot deadlock.
#include "kernel/ops/access.h"
#include "kernel/ops/lists.h"
#include "kernel/ops/needs.h"

namespace tridiff {
namespace {

// With num_ctas, a program is several blocks, which neither scope "cta" nor a barrier holds together.
void require_one_block(const Frame& frame, std::string_view what) {
  if (frame.launch().options.num_ctas != 1) throw UndefinedBehaviour("{} needs num_ctas=1", what);
}

// atomic_*(pointer, value[, mask]) and atomic_cas(pointer, expected, value) return the old values;
// a masked-off lane's is undefined. Integer addition wraps, and is never checked. Float min and max
// put -0 below +0, and cas compares bits.
template <AtomicKind kKind>
constexpr Op atomic(std::string_view name, DTypeSet types) {
  constexpr bool kCompares = kKind == AtomicKind::CompareExchange;
  constexpr std::size_t kMask = kCompares ? 3 : 2;
  return {
      .name = name,
      .family = Family::Atomic,
      .attrs = "sem scope",
      .needs = {Need{"atomic.bf16", works_on<DType::BF16>}},
      .infer = [](const TypeQuery& s) -> Types {
        s.expect(kMask, 3);
        s.choice("sem", "relaxed acquire release acq_rel");
        s.choice("scope", "cta gpu sys");
        const Type result = infer_access(s, kMask);
        require(!kCompares || (s.operands[1] == result && s.operands[2] == result),
                "its operands need the pointer's shape");
        return {result};
      },
      .run =
          [](Frame& frame, const Statement& s) {
            const Access access(frame, s, kMask);
            const TileRef values = access.data(kMask - 1);
            const TileRef expected = access.data(1);
            const bool one_program = s.attrs.has("scope") && s.attrs.text("scope") == "cta";
            if (one_program) require_one_block(frame, "scope \"cta\"");
            frame.count_work(kAtomicWork * access.size());
            const bool accumulates = kKind == AtomicKind::Add && frame.launch().options.allow_common_idioms &&
                                     is_float(frame.type(s.results[0]).dtype);
            Tile result(access.size());
            for (std::size_t i = 0; i < result.size(); ++i) {
              if (!access.is_on(i)) {
                result.set(i, {Allowed::any()});
                continue;
              }
              if (accumulates) {
                result.set(i, {frame.launch().memory->accumulate(access.address(i), values->allowed(i),
                                                                 {.one_program = one_program})});
                continue;
              }
              const AtomicUpdate update{kKind, atomic_operand(*values, i),
                                        kCompares ? atomic_operand(*expected, i) : 0};
              result.set(i, {frame.launch().memory->update(access.address(i), update, {.one_program = one_program})});
            }
            frame.set(s.results[0], std::move(result));
          },
      .print =
          [](Printer& p, const Statement& s) {
            const std::string data = kCompares
                                         ? fmt::format("{}, {}", p.argument(s.operands[1]), p.argument(s.operands[2]))
                                         : p.argument(s.operands[1], Literals::Natural);
            p.define(s, fmt::format("tl.{}({}, {}{}{}{})", s.op->name, p.argument(s.operands[0]), data,
                                    mask_keyword(p, s, kMask), text_keyword(s, "sem"), text_keyword(s, "scope")));
          },
      .has_effect = true,
      .types = types,
      .layouts = Layouts::Keeps,
  };
}

void check_counter(const Type& type) { require(type == Type{DType::I32, {}, true}, "needs a scalar pointer to int32"); }

// locked_add(pointers, values, lock): a plain load, add and store, under a cas lock that starts out
// as 0. One program holds the lock at a time and needs no other to release it. The pointers of one
// call are distinct.
constexpr Op kLockedAdd{
    .name = "locked_add",
    .attrs = "scope",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(3);
      s.choice("scope", "gpu sys");
      check_counter(s.operands[2]);
      infer_access({{s.operands[0], s.operands[1]}, s.attrs, {}}, 2);
      return {};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const Access access(frame, s, 3);
          const TileRef values = access.data(1);
          const Address lock = frame.address(s.operands[2]);
          Memory& memory = *frame.launch().memory;
          frame.count_work(kAtomicWork * access.size());
          require_one_block(frame, s.op->name);
          memory.use_as_flag(lock, 0);
          std::set<Bits> seen;
          for (std::size_t i = 0; i < access.size(); ++i) {
            if (!seen.insert(access.address(i).pointer()).second)
              throw UndefinedBehaviour("locked_add repeats an address");
            memory.update(access.address(i), {AtomicKind::Add, atomic_operand(*values, i)}, {.lock = lock.pointer()});
          }
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::string scope = s.attrs.has("scope") ? s.attrs.text("scope") : "gpu";
          p.helper(fmt::format(R"(def locked_add_{0}(ptr, value, lock):
    while tl.atomic_cas(lock, 0, 1, sem="acquire", scope="{0}") == 1:
        pass
    tl.debug_barrier()
    total = tl.add(tl.load(ptr), value, sanitize_overflow=False)
    tl.debug_barrier()
    tl.store(ptr, total)
    tl.debug_barrier()
    tl.atomic_xchg(lock, 0, sem="release", scope="{0}"))",
                               scope));
          p.line(fmt::format("locked_add_{}({}, {}, {})", scope, p.argument(s.operands[0]), p.argument(s.operands[1]),
                             p.argument(s.operands[2])));
        },
    .has_effect = true,
    .types = {DType::I32, DType::I64, DType::U32, DType::U64},
};

// last_arrival(counter): message passing. Every program releases what it wrote by counting itself
// in; the one that arrives last acquires all of it and runs the region. Nobody waits. The counter
// starts out as 0.
constexpr Op kLastArrival{
    .name = "last_arrival",
    .attrs = "scope",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      s.choice("scope", "gpu sys");
      check_counter(s.operands[0]);
      require(s.yields[0].empty(), "its region yields nothing");
      return {};
    },
    .region_params = [](const Types&) { return std::vector<Types>(1); },
    .run =
        [](Frame& frame, const Statement& s) {
          require_one_block(frame, s.op->name);
          const Grid& grid = frame.launch().grid;
          Memory& memory = *frame.launch().memory;
          memory.use_as_flag(frame.address(s.operands[0]), static_cast<Bits>(grid[0] * grid[1] * grid[2]));
          // The model runs programs in order; the region cannot tell which one it is in.
          if (frame.id() != Grid{grid[0] - 1, grid[1] - 1, grid[2] - 1}) return;
          memory.synchronize();
          frame.run(s.regions[0], {});
        },
    .print =
        [](Printer& p, const Statement& s) {
          const std::string arrived = p.fresh_name("arrived");
          p.line("tl.debug_barrier()");
          p.line(fmt::format("{} = tl.atomic_add({}, 1, sem=\"acq_rel\"{})", arrived, p.argument(s.operands[0]),
                             text_keyword(s, "scope")));
          p.line("tl.debug_barrier()");
          p.block(fmt::format("if {} == tl.num_programs(0) * tl.num_programs(1) * tl.num_programs(2) - 1:", arrived),
                  s.regions[0], {});
        },
    .has_effect = true,
    .is_epilogue = true,
};

constexpr std::array kOps{
    atomic<AtomicKind::Add>("atomic_add", kWideIntegers | kStandardFloats),
    atomic<AtomicKind::Min>("atomic_min", kWideIntegers | kWideFloats),
    atomic<AtomicKind::Max>("atomic_max", kWideIntegers | kWideFloats),
    atomic<AtomicKind::And>("atomic_and", kWideIntegers),
    atomic<AtomicKind::Or>("atomic_or", kWideIntegers),
    atomic<AtomicKind::Xor>("atomic_xor", kWideIntegers),
    atomic<AtomicKind::Exchange>("atomic_xchg", kWideIntegers | kWideFloats),
    atomic<AtomicKind::CompareExchange>("atomic_cas",
                                        kWideIntegers | kStandardFloats | DTypeSet{DType::I16, DType::U16}),
    kLockedAdd,
    kLastArrival,
};

}  // namespace

std::span<const Op> atomic_ops() { return kOps; }

}  // namespace tridiff
