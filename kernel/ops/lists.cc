#include "kernel/ops/lists.h"

#include <vector>

namespace tridiff {

std::span<const Op* const> all_ops() {
  static const std::vector<const Op*> kOps = [] {
    std::vector<const Op*> ops;
    for (const auto list : {integer_ops(), float_ops(), compare_ops(), cast_ops(), shape_ops(), memory_ops(),
                            fold_ops(), order_ops(), combiner_ops(), move_ops(), dot_ops(), window_ops(), hint_ops(),
                            control_ops(), atomic_ops(), math_ops(), random_ops(), custom_ops(), layout_ops()}) {
      for (const Op& op : list) ops.push_back(&op);
    }
    return ops;
  }();
  return kOps;
}

}  // namespace tridiff
