#include "kernel/targets/target.h"

#include <algorithm>

#include "kernel/ops/casts.h"
#include "kernel/ops/tolerance.h"
#include "kernel/program/op.h"
#include "support/text.h"

namespace tridiff {
namespace {

// A condition in Op::needs is an attribute's name, a word of an attribute's text, a count of operands, the
// first operand's type, or one of the words below.
bool meets(const Program& program, const Statement& statement, std::string_view condition) {
  if (!statement.operands.empty()) {
    const DType dtype = program.type(statement.operands[0]).dtype;
    if (condition == name_of(dtype)) return true;
    if (condition == "widened") return width_of(dtype) < 32 && dtype != DType::F16;
    if (condition == "not32") return width_of(dtype) != 32;
    if (condition == "wide") return width_of(program.type(statement.operands.back()).dtype) == 64;
    if (condition == "inner") return statement.attrs.number("axis") != 0;
    if (condition == "outer")
      return statement.attrs.number("axis") + 1 < std::ssize(program.type(statement.operands[0]).shape);
  }
  if (condition == "small") {
    const Shape& shape = program.type(statement.results[0]).shape;
    return std::min(shape.back(), shape[shape.size() - 2]) < 16;
  }
  const auto has_word = [&](const auto& item) {
    const auto* const text = std::get_if<std::string>(&item.second);
    return text != nullptr && std::ranges::count(split(*text, ","), condition) != 0;
  };
  return statement.attrs.has(condition) || condition == std::to_string(statement.operands.size()) ||
         std::ranges::any_of(statement.attrs.items, has_word);
}

// Whether `holds` is true of any statement.
template <typename Holds>
bool anywhere(const Program& program, const Holds& holds) {
  const std::vector<const Op*> makers = find_makers(program);
  const auto search = [&](const auto& self, const Region& region, bool in_loop) -> bool {
    return std::ranges::any_of(region.body, [&](const Statement& statement) {
      return holds(StatementRef{program, statement, makers, in_loop}) ||
             std::ranges::any_of(statement.regions, [&](const Region& inner) {
               return self(self, inner, in_loop || statement.op->is_loop);
             });
    });
  };
  return search(search, program.kernel, false);
}

bool needs_tolerance(const StatementRef& spot) {
  const Op& op = *spot.statement.op;
  if (op.elementwise != nullptr)
    return is_tolerated(*op.elementwise, spot.program.type(spot.statement.operands[0]).dtype);
  return op.name == "softmax" || op.name.starts_with("randn") || op.name == "pair_uniform_to_normal";
}

bool shares_a_buffer(const Case& c) {
  std::set<std::size_t> seen;
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    if (c.program.type(c.params()[i]).pointer && !seen.insert(c.bindings[i].buffer).second) return true;
  }
  return false;
}

}  // namespace

void Target::remove(const std::set<std::string, std::less<>>& names) {
  missing.insert(names.begin(), names.end());
  std::erase_if(tunings, [&](std::string_view tuning) { return missing.contains(fmt::format("tuning.{}", tuning)); });
  if (!missing.contains("type.fp8")) return;
  types = types - kFp8;
  arithmetic = arithmetic - kFp8;
}

bool Target::offers(const Conversion& conversion) const {
  const auto& [from, to, rounding] = conversion;
  if (!types.has(from) || !types.has(to) || !is_conversion(from, to, rounding)) return false;
  const bool special = kFp8.has(from) || kFp8.has(to) || rounding != Rounding::NearestEven;
  return !special || std::ranges::find(special_conversions, conversion) != special_conversions.end();
}

bool Target::offers(const StatementRef& spot) const {
  const Program& program = spot.program;
  const Statement& statement = spot.statement;
  const DTypeSet usable = statement.op->types.empty() || statement.op->name == "fabs" ? types : arithmetic;
  for (const auto* ids : {&statement.operands, &statement.results}) {
    if (!std::ranges::all_of(*ids, [&](ValueId id) { return usable.has(program.type(id).dtype); })) return false;
  }
  for (const std::string_view need : split(statement.op->needs, " ")) {
    const std::vector<std::string_view> parts = split(need, "=");
    if (missing.contains(parts.back()) && (parts.size() == 1 || meets(program, statement, parts[0]))) return false;
  }
  if (std::ranges::any_of(limits, [&](const Limit& limit) { return limit.is_broken(spot); })) return false;
  if (statement.op->name == "load" && program.type(statement.results[0]).dtype == DType::I1)
    return !missing.contains("load.bool");
  if (statement.op->name != "cast") return true;
  return offers({program.type(statement.operands[0]).dtype, program.type(statement.results[0]).dtype,
                 rounding_of(statement.attrs)});
}

