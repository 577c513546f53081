#include "kernel/target.h"

#include <algorithm>

#include "kernel/op.h"
#include "kernel/ops/casts.h"
#include "kernel/text.h"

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

}  // namespace

bool Target::offers(const Conversion& conversion) const {
  const auto& [from, to, rounding] = conversion;
  if (!types.has(from) || !types.has(to) || !is_conversion(from, to, rounding)) return false;
  const bool special = kFp8.has(from) || kFp8.has(to) || rounding != Rounding::NearestEven;
  return !special || std::ranges::find(special_conversions, conversion) != special_conversions.end();
}

bool Target::offers(const Program& program, const Statement& statement) const {
  const DTypeSet usable = statement.op->types.empty() || statement.op->name == "fabs" ? types : arithmetic;
  for (const auto* ids : {&statement.operands, &statement.results}) {
    if (!std::ranges::all_of(*ids, [&](ValueId id) { return usable.has(program.type(id).dtype); })) return false;
  }
  for (const std::string_view need : split(statement.op->needs, " ")) {
    const std::vector<std::string_view> parts = split(need, "=");
    if (missing.contains(parts.back()) && (parts.size() == 1 || meets(program, statement, parts[0]))) return false;
  }
  if (statement.op->name != "cast") return true;
  return offers({program.type(statement.operands[0]).dtype, program.type(statement.results[0]).dtype,
                 rounding_of(statement.attrs)});
}

bool Target::offers(const Program& program) const {
  bool all = true;
  walk(program.kernel, [&](const Statement& statement) { all = all && offers(program, statement); });
  return all;
}

bool Target::offers(const Options& options) const {
  return (options.num_ctas == 1 || !missing.contains("option.num_ctas")) &&
         (options.flush_to_zero || !missing.contains("option.enable_reflect_ftz"));
}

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
  for (const DType from : kFloats.list()) {
    for (const DType to : kFloats.list()) {
      target.special_conversions.push_back({from, to, Rounding::NearestEven});
      target.special_conversions.push_back({from, to, Rounding::TowardZero});
    }
  }
  return target;
}

}  // namespace tridiff
