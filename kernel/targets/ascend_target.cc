// What Ascend's chip families offer, by triton-ascend's documentation. docs/ascend.md gives the sources.
#include <algorithm>

#include "kernel/program/op.h"
#include "kernel/targets/target.h"
#include "support/text.h"

namespace tridiff {
namespace {

using enum DType;

// `names` are separated by spaces.
bool is(const StatementRef& spot, std::string_view names) {
  return std::ranges::count(split(names, " "), spot.statement.op->name) != 0;
}

const Type& operand(const StatementRef& spot, std::size_t i) {
  return spot.program.type(spot.statement.operands.at(i));
}

bool takes(const StatementRef& spot, DTypeSet types) {
  return std::ranges::any_of(spot.statement.operands,
                             [&](ValueId id) { return types.has(spot.program.type(id).dtype); });
}

bool uses_result_of(const StatementRef& spot, std::string_view name) {
  const auto is_made = [&](ValueId id) { return spot.makers[id] != nullptr && spot.makers[id]->name == name; };
  return std::ranges::any_of(spot.statement.operands, is_made) ||
         std::ranges::any_of(spot.statement.regions,
                             [&](const Region& inner) { return std::ranges::any_of(inner.yields, is_made); });
}

bool has_text(const StatementRef& spot, std::string_view name, std::string_view start) {
  return spot.statement.attrs.has(name) && spot.statement.attrs.text(name).starts_with(start);
}

constexpr std::array kEveryChip{
    Limit{"sorting", [](const StatementRef& s) { return is(s, "sort topk bitonic_merge"); }},
    Limit{"hints about values", [](const StatementRef& s) { return is(s, "hint"); }},
    Limit{"dot_scaled", [](const StatementRef& s) { return is(s, "dot_scaled"); }},
    Limit{"dots in tf32", [](const StatementRef& s) { return has_text(s, "input_precision", "tf32"); }},
    Limit{"dots that accumulate in fp16",
          [](const StatementRef& s) { return is(s, "dot") && s.statement.attrs.flag("half"); }},
    Limit{"dots of these types", [](const StatementRef& s) { return is(s, "dot") && takes(s, kFp8 | kUnsigned); }},
    Limit{"shifts by a tile", [](const StatementRef& s) { return is(s, "shl shr") && !operand(s, 1).is_scalar(); }},
    Limit{"swapping the first and last of three axes",
          [](const StatementRef& s) { return is(s, "permute") && s.statement.attrs.list("order") == Shape{2, 1, 0}; }},
    Limit{"gather but of floats along the last axis",
          [](const StatementRef& s) {
            return is(s, "gather") && (!operand(s, 0).is(kStandardFloats) ||
                                       s.statement.attrs.number("axis") + 1 != std::ssize(operand(s, 0).shape));
          }},
    Limit{"histograms of narrow integers",
          [](const StatementRef& s) { return is(s, "histogram") && width_of(operand(s, 0).dtype) < 32; }},
    Limit{"associative_scan of bf16",
          [](const StatementRef& s) { return is(s, "associative_scan cummin cummax") && takes(s, {BF16}); }},
    Limit{"reverse scans", [](const StatementRef& s) { return s.statement.attrs.flag("reverse"); }},
    Limit{"argmin and argmax of booleans",
          [](const StatementRef& s) { return is(s, "argmin argmax") && takes(s, kBool); }},
    Limit{"blocks of booleans",
          [](const StatementRef& s) { return is(s, "make_block_ptr make_descriptor") && operand(s, 0).dtype == I1; }},
    Limit{"accesses of more than five axes",
          [](const StatementRef& s) { return is(s, "load store") && operand(s, 0).shape.size() > 5; }},
    Limit{"atomic sums and extremes of 64 bits",
          [](const StatementRef& s) { return is(s, "atomic_add atomic_min atomic_max") && takes(s, {I64, U64}); }},
    Limit{"atomic exchanges of these types",
          [](const StatementRef& s) {
            return (is(s, "atomic_xchg atomic_cas") && takes(s, {BF16})) || (is(s, "atomic_cas") && takes(s, {I8, U8}));
          }},
    Limit{"bitwise atomics and exchanges in a loop",
          [](const StatementRef& s) {
            return is(s, "locked_add") ||
                   (s.in_loop && is(s, "atomic_and atomic_or atomic_xor atomic_xchg atomic_cas"));
          }},
    Limit{"the result of atomic_add",
          [](const StatementRef& s) { return is(s, "last_arrival") || uses_result_of(s, "atomic_add"); }},
};

constexpr Limit kNoInt64{"where and permute of int64",
                         [](const StatementRef& s) { return is(s, "where permute") && takes(s, {I64}); }};
constexpr Limit kNoUnsigned{"division and negation of unsigned integers",
                            [](const StatementRef& s) { return is(s, "div neg cdiv") && takes(s, kUnsigned); }};

}  // namespace

Target ascend_target(const Arch& arch) {
  const DTypeSet common = kSigned | kBool | DTypeSet{F16, BF16, F32};
  // Half of the unified buffer is the second of a double buffer. The rest holds six such tiles of fp32.
  Target target{
      .name = arch.chip, .types = common, .arithmetic = common, .special_conversions = {}, .max_tile_bits = 12};
  target.missing = {"ptx",          "dot.tf32",        "dot.tf32x3",     "range.warp_specialize",
                    "option.debug", "option.num_ctas", "option.maxnreg", "option.enable_reflect_ftz"};
  for (const Op* op : all_ops()) {
    if (op->needs.starts_with("extra.libdevice.")) target.missing.emplace(op->needs);
  }
  target.limits.assign(kEveryChip.begin(), kEveryChip.end());
  target.tolerant = true;
  target.pointers_alias = false;
  target.tunings = {"enable_linearize=True", "unit_flag=True", "inject_barrier_all=True"};
  if (!arch.chip.starts_with("Ascend950") && !arch.chip.starts_with("Ascend910_95")) {
    target.limits.push_back(kNoInt64);
    target.tunings.insert(target.tunings.end(),
                          {"multibuffer=False", "enable_auto_bind_sub_block=False", "sync_solver=True"});
    return target;
  }
  target.arithmetic = common | kUnsigned;
  target.types = target.arithmetic | DTypeSet{E4M3, E5M2};
  // What a value that is too large for fp8 becomes is not documented, so they are only widened.
  for (const DType fp8 : {E4M3, E5M2}) {
    for (const DType wide : {F16, BF16, F32}) target.special_conversions.push_back({fp8, wide});
  }
  target.limits.push_back(kNoUnsigned);
  target.tunings.insert(target.tunings.end(), {"multibuffer=True", "compile_mode='unstructured_in_simt'"});
  return target;
}

const std::vector<std::string_view>& all_tunings() {
  static const std::vector<std::string_view> kAll = [] {
    std::set<std::string_view> all;
    for (const std::string_view chip : {kUsualChip, std::string_view("Ascend910_9589")}) {
      const Target target = ascend_target(Arch::parse(chip));
      all.insert(target.tunings.begin(), target.tunings.end());
    }
    return std::vector(all.begin(), all.end());
  }();
  return kAll;
}

}  // namespace tridiff