bool Target::offers(const Program& program) const {
  return !anywhere(program, [&](const StatementRef& spot) { return !offers(spot); });
}

bool Target::offers(const Options& options) const {
  return (options.num_ctas == 1 || !missing.contains("option.num_ctas")) &&
         (options.flush_to_zero || !missing.contains("option.enable_reflect_ftz")) &&
         (options.maxnreg == 0 || !missing.contains("option.maxnreg")) &&
         (!options.debug || !missing.contains("option.debug")) &&
         (options.tuning.empty() || std::ranges::count(tunings, options.tuning) != 0);
}

std::string_view Target::lack(const Case& c) const {
  for (const Limit& limit : limits) {
    if (anywhere(c.program, limit.is_broken)) return limit.what;
  }
  if (!offers(c.program) || !offers(c.options)) return "an op";
  if (!pointers_alias && shares_a_buffer(c)) return "pointers that alias";
  if (tolerant && !c.options.tolerant && anywhere(c.program, needs_tolerance))
    return "the precision of a case that is not tolerant";
  return "";
}

Arch Arch::parse(std::string_view name) {
  if (name.starts_with("sm_")) return {parse_arch(name)};
  constexpr std::array<std::string_view, 4> kFamilies{"Ascend910B", "Ascend910_93", "Ascend910_95", "Ascend950"};
  const bool plain =
      std::ranges::all_of(name, [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; });
  if (plain && std::ranges::any_of(kFamilies, [&](std::string_view family) { return name.starts_with(family); }))
    return {0, std::string(name)};
  throw BadInput(
      "unknown architecture '{}'; give sm_80 or later, such as sm_90, or an Ascend chip such as {} (A2), "
      "Ascend910_9391 (A3) or Ascend910_9589 (950)",
      name, kUsualChip);
}

std::string Arch::name() const { return is_ascend() ? chip : fmt::format("sm_{}", capability); }

Target Arch::target() const { return is_ascend() ? ascend_target(*this) : cuda_target(capability); }

int parse_arch(std::string_view arch) {
  const bool digits =
      arch.size() > 3 && arch.size() <= 6 && arch.find_first_not_of("0123456789", 3) == std::string_view::npos;
  const int capability = arch.starts_with("sm_") && digits ? parse_number<int>(arch.substr(3)) : 0;
  if (capability < 80) throw BadInput("unknown architecture '{}'; give sm_80 or later, such as sm_90", arch);
  return capability;
}

Target cuda_target(int capability) {
  using enum DType;
  const DTypeSet arithmetic = kAllTypes - kFp8;
  Target target{fmt::format("sm_{}", capability), arithmetic | DTypeSet{E5M2, E4B15}, arithmetic, {}};
  if (capability >= 89) target.types = target.types | DTypeSet{E4M3};
  if (capability < 90) target.missing.insert("option.num_ctas");
  // Triton documents it for Blackwell alone.
  if (capability < 100) target.missing.insert("range.warp_specialize");
  target.limits.push_back({"warp specialization of a loop without a dot", [](const StatementRef& spot) {
                             if (!spot.statement.attrs.flag("warp_specialize")) return false;
                             bool has_dot = false;
                             walk(spot.statement.regions.front(), [&](const Statement& statement) {
                               has_dot |= statement.op->name.starts_with("dot");
                             });
                             return !has_dot;
                           }});
  std::vector<Conversion>& special = target.special_conversions;
  for (const DType wide : {F16, BF16, F32}) {
    for (const DType fp8 : {E4M3, E5M2, E4B15}) {
      if (fp8 == E4B15 && wide == BF16) continue;
      special.push_back({fp8, wide});
      // Only from sm_90 on does Triton promise that these saturate and round once.
      if (capability >= 90) special.push_back({wide, fp8});
    }
  }
  for (const DType to : {F16, BF16}) special.push_back({F32, to, Rounding::TowardZero});
  if (capability >= 90) {
    special.insert(
        special.end(),
        {{F32, E5M2, Rounding::TowardZero}, {F32, E4B15, Rounding::TowardZero}, {F16, E4B15, Rounding::TowardZero}});
  }
  return target;
}

Target interpreter_target() {
  Target target{"interpreter", kAllTypes, kAllTypes, {}};
  target.tunings = all_tunings();  // which it ignores
  for (const DType from : kFloats.list()) {
    for (const DType to : kFloats.list()) {
      target.special_conversions.push_back({from, to, Rounding::NearestEven});
      target.special_conversions.push_back({from, to, Rounding::TowardZero});
    }
  }
  return target;
}

}  // namespace tridiff
