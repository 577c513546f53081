#include "kernel/printing/source.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernel/program/gluon.h"
#include "kernel/program/host_descriptors.h"
#include "kernel/program/op.h"
#include "kernel/program/own_source.h"
#include "support/text.h"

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
  if (type.pointer) return type.window == Window::Descriptor ? "desc" : "ptr";
  if (!statement.op->variable.empty()) return statement.op->variable;
  return type.dtype == DType::I1 ? "m" : "v";
}

// Whether Triton computes in `to` where a tensor of that type meets one of type `from`. Where its
// documentation and its code disagree, as for an integer beside a bf16, the answer is no.
bool promotes(DType from, DType to) {
  if (kFp8.has(from) || kFp8.has(to) || to == DType::BF16) return false;
  if (is_float(from) != is_float(to)) return is_float(to);
  return width_of(from) < width_of(to) || (width_of(from) == width_of(to) && !is_signed(to));
}

// The values that a region uses and does not make, other than literals.
std::set<ValueId> captured_by(const Program& program, const Region& region) {
  std::set<ValueId> used;
  walk_uses(region, [&](ValueId id) {
    if (!program.is_constant(id)) used.insert(id);
  });
  walk(region, [&](const Statement& statement) {
    for (const ValueId id : statement.results) used.erase(id);
    for (const Region& inner : statement.regions) {
      for (const ValueId id : inner.params) used.erase(id);
    }
  });
  return used;
}

// Its own source, for reading. Whatever it holds, Python takes all of it for a comment.
std::string commented_source(const Case& c) {
  const OwnSource* const source = own_source(c);
  if (source == nullptr) return {};
  std::string text = "# The case's own source, which runs only with --trust-source:\n#\n# ";
  for (const char each : source->text) {
    if (each == '\n') {
      text += "\n# ";
    } else {
      text += each >= ' ' && each <= '~' ? each : '?';
    }
  }
  return text + (is_unjudged(c) ? "\n" : "\n# As it was imported:\n\n");
}

}  // namespace

std::string narrowing(DType type) {
  return width_of(type) < 32 ? fmt::format(".to({})", format_of(type).spelling) : "";
}

std::string text_keyword(const Statement& statement, std::string_view name) {
  return statement.attrs.has(name) ? fmt::format(", {}=\"{}\"", name, statement.attrs.text(name)) : "";
}

std::string flag_keyword(const Statement& statement, std::string_view name) {
  return statement.attrs.flag(name) ? fmt::format(", {}=True", name) : "";
}

std::string number_keyword(const Statement& statement, std::string_view name) {
  return statement.attrs.has(name) ? fmt::format(", {}={}", name, statement.attrs.number(name)) : "";
}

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
  if (!tridiff::is_gluon(c.program)) return;
  layouts_.emplace(c);
  import("from triton.experimental import gluon");
  import("from triton.experimental.gluon import language as gl");
}

std::string Printer::new_tile(std::string_view function, std::string_view arguments, const Statement& statement) {
  if (!is_gluon()) return fmt::format("tl.{}({})", function, arguments);
  return fmt::format("gl.{}({}, layout={})", function, arguments,
                     layouts().text({}, type(statement.results[0]).shape.size()));
}

std::string Printer::in_layout(ValueId id, const Layout& layout) {
  if (!is_gluon() || type(id).is_scalar() || layouts().of(id) == layout) return argument(id);
  return fmt::format("gl.convert_layout({}, {})", argument(id), layouts().text(layout, type(id).shape.size()));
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
  const std::string_view full = is_gluon() ? "gl.full" : "tl.full";
  if (!kFp8.has(value.type.dtype)) return fmt::format("{}((), {}, {})", full, text.code, dtype);
  return fmt::format("{}((), {:#04x}, tl.uint8).to({}, bitcast=True)", full, *value.constant, dtype);
}

std::string Printer::operand(ValueId id, Literals literals) const {
  std::string code = argument(id, literals);
  return binding_of(code) == Binds::Fully || program().is_constant(id) ? code : "(" + code + ")";
}

