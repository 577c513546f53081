#include "kernel/targets/target.h"

#include <algorithm>

#include "kernel/ops/casts.h"
#include "kernel/ops/elementwise.h"
#include "kernel/program/op.h"
#include "support/text.h"

namespace tridiff {
namespace {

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

// The op, with what sets the statement apart, if the target does not have it.
std::optional<std::string> missing_op(const Target& target, const Program& program, const Statement& statement) {
  const Op& op = *statement.op;
  const bool computes = !op.types.empty() && (op.elementwise == nullptr || !op.elementwise->needs_no_arithmetic);
  const DTypeSet usable = computes ? target.arithmetic : target.types;
  for (const auto* ids : {&statement.operands, &statement.results}) {
    for (const ValueId id : *ids) {
      const DType type = program.type(id).dtype;
      if (!usable.has(type)) return fmt::format("{} on {}", op.name, name_of(type));
    }
  }
  for (const auto& [feature, applies] : op.needs) {
    if (!target.missing.contains(feature) || !applies(program, statement)) continue;
    return feature.ends_with(op.name) ? std::string(op.name) : fmt::format("{} with {}", op.name, feature);
  }
  if (is_op<"load">(&op) && program.type(statement.results[0]).dtype == DType::I1 &&
      target.missing.contains("load.bool"))
    return "load on int1";
  if (!is_op<"cast">(&op)) return {};
  const Conversion conversion{program.type(statement.operands[0]).dtype, program.type(statement.results[0]).dtype,
                              rounding_of(statement.attrs)};
  if (target.offers(conversion)) return {};
  return fmt::format("cast from {} to {}{}", name_of(conversion.from), name_of(conversion.to),
                     conversion.rounding == Rounding::TowardZero ? " toward zero" : "");
}

// The launch option as Triton spells it, or nothing if the target has them all.
std::optional<std::string> missing_option(const Target& target, const Options& options) {
  for (const auto& [name, is_set] :
       {std::pair{"num_ctas", options.num_ctas != 1}, std::pair{"enable_reflect_ftz", !options.flush_to_zero},
        std::pair{"maxnreg", options.maxnreg != 0}, std::pair{"debug", options.debug}}) {
    if (is_set && target.missing.contains(fmt::format("option.{}", name))) return name;
  }
  if (options.tuning.empty() || std::ranges::count(target.tunings, options.tuning) != 0) return {};
  return options.tuning;
}

bool is_tolerated(const Accuracy& accuracy, const Program& program, const Statement& statement) {
  return !statement.results.empty() && accuracy.tolerates(*statement.op, program.type(statement.results[0]).dtype);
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

bool Target::offers(const StatementRef& ref) const {
  return !missing_op(*this, ref.program, ref.statement) &&
         std::ranges::none_of(limits, [&](const Limit& limit) { return limit.is_broken(ref); });
}

bool Target::offers(const Program& program) const {
  return !anywhere(program, [&](const StatementRef& ref) { return !offers(ref); });
}

bool Target::offers(const Options& options) const { return !missing_option(*this, options); }

std::optional<Lack> Target::lack(const Case& c) const {
  for (const Limit& limit : limits) {
    if (anywhere(c.program, limit.is_broken)) return Lack{Lack::Kind::Limit, std::string(limit.what)};
  }
  std::optional<std::string> op;
  const Op* less_exact = nullptr;
  walk(c.program.kernel, [&](const Statement& statement) {
    if (!op) op = missing_op(*this, c.program, statement);
    if (less_exact == nullptr && is_tolerated(*accuracy, c.program, statement)) less_exact = statement.op;
  });
  if (op) return Lack{Lack::Kind::Op, *op};
  if (const auto option = missing_option(*this, c.options)) return Lack{Lack::Kind::Op, "the launch option " + *option};
  if (!pointers_alias && shares_a_buffer(c)) return Lack{Lack::Kind::Limit, "pointers that alias"};
  if (less_exact == nullptr || c.options.ascend_tolerance) return {};
  return Lack{Lack::Kind::Limit,
              fmt::format(R"(NVIDIA's accuracy for {}; set "tolerant": true in the case's options)", less_exact->name)};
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
  // Triton's own tests and tutorials use these on no other architectures.
  if (capability < 90) target.missing.insert("range.warp_specialize");
  if (capability / 10 == 9) target.missing.insert("descriptor.gather");
  if (capability / 10 == 9 || capability / 10 == 12) target.missing.insert("descriptor.scatter");
  target.limits.push_back({"warp specialization of a loop without a dot", [](const StatementRef& ref) {
                             if (!ref.statement.attrs.flag("warp_specialize")) return false;
                             bool has_dot = false;
                             walk(ref.statement.regions.front(),
                                  [&](const Statement& statement) { has_dot |= statement.op->is_dot; });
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

Target portable_target(const Arch& arch) {
  Target target = arch.target();
  target.remove({"atomic_load", "atomic_store", "cat.dim", "gluon.cluster", "gluon.gather", "topk.descending"});
  return target;
}

Target interpreter_target() {
  Target target{"interpreter", kAllTypes, kAllTypes, {}};
  target.accuracy = &interpreter_accuracy({});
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
