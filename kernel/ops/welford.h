// The combiner "welford" of the op `reduce`, which joins partial means and variances as PyTorch's kernels do.
// Its operands are means, sums of squared deviations from them, and the counts of the values behind both.
#pragma once

#include "kernel/program/op.h"

namespace tridiff {

inline bool is_welford(const Attrs& attrs) { return attrs.text("combine") == "welford"; }

Types infer_welford(const TypeQuery& s);
void run_welford(Frame& frame, const Statement& s);

inline constexpr std::string_view kWelfordSource = R"(def combine_welford(a0, a1, a2, b0, b1, b2):
    gap = b0 - a0
    count = a2 + b2
    share = tl.where(count == 0.0, 0.0, b2 / count)
    return a0 + gap * share, a1 + b1 + gap * gap * a2 * share, count)";

}  // namespace tridiff
