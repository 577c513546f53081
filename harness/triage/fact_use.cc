#include "harness/triage/fact_use.h"

#include <algorithm>
#include <numeric>

#include "kernel/edits/edit_values.h"
#include "kernel/model/model.h"
#include "kernel/ops/casts.h"
#include "kernel/program/op.h"
#include "kernel/program/verify.h"

namespace tridiff {
namespace {

using enum FalseFact::Property;

constexpr std::int64_t kVector = 16;  // bytes, and so elements of int8
constexpr Int kLargestTable = 1 << 16;
constexpr std::size_t kMostUses = 4;

// Whether the tile is the fact's, or a broadcast of it: a pass may have moved the op before the broadcast.
bool has_elements_of(const FalseFact& fact, const Type& type, const Tile& tile) {
  const Shape& shape = fact.type.shape;
  if (type.pointer || is_float(type.dtype) || width_of(type.dtype) != width_of(fact.type.dtype) ||
      type.shape.size() != shape.size())
    return false;
  Shape strides = strides_of(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
    if (shape[axis] != 1 && shape[axis] != type.shape[axis]) return false;
  }
  return fact.tile->strided(type.shape, strides).bits() == tile.bits();
}

// A value of the source that a fact may be about.
struct Candidate {
  ValueId value;
  // Of all the elements that it ever has, as int32.
  Int least = INT32_MAX;
  Int greatest = INT32_MIN;
};

// The first few values that have the fact's elements in some execution. The IR does not say which of them it is.
std::vector<Candidate> candidates_for(const FalseFact& fact, const Case& c) {
  const Trace trace(c);
  const std::vector<const Statement*> statements = list_statements(c.program);
  std::vector<Candidate> candidates;
  for (std::size_t number = 0; number < statements.size(); ++number) {
    const std::vector<Trace::Execution>& executions = trace.statements[number];
    for (std::size_t result = 0; result < statements[number]->results.size(); ++result) {
      const ValueId value = statements[number]->results[result];
      const Type type = c.program.type(value);
      const auto fits = [&](const Trace::Execution& each) {
        return has_elements_of(fact, type, *each.results[result]);
      };
      if (candidates.size() == kMostUses || std::ranges::none_of(executions, fits)) continue;
      Candidate& found = candidates.emplace_back(Candidate{value});
      for (const Trace::Execution& execution : executions) {
        for (const Bits bits : execution.results[result]->bits()) {
          const Int element = to_int(DType::I32, wrap(DType::I32, to_int(type.dtype, bits)));
          found.least = std::min(found.least, element);
          found.greatest = std::max(found.greatest, element);
        }
      }
    }
  }
  return candidates;
}

std::size_t number_of_maker(const Program& program, ValueId value) {
  const std::vector<const Statement*> statements = list_statements(program);
  const auto makes_it = [&](const Statement* each) { return std::ranges::count(each->results, value) != 0; };
  return static_cast<std::size_t>(std::ranges::find_if(statements, makes_it) - statements.begin());
}

// Adds the statements of one use after the statement that makes its value.
class Use {
 public:
  Use(Case& c, const Candidate& candidate)
      : c_(c), candidate_(candidate), point_(locate(c.program, number_of_maker(c.program, candidate.value))) {
    ++point_.index;
  }

  void rely_on(const FalseFact& fact) {
    const ValueId tile = with_axis_last(candidate_.value, fact.axis);
    const ValueId seen =
        fact.property == Constancy ? computed(tile) : loaded(tile, fact.claimed.contiguity.at(fact.axis));
    store_after(c_, Trace(c_), number_of_maker(c_.program, seen), seen, Indexing::ByAxis);
  }

 private:
  Shape shape_of(ValueId value) const { return c_.program.type(value).shape; }

  ValueId as(DType type, ValueId value) {
    return c_.program.type(value).dtype == type ? value : point_.insert("cast", {value}, cast_to(type));
  }

  ValueId expanded(ValueId value, std::size_t axis) {
    return point_.insert("expand_dims", {value}, {{"axis", static_cast<std::int64_t>(axis)}});
  }

  ValueId with_axis_last(ValueId value, std::size_t axis) {
    Shape order(shape_of(value).size());
    if (axis + 1 >= order.size()) return value;
    std::iota(order.begin(), order.end(), 0);
    std::swap(order[axis], order.back());
    return point_.insert("permute", {value}, {{"order", order}});
  }

  // Enough copies of the tile, along a new first axis, that each thread gets a whole vector of its last axis.
  std::int64_t copies_of(ValueId value) const {
    const std::int64_t threads = std::int64_t{32} * c_.options.num_warps;
    const Shape shape = shape_of(value);
    return std::max<std::int64_t>(1, threads * std::min(kVector, shape.back()) / count_of(shape));
  }

  // The number of each of those copies.
  ValueId copy_numbers(ValueId value) { return point_.arange(copies_of(value), shape_of(value).size() + 1, 0); }

  // The lowering computes an op only once for the elements that it takes to be equal.
  ValueId computed(ValueId value) {
    const ValueId numbers = as(DType::I8, copy_numbers(value));
    return point_.insert("xor", {expanded(as(DType::I8, value), 0), numbers});
  }

  // The lowering loads a vector where it takes the offsets to be contiguous and aligned.
  ValueId loaded(ValueId value, std::int64_t contiguity) {
    const Int first = candidate_.least & ~Int{kVector - 1};
    require(candidate_.greatest - first < kLargestTable, "the values are too far apart to be offsets");
    ValueId offsets = point_.insert("sub", {as(DType::I32, value), point_.integer(static_cast<std::int64_t>(first))});
    if (contiguity == 1) {
      const std::size_t rank = shape_of(offsets).size();
      const ValueId start = rank == 0 ? offsets : expanded(offsets, rank);
      offsets = point_.insert("add", {start, point_.arange(kVector, rank + 1, rank)});
    }
    const auto size = static_cast<std::int64_t>(candidate_.greatest - first) + kVector * (copies_of(offsets) + 1);
    const ValueId table = c_.add_buffer({DType::U8, size});
    std::vector<Bits>& data = c_.inputs[0].buffers.back();
    // With a period that is prime, offsets that differ by a power of two load different bytes.
    for (std::int64_t i = 0; i < size; ++i) data.push_back(static_cast<Bits>(i % 251));
    const ValueId starts = point_.insert("mul", {copy_numbers(offsets), point_.integer(kVector)});
    const ValueId rows = point_.insert("addptr", {table, starts});
    return point_.insert("load", {point_.insert("addptr", {rows, expanded(offsets, 0)})});
  }

  Case& c_;
  Candidate candidate_;
  InsertionPoint point_;
};

}  // namespace

std::optional<Case> with_use_of(const FalseFact& fact, const Case& c) {
  Case single = c.with_input(fact.set);
  single.options.num_ctas = 1;  // which changes no fact, and spares the new access the bugs of clusters
  std::optional<Case> used;
  for (const Candidate& candidate : candidates_for(fact, single)) {
    try {
      Case more = used.value_or(single);
      Use(more, candidate).rely_on(fact);
      verify(more);
      expect(more, 0);
      used = std::move(more);
    } catch (const BadInput&) {
      continue;  // the other values may still have room for a use
    }
  }
  return used;
}

}  // namespace tridiff