std::string Printer::arguments(std::span<const ValueId> ids, Literals literals) const {
  std::vector<std::string> texts;
  for (const ValueId id : ids) texts.push_back(argument(id, literals));
  return fmt::format("{}", fmt::join(texts, ", "));
}

std::string Printer::converted_argument(ValueId id) const {
  const std::optional<ValueId>& source = texts_[id].implicit;
  // Triton stores an int1 as an int8, and converts to that.
  const bool omitted = source && type(*source).shape == type(id).shape && type(id).dtype != DType::I1;
  return omitted ? argument(*source) : argument(id, Literals::Natural);
}

bool Printer::is_promoted(ValueId id, ValueId beside, std::string_view spelling) const {
  const std::optional<ValueId>& source = texts_[id].implicit;
  const bool is_operator = spelling.starts_with("{0}") && spelling.ends_with("{1}");
  if (!source || !is_operator) return false;
  if (type(*source).shape != type(id).shape) return !type(beside).is_scalar();
  if (type(beside).pointer) return false;
  const auto has = [&](std::string_view symbol) { return spelling.find(symbol) != std::string_view::npos; };
  const DType from = type(*source).dtype;
  const DType to = type(id).dtype;
  // A shift looks at its operands' own types, and a division refuses to mix signed and unsigned.
  if (has("<<") || has(">>") || ((has("//") || has("%")) && is_signed(from) != is_signed(to))) return false;
  if (!texts_[beside].is_number) return promotes(from, to);
  const std::optional<Bits>& number = program().values[beside].constant;
  return to == DType::F32 && !is_float(from) && number && !is_subnormal(to, *number);
}

std::string Printer::fill(std::string_view spelling, const std::vector<ValueId>& operands, Literals literals) const {
  // Python would fold an expression of numbers alone, by its own rules.
  const bool all_numbers = std::ranges::all_of(operands, [&](ValueId id) { return texts_[id].is_number; });
  const bool is_call = spelling.find_first_of("(,") != std::string_view::npos;
  std::array<std::string, 3> texts;
  std::vector<ValueId> shown = operands;
  for (std::size_t i = 0; operands.size() == 2 && i < 2 && shown == operands; ++i) {
    if (is_promoted(operands[i], operands[1 - i], spelling)) shown[i] = texts_[operands[i]].implicit.value_or(0);
  }
  for (std::size_t i = 0; i < operands.size(); ++i) {
    const Literals here = all_numbers && i == 0 ? Literals::None : literals;
    texts.at(i) = argument(shown[i], here);
    const bool in_sum =
        binding_of(spelling) == Binds::AsSum && binding_of(texts.at(i)) >= (i == 0 ? Binds::AsSum : Binds::AsProduct);
    if (!is_call && !in_sum) texts.at(i) = operand(shown[i], here);
  }
  return fmt::format(fmt::runtime(spelling), texts[0], texts[1], texts[2]);
}

