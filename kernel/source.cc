#include "kernel/source.h"

#include <algorithm>
#include <cmath>

#include "kernel/elementwise.h"
#include "kernel/op.h"
#include "kernel/text.h"

namespace tridiff {
namespace {

constexpr std::size_t kLongestFolded = 44;

// How tightly an expression holds together: by its loosest operator outside brackets.
enum class Binds : std::uint8_t { Loosely, AsSum, AsProduct, Fully };

Binds binding_of(std::string_view code) {
  Binds binds = code.starts_with('-') || code.starts_with('~') ? Binds::AsProduct : Binds::Fully;
  int depth = 0;
  for (const std::string_view word : split(code, " ")) {
    if (depth == 0 && word.find_first_not_of("+-*/%<>=!&|^") == std::string_view::npos) {
      const bool product = word.find_first_of("*/%") == 0;
      binds = std::min(binds, product ? Binds::AsProduct : word == "+" || word == "-" ? Binds::AsSum : Binds::Loosely);
    }
    for (const char c : word) depth += c == '(' || c == '[' ? 1 : c == ')' || c == ']' ? -1 : 0;
  }
  return binds;
}

void mark_inner_uses(const Region& region, int depth, std::vector<int>& made_at, std::vector<bool>& marks) {
  const auto use = [&](const std::vector<ValueId>& ids) {
    for (const ValueId id : ids) marks[id] = marks[id] || made_at[id] != depth;
  };
  for (const Statement& statement : region.body) {
    use(statement.operands);
    for (const Region& inner : statement.regions) mark_inner_uses(inner, depth + 1, made_at, marks);
    for (const ValueId id : statement.results) made_at[id] = depth;
  }
  use(region.yields);
}

std::string_view stem_for(const Statement& statement, const Type& type) {
  if (type.pointer) return "ptr";
  if (statement.op->name == "arange") return "r";
  if (statement.op->name == "program_id") return "pid";
  return type.dtype == DType::I1 ? "m" : "v";
}

}  // namespace

std::string python_literal(DType type, Bits bits) {
  if (type == DType::I1) return bits != 0 ? "True" : "False";
  const std::string text = number_text(type, bits);
  return is_float(type) && !std::isfinite(decode(type, bits)) ? fmt::format("float(\"{}\")", text) : text;
}

std::string python_tuple(const Shape& shape) {
  return fmt::format("({}{})", fmt::join(shape, ", "), shape.size() == 1 ? "," : "");
}

Printer::Printer(const Case& c)
    : case_(c), texts_(c.program.values.size()), uses_(count_uses(c.program)), used_in_region_(texts_.size()) {
  std::vector<int> made_at(texts_.size());
  mark_inner_uses(c.program.kernel, 0, made_at, used_in_region_);
  for (ValueId id = 0; id < texts_.size(); ++id) {
    const Value& value = c.program.values[id];
    if (value.constant) texts_[id] = {python_literal(value.type.dtype, *value.constant), true};
  }
}

bool Printer::takes_literal(ValueId id, Literals literals) const {
  const DType dtype = type(id).dtype;
  if (literals == Literals::None || kFp8.has(dtype)) return false;
  const std::optional<Bits>& constant = program().values[id].constant;
  if (dtype == DType::F32 && constant && is_subnormal(dtype, *constant)) return literals == Literals::Weak;
  return literals == Literals::Weak || DTypeSet{DType::I1, DType::I32, DType::F32}.has(dtype);
}

std::string Printer::argument(ValueId id, Literals literals) const {
  const Text& text = texts_[id];
  if (!text.is_number || takes_literal(id, literals)) return text.code;
  const Value& value = program().values[id];
  const std::string_view dtype = format_of(value.type.dtype).spelling;
  if (!value.constant) return fmt::format("tl.cast({}, {})", text.code, dtype);
  if (!kFp8.has(value.type.dtype)) return fmt::format("tl.full((), {}, {})", text.code, dtype);
  return fmt::format("tl.full((), {:#04x}, tl.uint8).to({}, bitcast=True)", *value.constant, dtype);
}

std::string Printer::operand(ValueId id, Literals literals) const {
  std::string code = argument(id, literals);
  return binding_of(code) == Binds::Fully || program().is_constant(id) ? code : "(" + code + ")";
}

std::string Printer::fill(std::string_view spelling, const std::vector<ValueId>& operands, Literals literals) const {
  // Python would fold an expression of numbers alone, by its own rules.
  const bool all_numbers = std::ranges::all_of(operands, [&](ValueId id) { return texts_[id].is_number; });
  const bool is_call = spelling.find_first_of("(,") != std::string_view::npos;
  std::array<std::string, 3> texts;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Literals here = all_numbers && i == 0 ? Literals::None : literals;
    texts.at(i) = argument(operands[i], here);
    const bool in_sum =
        binding_of(spelling) == Binds::AsSum && binding_of(texts.at(i)) >= (i == 0 ? Binds::AsSum : Binds::AsProduct);
    if (!is_call && !in_sum) texts.at(i) = operand(operands[i], here);
  }
  return fmt::format(fmt::runtime(spelling), texts[0], texts[1], texts[2]);
}

