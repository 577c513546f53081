// The generator's vocabulary. Each function adds statements to a draft, or is rejected.
#pragma once

#include <optional>

#include "fuzzers/draft.h"
#include "fuzzers/values.h"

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
// 0, 1, 2, ... along one axis of `shape`, with size 1 on the others.
ValueId coordinate(Draft& d, const Shape& shape, std::size_t axis);
// Any index with this shape, as a kernel might compute for a load.
ValueId any_index(Draft& d, const Shape& shape);
// An index that differs for every element, program and loop trip. A `plain` one is row-major.
ValueId distinct_index(Draft& d, const Shape& shape, bool plain = false);
// An int1 with one defined value that broadcasts to `shape`.
ValueId any_mask(Draft& d, const Shape& shape);

// accesses.cc

Formula fill_formula(Draft& d, DType dtype, Fill fill);
Fill any_fill(Draft& d);
ValueId pointers(Draft& d, ValueId base, ValueId index);
ValueId load(Draft& d, DType dtype, const Shape& shape, Fill fill);
// Into a buffer of its own.
void store(Draft& d, ValueId value, std::optional<ValueId> mask = {});

// expressions.cc

Shape any_shape(Draft& d);
// From the pool, recent and unused ones first. Nothing if it has none of these types.
std::optional<ValueId> pick_value(Draft& d, DTypeSet types, bool steady = false);
// The same, or else a new load.
ValueId any_value(Draft& d, DTypeSet types);
// The value, reshaped or reduced if need be so that it broadcasts to `shape`.
ValueId fit_shape(Draft& d, ValueId value, const Shape& shape);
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

// control.cc

std::vector<ValueId> loop(Draft& d);
std::vector<ValueId> branch(Draft& d);
// A loop with these bounds. `body` gets the counter and the carried values, and returns the next ones.
std::vector<ValueId> counted_loop(Draft& d, std::vector<ValueId> bounds_and_carried,
                                  const std::function<std::vector<ValueId>(const std::vector<ValueId>&)>& body);

// boundaries.cc

// Integer arithmetic or an assertion whose inputs just fit, or just do not.
ValueId approach_boundary(Draft& d);

// atomics.cc

void atomic_update(Draft& d);
// Ends the kernel: the last program to arrive reads what all of them stored.
void pass_message(Draft& d);

}  // namespace tridiff
