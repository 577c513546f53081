// The generator's vocabulary. Each function adds statements to a draft, or is rejected.
#pragma once

#include <optional>

#include "fuzzers/generator/draft.h"
#include "fuzzers/generator/values.h"

namespace tridiff {

// generator.cc

// Takes up to `count` random steps, offering their results to the pool.
void grow(Draft& d, int count);
// Stores the pool's unused values from position `first` on, each with this chance in percent.
void store_unused(Draft& d, std::size_t first, int chance);

// indices.cc

// An int32 from `lo` to `hi`: a literal, or an argument that is 1, a multiple of 16, or neither.
ValueId small_integer(Draft& d, std::int64_t lo, std::int64_t hi);
ValueId integer_parameter(Draft& d, std::int64_t lo, std::int64_t hi);
ValueId add_axis(Draft& d, ValueId value, std::size_t axis);
// A line, made to lie along this axis of a tile of this rank.
ValueId along(Draft& d, ValueId line, std::size_t rank, std::size_t axis);
// 0, 1, 2, ... along one axis of `shape`, with size 1 on the others.
ValueId coordinate(Draft& d, const Shape& shape, std::size_t axis);
// Any index with this shape, as a kernel might compute for a load.
ValueId any_index(Draft& d, const Shape& shape);
// An index that differs for every element, program and loop trip. A `plain` one is row-major.
ValueId distinct_index(Draft& d, const Shape& shape, bool plain = false);
// Row-major within the tile, and the same in every program and loop trip.
ValueId row_major_index(Draft& d, const Shape& shape);
// An int1 with one defined value that broadcasts to `shape`.
ValueId any_mask(Draft& d, const Shape& shape);

// facts.cc

// Computes an integer tile in a few steps, and stores what relies on the compiler's facts about it. Returns that tile.
ValueId rely_on_facts(Draft& d);

// rewrites.cc

// A few ops that some rewrite matches, or nearly matches.
ValueId tempt_rewrite(Draft& d);

// layouts.cc

ValueId with_any_layout(Draft& d, ValueId tile);
// Gives the dot an accumulator, and its operands layouts that its instruction can take.
void choose_dot_layouts(Draft& d, Statement& dot);

// hints.cc

// The index, now and then with hints that are true of it.
ValueId hinted(Draft& d, ValueId index);
void assume(Draft& d);

// accesses.cc

Formula fill_formula(Draft& d, DType dtype, Fill fill);
// Whole numbers from `lo` to `hi`.
Formula range_formula(Draft& d, DType dtype, std::int64_t lo, std::int64_t hi);
// Whole numbers with as many bits as the type holds, or as fp32 holds beside `spare_bits`. A lost bit shows in them.
Formula wide_formula(Draft& d, DType dtype, int spare_bits);
// A hint about caching, or a "sem" that makes the access atomic, if it `may_be_atomic`.
Attrs any_caching(Draft& d, bool stores, bool may_be_atomic = false);
Fill any_fill(Draft& d);
ValueId pointers(Draft& d, ValueId base, ValueId index);
ValueId load(Draft& d, DType dtype, const Shape& shape, Fill fill);
// Unmasked, and each element from a cell of its own.
ValueId load_plainly(Draft& d, DType dtype, const Shape& shape, Formula formula);
// Into a buffer of its own.
void store(Draft& d, ValueId value, std::optional<ValueId> mask = {});
// A load and a store of the same cells, with a barrier between. Returns what is loaded.
ValueId across_barrier(Draft& d);

// expressions.cc

Shape any_shape(Draft& d);
// From the pool, recent and unused ones first. Nothing if it has none of these types.
std::optional<ValueId> pick_value(Draft& d, DTypeSet types, bool steady = false);
// The same, or else a new load.
ValueId any_value(Draft& d, DTypeSet types);
// The value, reshaped or reduced if need be so that it broadcasts to `shape`.
ValueId fit_shape(Draft& d, ValueId value, const Shape& shape);
ValueId convert_to(Draft& d, ValueId value, DType dtype);
// The value with exactly this type.
ValueId fit_type(Draft& d, ValueId value, const Type& type);
ValueId broadcast(Draft& d, ValueId value, const Shape& shape);
// A literal, an argument, a load or an earlier value, that broadcasts to `shape`.
ValueId partner(Draft& d, DType dtype, const Shape& shape);
// One of the policy's ops that take this type and that `wanted` accepts.
const Op& pick_op(Draft& d, DType dtype, bool (*wanted)(const Op&));
// The op on these first operands and on partners, made defined.
ValueId apply(Draft& d, const Op& op, const std::vector<ValueId>& operands);
ValueId elementwise(Draft& d);
ValueId select(Draft& d);
ValueId cast(Draft& d);
// To or from one of the policy's fp8 types, mostly of values that are hard to round.
ValueId convert_fp8(Draft& d);
ValueId bitcast(Draft& d);
ValueId reshape(Draft& d);
ValueId fold(Draft& d);

// math.cc

// A math function, random numbers or custom code. Results are ranges only where the policy allows it.
std::vector<ValueId> math_step(Draft& d);

// lines.cc

std::vector<ValueId> move_elements(Draft& d);
std::vector<ValueId> order_elements(Draft& d);

// control.cc

struct LoopStyle {
  std::string_view op = "for";
  Attrs attrs = {};
};

LoopStyle any_loop_style(Draft& d, bool is_outer);
// A loop with these bounds. `body` gets the counter and the carried values, and returns the next ones.
std::vector<ValueId> counted_loop(Draft& d, std::vector<ValueId> bounds_and_carried, const LoopStyle& style,
                                  const std::function<std::vector<ValueId>(const std::vector<ValueId>&)>& body);
// What a carried value becomes: mostly itself combined with something that the body made.
ValueId next_value(Draft& d, ValueId carried);
// With `nested` more loops inside it that carry the same values.
std::vector<ValueId> loop(Draft& d, int nested);
// A branch on any condition, whose arms return what they yield.
std::vector<ValueId> either(Draft& d, const std::function<std::vector<ValueId>()>& then,
                            const std::function<std::vector<ValueId>()>& otherwise, Attrs attrs = {});
std::vector<ValueId> either_by(Draft& d, ValueId condition, const std::function<std::vector<ValueId>()>& then,
                               const std::function<std::vector<ValueId>()>& otherwise, Attrs attrs = {});
std::vector<ValueId> branch(Draft& d);
std::vector<ValueId> call(Draft& d);

// dots.cc

// A product of an earlier value and a new matrix.
ValueId chained_dot(Draft& d);
void matmul(Draft& d);

// dot_loops.cc

struct DotStyle;
// One matmul loop, or several within or after each other.
void matmul_loops(Draft& d, const DotStyle& style);
void attention(Draft& d);

// idioms.cc

// The value, or now and then one of its type that is made from it. It may also get another use.
ValueId varied(Draft& d, ValueId value);
// The policy's, with its results left in the pool.
void write_idiom(Draft& d);

// boundaries.cc

// Integer arithmetic or an assertion whose inputs just fit, or just do not.
ValueId approach_boundary(Draft& d);

// atomics.cc

void atomic_update(Draft& d);
// Ends the kernel: the last program to arrive reads what all of them stored.
void pass_message(Draft& d);

}  // namespace tridiff