void Printer::define(const Statement& statement, std::string expression) {
  const std::vector<ValueId>& results = statement.results;
  // Other tiles may have to ask for its layout.
  const bool needs_name = is_gluon() && statement.op->layouts == Layouts::Derives;
  const bool movable = results.size() == 1 && !statement.op->has_effect && !statement.op->reads_memory &&
                       statement.regions.empty() && !needs_name;
  if (movable && uses_[results[0]] == 1 && !used_in_region_[results[0]] && expression.size() <= kLongestFolded) {
    texts_[results[0]] = {std::move(expression)};
    if (statement.attrs.flag("implicit") && !is_gluon() && !texts_[statement.operands[0]].is_number)
      texts_[results[0]].implicit = statement.operands[0];
  } else if (results.empty() || (statement.op->has_effect && uses_[results[0]] == 0)) {
    line(expression);
  } else {
    std::vector<std::string> names;
    names.reserve(results.size());
    for (const ValueId id : results) names.push_back(name(id, fresh_name(stem_for(statement, type(id)))));
    line(fmt::format("{} = {}", fmt::join(names, ", "), expression));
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

void Printer::name_constexpr(ValueId id, std::int64_t value) {
  texts_[id] = {fresh_name("C"), true};
  constexprs_.push_back(fmt::format("{}: tl.constexpr = {}", texts_[id].code, value));
}

void Printer::line(std::string_view text) { body_ += fmt::format("{:{}}{}\n", "", 4 * depth_, text); }

// In Gluon the op sees its operands converted to the layout that it needs.
void Printer::print(const Statement& statement) {
  if (!is_gluon() || statement.op->layouts == Layouts::Multiplies) {
    statement.op->print(*this, statement);
    return;
  }
  const Layout common = layouts().for_operands(statement);
  std::vector<std::tuple<ValueId, Text, Layout>> own;
  for (const ValueId id : statement.operands) {
    if (type(id).is_scalar() || layouts().of(id) == common) continue;
    own.emplace_back(id, std::exchange(texts_[id], {in_layout(id, common)}), layouts().of(id));
    layouts().of(id) = common;
  }
  statement.op->print(*this, statement);
  for (auto& [id, text, layout] : own) std::tie(texts_[id], layouts().of(id)) = std::tie(text, layout);
  const Layouts rule = statement.op->layouts;
  for (const ValueId id : statement.results) {
    if (rule == Layouts::Keeps || rule == Layouts::NeedsBlocked) layouts().of(id) = common;
    if (rule == Layouts::Derives) layouts().of(id) = {texts_[id].code + ".type.layout", false, false};
  }
}

void Printer::print(const Region& region) {
  for (const Statement& statement : region.body) print(statement);
}

void Printer::block(std::string_view header, const Region& region, const std::vector<std::string>& targets,
                    std::string_view last_line) {
  line(header);
  ++depth_;
  const std::size_t before = body_.size();
  print(region);
  std::vector<std::string> left;
  std::vector<std::string> right;
  bool at_once = false;  // a later value reads a variable that an earlier one replaces
  for (std::size_t i = 0; i < targets.size(); ++i) {
    std::string value = in_layout(region.yields[i], {});
    if (value == targets[i]) continue;
    at_once |= std::ranges::any_of(left, [&](const auto& name) { return value.find(name) != std::string::npos; });
    left.push_back(targets[i]);
    right.push_back(std::move(value));
  }
  if (at_once) line(fmt::format("{} = {}", fmt::join(left, ", "), fmt::join(right, ", ")));
  for (std::size_t i = 0; i < left.size() && !at_once; ++i) line(fmt::format("{} = {}", left[i], right[i]));
  if (!last_line.empty()) line(last_line);
  if (body_.size() == before) line("pass");
  --depth_;
}

// A branch with the attribute "returns" is spelled with an early return if it ends its function.
void Printer::print_function(const Region& region, bool must_return) {
  for (const Statement& statement : region.body) {
    if (&statement != &region.body.back() || !statement.attrs.flag("returns") || statement.results != region.yields) {
      print(statement);
      continue;
    }
    line(fmt::format("if {}:", argument(statement.operands[0])));
    ++depth_;
    print_function(statement.regions[0], true);
    --depth_;
    print_function(statement.regions[1], must_return);
    return;
  }
  if (must_return || !region.yields.empty()) line(trim("return " + arguments(region.yields)));
}

std::string Printer::call(const Region& region, bool noinline) {
  std::set<std::string> names;
  std::vector<ValueId> crossing = region.yields;
  for (const ValueId id : captured_by(program(), region)) {
    names.insert(texts_[id].code);
    crossing.push_back(id);
  }
  // Triton passes tiles only to functions that it inlines.
  noinline = noinline && std::ranges::all_of(crossing, [&](ValueId id) { return type(id).is_scalar(); });
  std::string outer = std::exchange(body_, {});
  const int outer_depth = std::exchange(depth_, 1);
  print_function(region, region.body.empty());
  if (body_.empty()) line("pass");
  body_.pop_back();
  walk(region, [&](const Statement& statement) {
    if (is_op<"constexpr">(statement.op)) names.insert(texts_[statement.results[0]].code);
  });
  std::string head = fmt::format("{}({})", fresh_name("step"), fmt::join(names, ", "));
  helpers_.insert(fmt::format("@triton.jit{}\ndef {}:\n{}", noinline ? "(noinline=True)" : "", head, body_));
  body_ = std::move(outer);
  depth_ = outer_depth;
  return head;
}

std::string Printer::finish() {
  std::vector<std::string> names = param_names(case_);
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
  print_function(program().kernel, false);
  names.insert(names.end(), constexprs_.begin(), constexprs_.end());
  if (body_.empty()) line("pass");
  std::string source;
  for (const std::string& helper : helpers_) source += helper + "\n\n\n";
  source += fmt::format("{}\ndef kernel({}):\n", decorator(), fmt::join(names, ", "));
  for (const std::string& each : is_gluon() ? layouts().declarations() : std::vector<std::string>())
    source += fmt::format("    {}\n", each);
  return source + body_;
}

std::string Printer::imports() const {
  std::string text = "import triton\nimport triton.language as tl\n";
  for (const std::string& each : imports_) text += each + "\n";
  return text;
}

std::string kernel_imports(const Case& c) {
  Printer printer(c);
  printer.finish();
  return printer.imports();
}

std::string kernel_functions(const Case& c) { return runs_own_source(c) ? c.source->text : Printer(c).finish(); }

std::string kernel_source(const Case& c) {
  if (runs_own_source(c)) return c.source->text;
  if (is_unjudged(c)) throw BadInput("{}", kOnlyOwnSource);
  Printer printer(c);
  const std::string functions = printer.finish();
  return printer.imports() + "\n\n" + functions;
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
  const std::string kernel = is_unjudged(c) && !runs_own_source(c) ? "" : kernel_source(c) + "\n\n";
  return fmt::format("{}{}{}# {}\n", runs_own_source(c) ? "" : commented_source(c), kernel, comment,
                     launch_source(c, arguments));
}

std::string launch_source(const Case& c, const std::vector<std::string>& arguments) {
  std::vector<std::string> all = arguments;
  for (const auto& [i, descriptor] : host_descriptors(c.program)) {
    const auto [sizes, strides] = described_tensor(c, *descriptor, 0);
    all.at(i) =
        fmt::format("TensorDescriptor({}, {}, {}, {})", all.at(i), sizes, strides, descriptor->attrs.list("shape"));
  }
  const Options defaults;
  if (c.options.num_warps != defaults.num_warps) all.push_back(fmt::format("num_warps={}", c.options.num_warps));
  if (c.options.num_stages != defaults.num_stages) all.push_back(fmt::format("num_stages={}", c.options.num_stages));
  // The default differs between Triton's versions, so it is spelled out wherever it can matter.
  bool fusable = false;
  walk(c.program.kernel, [&](const Statement& statement) { fusable |= statement.op->may_multiply; });
  if (fusable || !c.options.fp_fusion)
    all.push_back(fmt::format("enable_fp_fusion={}", c.options.fp_fusion ? "True" : "False"));
  if (c.options.debug) all.emplace_back("debug=True");
  if (!c.options.sanitize_overflow) all.emplace_back("sanitize_overflow=False");
  if (!c.options.flush_to_zero) all.emplace_back("enable_reflect_ftz=False");
  if (c.options.num_ctas != 1) all.push_back(fmt::format("num_ctas={}", c.options.num_ctas));
  if (c.options.maxnreg != 0) all.push_back(fmt::format("maxnreg={}", c.options.maxnreg));
  if (!c.options.tuning.empty()) all.push_back(c.options.tuning);
  Shape grid(c.grid.begin(), c.grid.end());
  while (grid.size() > 1 && grid.back() == 1) grid.pop_back();
  return fmt::format("kernel[{}]({})", python_tuple(grid), fmt::join(all, ", "));
}

}  // namespace tridiff
