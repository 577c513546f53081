// Hopper's matrix instruction. Each warp of the four computes its own 16 rows.
#include <algorithm>
#include <ranges>

#include "backends/simulator/instructions/lists.h"
#include "backends/simulator/matrix.h"

namespace tridiff::ptx {
namespace {

constexpr Word kRows = 16;

Action multiply(Decoder& d) {
  const std::vector<Word> shape = d.take_numbers("m64n#k#");
  const bool saturates = d.take("satfinite");
  const Type& sum_type = d.type("f16 f32 s32");
  const std::string_view operand_types = sum_type.is_float() ? "f16 bf16 tf32 e4m3 e5m2" : "s8 u8";
  const Type& a_type = d.type(operand_types);
  const Type& b_type = d.type(operand_types);
  const Word bits = a_type.bits();
  d.require(!shape.empty() && shape[0] % 8 == 0 && shape[0] >= 8 && shape[0] <= 256 && shape[1] * bits == 256 &&
            b_type.bits() == bits);
  const Word n = shape[0];
  const std::vector<Register> sums = d.accumulators(n * sum_type.bits() / 64);
  const bool a_is_shared = !d.next_is(Operand::Kind::Vector);
  const std::vector<Register> a = a_is_shared ? d.sources(64, 1) : d.sources(32, 4);
  const Register b = d.source(64);
  const Register adds = d.source(1);
  const bool negates_a = sum_type.is_float() && d.literal() != 1;
  const bool negates_b = sum_type.is_float() && d.literal() != 1;
  const bool transposes_a = bits == 16 && a_is_shared && d.literal() != 0;
  const bool transposes_b = bits == 16 && d.literal() != 0;
  const TensorCore core = TensorCore::of(d.capability(), static_cast<int>(bits));
  return [=, &sum_type, &a_type, &b_type](Warp& warp) {
    if (!warp.converge()) return;
    Access access(warp, Unit::Wgmma);
    const auto matrix = [&](Register descriptor) {
      return SharedMatrix::of_hopper(warp.block, warp.uniform<Bits>(descriptor));
    };
    Slab rows = a_is_shared ? matrix(a[0]).read(access, a_type, bits, warp.index % 4 * kRows, kRows, transposes_a)
                            : slab_from_registers(warp, a, a_type, bits, kRows);
    Slab columns = matrix(b).read(access, b_type, bits, 0, n, transposes_b);
    rows.is_negated = negates_a;
    columns.is_negated = negates_b;
    std::vector<Word> values =
        read_sums(warp, warp.uniform<bool>(adds) ? sums : std::span<const Register>(), sum_type, kRows, n);
    multiply_slabs(warp, rows, columns, core, sum_type, saturates, values);
    write_sums(warp, sums, sum_type, kRows, values);
    warp.expect_results(sums);
  };
}

// A wgmma is one operation of four warps, so it is complete for each of them only once all four have read its operands.
Action wait(Decoder& d) {
  return [pending = d.literal()](Warp& warp) {
    const std::vector<Word>& groups = warp.queue(Unit::Wgmma).groups;
    if (groups.size() <= pending) return;
    const Word time = groups[groups.size() - pending - 1];
    auto warpgroup = std::views::filter(warp.block.cluster.warps, [&](const Warp& other) {
      return &other.block == &warp.block && other.index / 4 == warp.index / 4;
    });
    const auto is_behind = [&](Warp& other) { return !other.has_exited() && other.queue(Unit::Wgmma).issued < time; };
    if (std::ranges::any_of(warpgroup, is_behind)) {
      warp.stall();
      return;
    }
    for (const Warp& other : warpgroup) warp.clock.raise(other.agent(Unit::Wgmma), time);
    warp.wait_for_groups(Unit::Wgmma, pending);
  };
}

constexpr std::array kDefinitions{
    Definition{"wgmma.mma_async.sync.aligned", multiply},
    Definition{"wgmma.wait_group.sync.aligned", wait},
    // It orders accesses to registers, which are ptxas's to assign.
    Definition{"wgmma.fence.sync.aligned", [](Decoder&) -> Action { return [](Warp&) {}; }},
};

}  // namespace

Definitions wgmma_instructions() { return kDefinitions; }

}  // namespace tridiff::ptx
