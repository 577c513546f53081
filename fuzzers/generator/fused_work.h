// What fused kernels do beside their matmul. Warp specialization must give each such op a partition and hand it its
// values, and the pipeliner must give it a stage.
#pragma once

#include <optional>

#include "fuzzers/generator/draft.h"

namespace tridiff {

// Work that starts before a dot or a loop of dots, and ends after it.
class FusedWork {
 public:
  // Starts it. `total` is a tile of the product's type. Most kernels get none.
  FusedWork(Draft& d, ValueId total);

  // Returns what becomes of the total.
  ValueId finish(ValueId total) const;

 private:
  Draft* d_;
  std::optional<ValueId> held_;    // a tile that is stored afterwards
  std::optional<ValueId> addend_;  // a bias or a residual
};

// A statistic of an operand, such as a bias's gradient or a scale for quantizing. It has one value for each row or
// column.
ValueId statistic_of(Draft& d, ValueId tile, std::int64_t axis);

// Stores a finished product: whole, in halves, transposed or narrowed.
void write_epilogue(Draft& d, ValueId product);

}  // namespace tridiff
