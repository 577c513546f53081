#include "fuzzers/sweep/sweep_digest.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "backends/core/image.h"
#include "fuzzers/sweep/sweep.h"
#include "kernel/ops/casts.h"

namespace tridiff {
namespace {

constexpr std::int64_t kMostPrograms = 1 << 15;
constexpr std::size_t kFirstBlockParam = 0;
enum Part : std::uint8_t { kFirst, kLeast, kGreatest };  // the buffers

bool has_many_nans(DType type) {
  return format_of(type).encoding == Encoding::Ieee || format_of(type).encoding == Encoding::NanOnly;
}

// The one result of all inputs from `first` to `last`. The model is monotone over the numbers of one
// sign and alike on all NaNs, so it is enough that both ends agree and lie in the same of those.
Allowed common_result(const Operation& operation, Bits first, Bits last) {
  const Allowed result = convert(DType::F32, first, operation.result, operation.rounding);
  const bool alike =
      ((first ^ last) & sign_bit(DType::F32)) == 0 && is_nan(DType::F32, first) == is_nan(DType::F32, last);
  if (!alike || result != convert(DType::F32, last, operation.result, operation.rounding)) {
    throw std::logic_error(fmt::format("{} has several results from {:#x} to {:#x}", operation.name(), first, last));
  }
  return result;
}

}  // namespace

bool has_digest(const Operation& operation) {
  return operation.is_cast() && operation.type == DType::F32 && is_float(operation.result) &&
         width_of(operation.result) < 32;
}

Case digest_case(const Operation& operation, Blocks blocks) {
  Case c;
  Program& program = c.program;
  c.note = "exhaustive sweep: " + operation.name();
  c.grid[0] = std::min(blocks.count, kMostPrograms);
  c.inputs.resize(static_cast<std::size_t>(blocks.count / c.grid[0]));
  const ValueId first_block = c.add_scalar(DType::I32);
  for (std::size_t set = 0; set < c.inputs.size(); ++set) {
    c.inputs[set].scalars[kFirstBlockParam] = static_cast<Bits>(blocks.first) + set * static_cast<Bits>(c.grid[0]);
  }
  const auto number = [&](Bits bits) { return program.add_constant(DType::I32, bits); };

  const ValueId id = append(program, "program_id", {}, {{"axis", 0}});
  const ValueId offsets = append(program, "arange", {}, {{"start", 0}, {"shape", Shape{kBlockSize}}});
  const ValueId block = append(program, "add", {first_block, id});
  const ValueId start = append(program, "shl", {block, number(kBlockBits)});
  const ValueId patterns = append(program, "or", {start, offsets});
  const ValueId converted = append(program, operation, {append(program, "bitcast", {patterns}, cast_to(DType::F32))});

  const DType type = operation.result;
  const ValueId raw = append(program, "bitcast", {converted}, cast_to(width_of(type) == 8 ? DType::U8 : DType::U16));
  ValueId results = append(program, "cast", {raw}, cast_to(DType::I32));
  if (has_many_nans(type)) {
    const ValueId size = append(program, "and", {results, number(sign_bit(type) - 1)});
    const ValueId nan = append(program, "gt", {size, number(step(type, max_finite(type), 1))});
    results = append(program, "where", {nan, number(nan_bits(type)), results});
  }

  const ValueId is_first = append(program, "eq", {offsets, number(0)});
  const auto store = [&](std::string_view reduction, ValueId at_first, ValueId elsewhere) {
    const ValueId tile = append(program, "where", {is_first, at_first, elsewhere});
    const ValueId part = append(program, reduction, {tile}, {{"axis", 0}});
    append(program, "store", {append(program, "addptr", {c.add_buffer({DType::I32, c.grid[0]}), id}), part});
  };
  store("reduce_max", results, number(0));
  store("reduce_min", number(all_ones(type)), results);
  store("reduce_max", number(0), results);
  return c;
}

void judge_digests(const Operation& operation, const Case& c, std::size_t set, const std::string& image,
                   DigestResult& found) {
  const ImageLayout layout(c);
  for (std::size_t i = 0; std::cmp_less(i, c.grid[0]); ++i) {
    const Bits block = c.inputs[set].scalars[kFirstBlockParam] + i;
    const Bits start = block << kBlockBits;
    const Allowed first = common_result(operation, start, start);
    const Allowed others = common_result(operation, start + 1, start + kBlockSize - 1);
    const auto holds = [&](Part part, const Allowed& allowed) {
      return allowed.is_unknown() || layout.read(image, part, i) == example_of(operation.result, allowed);
    };
    found.inputs += (first.is_unknown() ? 0 : 1) + (others.is_unknown() ? 0 : kBlockSize - 1);
    if (!holds(kFirst, first) || !holds(kLeast, others) || !holds(kGreatest, others)) {
      found.wrong_blocks.push_back(static_cast<std::int64_t>(block));
    }
  }
}

}  // namespace tridiff