void Printer::define(const Statement& statement, std::string expression) {
  const ValueId id = statement.results[0];
  const bool movable = !statement.op->has_effect && statement.op->name != "load";
  if (movable && uses_[id] == 1 && !used_in_region_[id] && expression.size() <= kLongestFolded) {
    texts_[id] = {std::move(expression)};
  } else if (statement.op->has_effect && uses_[id] == 0) {
    line(expression);
  } else {
    line(fmt::format("{} = {}", name(id, fresh_name(stem_for(statement, type(id)))), expression));
  }
}

std::string Printer::fresh_name(std::string_view stem) {
  return fmt::format("{}{}", stem, counts_[std::string(stem)]++);
}

std::string Printer::name(ValueId id, std::string name) {
  texts_[id] = {name.empty() ? fresh_name("v") : std::move(name)};
  return texts_[id].code;
}

std::string Printer::name_counter(ValueId id) {
  texts_[id] = {fresh_name("i"), true};
  return texts_[id].code;
}

void Printer::line(std::string_view text) { body_ += fmt::format("{:{}}{}\n", "", 4 * depth_, text); }

void Printer::print(const Region& region) {
  for (const Statement& statement : region.body) statement.op->print(*this, statement);
}

void Printer::block(std::string_view header, const Region& region, const std::vector<std::string>& targets) {
  line(header);
  ++depth_;
  const std::size_t before = body_.size();
  print(region);
  std::vector<std::string> left;
  std::vector<std::string> right;
  bool at_once = false;  // a later value reads a variable that an earlier one replaces
  for (std::size_t i = 0; i < targets.size(); ++i) {
    std::string value = argument(region.yields[i]);
    if (value == targets[i]) continue;
    at_once |= std::ranges::any_of(left, [&](const auto& name) { return value.find(name) != std::string::npos; });
    left.push_back(targets[i]);
    right.push_back(std::move(value));
  }
  if (at_once) line(fmt::format("{} = {}", fmt::join(left, ", "), fmt::join(right, ", ")));
  for (std::size_t i = 0; i < left.size() && !at_once; ++i) line(fmt::format("{} = {}", left[i], right[i]));
  if (body_.size() == before) line("pass");
  --depth_;
}

std::string Printer::finish() {
  const std::vector<std::string> names = param_names(case_);
  for (std::size_t i = 0; i < names.size(); ++i) {
    const ValueId id = case_.params()[i];
    const DType dtype = type(id).dtype;
    texts_[id] = {names[i]};
    if (type(id).pointer) continue;
    // The JIT makes a 1 a constant and picks an integer's width by its value, and the interpreter
    // leaves a float a Python number. The cast gives each the type that the case means.
    const IntegerClass passed = class_of(to_int(dtype, case_.inputs.front().scalars[i]));
    if (is_float(dtype) || passed.is_one || passed.passed_as != dtype) {
      line(fmt::format("{0} = tl.cast({0}, {1})", names[i], format_of(dtype).spelling));
    }
  }
  print(program().kernel);
  if (body_.empty()) line("pass");
  std::string source;
  for (const std::string& helper : helpers_) source += fmt::format("@triton.jit\n{}\n\n\n", helper);
  return source + fmt::format("@triton.jit\ndef kernel({}):\n{}", fmt::join(names, ", "), body_);
}

std::string kernel_functions(const Case& c) { return Printer(c).finish(); }

std::string kernel_source(const Case& c) {
  return "import triton\nimport triton.language as tl\n\n\n" + kernel_functions(c);
}

std::string annotated_source(const Case& c) {
  std::vector<std::string> arguments = param_names(c);
  std::string comment;
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Type& type = c.program.type(c.params()[i]);
    if (!type.pointer) {
      arguments[i] = python_literal(type.dtype, c.inputs.front().scalars[i]);
      continue;
    }
    const Binding& binding = c.bindings[i];
    comment += fmt::format("# {}: {}[{}]{}\n", arguments[i], name_of(type.dtype), c.buffers[binding.buffer].size,
                           binding.offset == 0 ? "" : fmt::format(", from element {}", binding.offset));
  }
  return fmt::format("{}\n\n{}# {}\n", kernel_source(c), comment, launch_source(c, arguments));
}

std::string launch_source(const Case& c, const std::vector<std::string>& arguments) {
  std::vector<std::string> all = arguments;
  const Options defaults;
  if (c.options.num_warps != defaults.num_warps) all.push_back(fmt::format("num_warps={}", c.options.num_warps));
  if (c.options.num_stages != defaults.num_stages) all.push_back(fmt::format("num_stages={}", c.options.num_stages));
  // The default differs between Triton's versions, so it is spelled out wherever it can matter.
  bool fusable = false;
  walk(c.program.kernel, [&](const Statement& statement) {
    const Elementwise* const rule = statement.op->elementwise;
    fusable |= rule != nullptr && (rule->fusion == Fusion::Multiplies || rule->fusion == Fusion::Divides);
  });
  if (fusable || !c.options.fp_fusion)
    all.push_back(fmt::format("enable_fp_fusion={}", c.options.fp_fusion ? "True" : "False"));
  if (c.options.debug) all.emplace_back("debug=True");
  if (!c.options.sanitize_overflow) all.emplace_back("sanitize_overflow=False");
  Shape grid(c.grid.begin(), c.grid.end());
  while (grid.size() > 1 && grid.back() == 1) grid.pop_back();
  return fmt::format("kernel[{}]({})", python_tuple(grid), fmt::join(all, ", "));
}

}  // namespace tridiff
