// What Ascend's chip families offer, by triton-ascend's documentation. docs/ascend.md gives the sources.
#include <algorithm>

#include "kernel/ops/elementwise.h"
#include "kernel/targets/target.h"

namespace tridiff {
namespace {

using enum DType;

template <StringLiteral... kNames>
bool is(const StatementRef& ref) {
  return is_op<kNames...>(ref.statement.op);
}

const Type& operand(const StatementRef& ref, std::size_t i) { return ref.program.type(ref.statement.operands.at(i)); }

bool takes(const StatementRef& ref, DTypeSet types) {
  return std::ranges::any_of(ref.statement.operands, [&](ValueId id) { return types.has(ref.program.type(id).dtype); });
}

bool uses_result_of(const StatementRef& ref, const Op* op) {
  const auto is_made = [&](ValueId id) { return ref.makers[id] == op; };
  return std::ranges::any_of(ref.statement.operands, is_made) ||
         std::ranges::any_of(ref.statement.regions,
                             [&](const Region& inner) { return std::ranges::any_of(inner.yields, is_made); });
}

bool has_text(const StatementRef& ref, std::string_view name, std::string_view start) {
  return ref.statement.attrs.has(name) && ref.statement.attrs.text(name).starts_with(start);
}

constexpr std::array kEveryChip{
    Limit{"sorting", [](const StatementRef& s) { return s.statement.op->family == Family::Sort; }},
    Limit{"hints about values", [](const StatementRef& s) { return is<"hint">(s); }},
    Limit{"dot_scaled", [](const StatementRef& s) { return is<"dot_scaled">(s); }},
    Limit{"dots in tf32", [](const StatementRef& s) { return has_text(s, "input_precision", "tf32"); }},
    Limit{"dots that accumulate in fp16",
          [](const StatementRef& s) { return is<"dot">(s) && s.statement.attrs.flag("half"); }},
    Limit{"dots of these types", [](const StatementRef& s) { return is<"dot">(s) && takes(s, kFp8 | kUnsigned); }},
    Limit{"shifts by a tile", [](const StatementRef& s) { return is<"shl", "shr">(s) && !operand(s, 1).is_scalar(); }},
    Limit{"swapping the first and last of three axes",
          [](const StatementRef& s) { return is<"permute">(s) && s.statement.attrs.list("order") == Shape{2, 1, 0}; }},
    Limit{"gather but of floats along the last axis",
          [](const StatementRef& s) {
            return is<"gather">(s) && (!operand(s, 0).is(kStandardFloats) ||
                                       s.statement.attrs.number("axis") + 1 != std::ssize(operand(s, 0).shape));
          }},
    Limit{"histograms of narrow integers",
          [](const StatementRef& s) { return is<"histogram">(s) && width_of(operand(s, 0).dtype) < 32; }},
    Limit{"associative_scan of bf16",
          [](const StatementRef& s) { return is<"associative_scan", "cummin", "cummax">(s) && takes(s, {BF16}); }},
    Limit{"reverse scans", [](const StatementRef& s) { return s.statement.attrs.flag("reverse"); }},
    Limit{"argmin and argmax of booleans",
          [](const StatementRef& s) { return is<"argmin", "argmax">(s) && takes(s, kBool); }},
    Limit{
        "blocks of booleans",
        [](const StatementRef& s) { return is<"make_block_ptr", "make_descriptor">(s) && operand(s, 0).dtype == I1; }},
    Limit{"accesses of more than five axes",
          [](const StatementRef& s) { return is<"load", "store">(s) && operand(s, 0).shape.size() > 5; }},
    Limit{
        "atomic sums and extremes of 64 bits",
        [](const StatementRef& s) { return is<"atomic_add", "atomic_min", "atomic_max">(s) && takes(s, {I64, U64}); }},
    Limit{"atomic exchanges of these types",
          [](const StatementRef& s) {
            return (is<"atomic_xchg", "atomic_cas">(s) && takes(s, {BF16})) ||
                   (is<"atomic_cas">(s) && takes(s, {I8, U8}));
          }},
    Limit{"bitwise atomics and exchanges in a loop",
          [](const StatementRef& s) {
            return is<"locked_add">(s) ||
                   (s.in_loop && is<"atomic_and", "atomic_or", "atomic_xor", "atomic_xchg", "atomic_cas">(s));
          }},
    Limit{"the result of atomic_add",
          [](const StatementRef& s) { return is<"last_arrival">(s) || uses_result_of(s, kOpNamed<"atomic_add">); }},
};

constexpr Limit kNoInt64{"where and permute of int64",
                         [](const StatementRef& s) { return is<"where", "permute">(s) && takes(s, {I64}); }};
constexpr Limit kNoUnsigned{"division and negation of unsigned integers",
                            [](const StatementRef& s) { return is<"div", "neg", "cdiv">(s) && takes(s, kUnsigned); }};

}  // namespace

Target ascend_target(const Arch& arch) {
  const DTypeSet common = kSigned | kBool | DTypeSet{F16, BF16, F32};
  // Half of the unified buffer is the second of a double buffer. The rest holds six such tiles of fp32.
  Target target{
      .name = arch.chip, .types = common, .arithmetic = common, .special_conversions = {}, .max_tile_bits = 12};
  target.missing = {"ptx",
                    "gluon",
                    "descriptor.host",
                    "atomic_load",
                    "atomic_store",
                    "cat.dim",
                    "topk.descending",
                    "dot.tf32",
                    "dot.tf32x3",
                    "range.warp_specialize",
                    "option.debug",
                    "option.num_ctas",
                    "option.maxnreg",
                    "option.enable_reflect_ftz",
                    "descriptor.gather",
                    "descriptor.scatter",
                    "descriptor.atomic"};
  for (const Op* op : all_ops()) {
    if (op->elementwise != nullptr && op->elementwise->uses_libdevice)
      target.missing.emplace(op->needs.begin()->feature);
  }
  target.limits.assign(kEveryChip.begin(), kEveryChip.end());
  target.accuracy = &ascend_accuracy();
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
