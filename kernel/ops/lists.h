// Each file of kernel/ops offers one of these lists to all_ops().
#pragma once

#include "kernel/program/op.h"

namespace tridiff {

std::span<const Op> integer_ops();
std::span<const Op> float_ops();
std::span<const Op> compare_ops();
std::span<const Op> cast_ops();
std::span<const Op> shape_ops();
std::span<const Op> memory_ops();
std::span<const Op> fold_ops();
std::span<const Op> order_ops();
std::span<const Op> combiner_ops();
std::span<const Op> move_ops();
std::span<const Op> dot_ops();
std::span<const Op> window_ops();
std::span<const Op> hint_ops();
std::span<const Op> control_ops();
std::span<const Op> atomic_ops();
std::span<const Op> math_ops();
std::span<const Op> random_ops();
std::span<const Op> custom_ops();
std::span<const Op> layout_ops();

}  // namespace tridiff
