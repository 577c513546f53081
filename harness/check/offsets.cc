#include "harness/check/offsets.h"

#include <algorithm>

#include "kernel/ops/unprinted.h"

namespace tridiff {
namespace {

// The values from which this result of the statement is summed, multiplied or moved.
std::vector<ValueId> sources_of(const Program& program, const Statement& s, std::size_t result) {
  if (is_op<"add", "sub", "mul", "broadcast", "expand_dims", "reshape", "permute">(s.op) || s.op == &kClaim)
    return s.operands;
  if (is_op<"cast">(s.op) && program.type(s.operands[0]).dtype == DType::I32) return s.operands;
  if (is_op<"where">(s.op)) return {s.operands[1], s.operands[2]};
  if (s.op->is_loop) return {s.regions[0].params[1 + result]};
  std::vector<ValueId> yields;
  yields.reserve(s.regions.size());
  for (const Region& region : s.regions) yields.push_back(region.yields.at(result));
  return yields;
}

// No element of the operand has more bits, beside its sign.
int most_bits(const Tile& tile) {
  std::uint32_t all = 0;
  for (const Bits bits : tile.bits())
    all |= static_cast<std::uint32_t>(bits) ^ static_cast<std::uint32_t>(static_cast<std::int32_t>(bits) >> 31);
  return static_cast<int>(std::bit_width(all));
}

}  // namespace

std::vector<bool> find_offsets(const Program& program) {
  std::vector<bool> found(program.values.size());
  std::vector<std::vector<ValueId>> sources(program.values.size());
  std::vector<ValueId> open;
  walk(program.kernel, [&](const Statement& s) {
    if (is_op<"addptr">(s.op)) open.push_back(s.operands[1]);
    for (std::size_t i = 0; i < s.results.size(); ++i) {
      sources[s.results[i]] = sources_of(program, s, i);
      if (s.op->is_loop) sources[s.regions[0].params[1 + i]] = {s.operands[kLoopBounds + i], s.regions[0].yields[i]};
    }
  });
  while (!open.empty()) {
    const ValueId id = open.back();
    open.pop_back();
    if (!found[id]) open.insert(open.end(), sources[id].begin(), sources[id].end());
    found[id] = true;
  }
  return found;
}

bool offset_wraps(Frame& frame, const Statement& s, bool spoils) {
  const Type& type = frame.type(s.results[0]);
  if (!is_op<"add", "sub", "mul">(s.op) || type.dtype != DType::I32) return false;
  const int left = most_bits(*frame.get(s.operands[0]));
  const int right = most_bits(*frame.get(s.operands[1]));
  if ((is_op<"mul">(s.op) ? left + right : std::max(left, right)) < 31) return false;
  const TileRef a = frame.get(s.operands[0], type.shape);
  const TileRef b = frame.get(s.operands[1], type.shape);
  Tile result = *frame.get(s.results[0]);
  bool wraps = false;
  for (std::size_t i = 0; i < result.size(); ++i) {
    const Int x = to_int(DType::I32, a->bits()[i]);
    const Int y = to_int(DType::I32, b->bits()[i]);
    if (!result.is_exact(i) || fits(DType::I32, is_op<"mul">(s.op) ? x * y : is_op<"add">(s.op) ? x + y : x - y))
      continue;
    wraps = true;
    if (spoils) result.set(i, {Allowed::any()});
  }
  if (wraps && spoils) frame.set(s.results[0], std::move(result));
  return wraps;
}

}  // namespace tridiff
