#include "kernel/ttir/syntax.h"

#include <algorithm>
#include <array>
#include <bit>
#include <utility>

#include "support/text.h"

namespace tridiff::ttir {
namespace {

constexpr int kMaxDepth = 32;

class Reader {
 public:
  explicit Reader(std::string_view text) : text_(text) {}

  Module read() {
    Module module;
    while (!at_end()) {
      if (peek() == '#' || peek() == '!') {
        const std::string_view name = until("=");
        expect("=");
        module.aliases[name] = until("\n");
        continue;
      }
      Operation top = operation(0);
      if (top.name != "builtin.module" || top.regions.size() != 1 || top.regions[0].size() != 1) fail("a module");
      module.functions = std::move(top.regions[0][0].operations);
    }
    return module;
  }

 private:
  [[noreturn]] void fail(std::string_view wanted) const {
    throw BadInput("line {} of the TTIR is not in the generic form: expected {}",
                   1 + std::ranges::count(text_.substr(0, at_), '\n'), wanted);
  }

  // Steps over spaces and comments.
  bool at_end() {
    while (true) {
      at_ = std::min(text_.find_first_not_of(" \t\r\n", at_), text_.size());
      if (!text_.substr(at_).starts_with("//")) return at_ == text_.size();
      at_ = std::min(text_.find('\n', at_), text_.size());
    }
  }

  char peek() { return at_end() ? '\0' : text_[at_]; }

  bool take(std::string_view token) {
    if (at_end() || !text_.substr(at_).starts_with(token)) return false;
    at_ += token.size();
    return true;
  }

  void expect(std::string_view token) {
    if (!take(token)) fail(token);
  }

  // Up to one of `stops`, or a closing bracket, that is outside brackets and strings.
  std::string_view until(std::string_view stops) {
    at_end();
    const std::size_t start = at_;
    bool quoted = false;
    for (int depth = 0; at_ < text_.size(); ++at_) {
      const char c = text_[at_];
      const bool closes = c == ')' || c == ']' || c == '}' || c == '>';
      if (quoted) {
        quoted = c != '"';
        if (c == '\\' && at_ + 1 < text_.size()) ++at_;
      } else if (depth == 0 && (closes || stops.find(c) != std::string_view::npos)) {
        break;
      } else if (text_.substr(at_).starts_with("->")) {
        ++at_;
      } else {
        quoted = c == '"';
        depth += closes ? -1 : c == '(' || c == '[' || c == '{' || c == '<' ? 1 : 0;
      }
    }
    if (at_ == start) fail("a word");
    return trim(text_.substr(start, at_ - start));
  }

  // The items before `close`, with commas between.
  template <typename Item>
  void each(std::string_view close, const Item& item) {
    if (take(close)) return;
    item();
    while (take(",")) item();
    expect(close);
  }

  Words words(std::string_view close) {
    Words items;
    each(close, [&] { items.push_back(until(",")); });
    return items;
  }

  void attributes(Operation& op, std::string_view close) {
    each(close, [&] {
      const std::string_view name = until("=,");
      op.attrs[name] = take("=") ? until(",") : std::string_view();
    });
  }

  std::string_view location() {
    if (!take("loc(")) return {};
    const std::string_view text = until("");
    expect(")");
    return text;
  }

  Blocks region(int depth) {
    if (depth > kMaxDepth) fail("regions that nest less deeply");
    expect("{");
    Blocks blocks;
    while (!take("}")) {
      if (blocks.empty() || peek() == '^') blocks.emplace_back();
      Block& block = blocks.back();
      if (peek() != '^') {
        block.operations.push_back(operation(depth));
        continue;
      }
      block.label = until("(:");
      if (take("(")) {
        each(")", [&] {
          block.params.push_back(until(":"));
          expect(":");
          block.param_types.push_back(until(" ,"));
          location();
        });
      }
      expect(":");
    }
    return blocks;
  }

  Operation operation(int depth) {
    Operation op;
    if (peek() == '%') {
      op.result = until(":=");
      if (take(":")) until("=");
      expect("=");
    }
    if (peek() != '"') fail("an op's name in quotes");
    const std::string_view name = until("(");
    op.name = name.substr(1, name.size() - 2);
    expect("(");
    op.operands = words(")");
    if (take("[")) op.successors = words("]");
    if (take("<{")) attributes(op, "}>");
    if (take("(")) each(")", [&] { op.regions.push_back(region(depth + 1)); });
    if (take("{")) attributes(op, "}");
    expect(":");
    expect("(");
    op.operand_types = words(")");
    if (op.operand_types.size() != op.operands.size()) fail("a type for each operand");
    expect("->");
    op.result_types = take("(") ? words(")") : Words{until(" \n")};
    op.location = location();
    return op;
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

// Takes `opening` and the closing bracket off the text, if it has them.
bool unwrap(std::string_view& text, std::string_view opening) {
  if (!text.starts_with(opening) || !text.ends_with('>')) return false;
  text = text.substr(opening.size(), text.size() - opening.size() - 1);
  return true;
}

// What follows the element type, such as a layout, is dropped too.
Shape take_shape(std::string_view& text, bool is_tile = true) {
  text = text.substr(0, text.find(", #"));
  Shape shape;
  while (!text.empty() && text[0] >= '0' && text[0] <= '9' && text.find('x') != std::string_view::npos) {
    shape.push_back(parse_number<std::int64_t>(text.substr(0, text.find('x'))));
    text.remove_prefix(text.find('x') + 1);
  }
  // A pipelined loop may have any number of buffers, and the room for more does no harm.
  if (!is_tile && !shape.empty() && shape[0] > 0 && shape[0] < 64)
    shape[0] = std::bit_ceil(static_cast<unsigned>(shape[0]));
  check_shape(shape);
  return shape;
}

}  // namespace

std::string_view Operation::text(std::string_view attr) const {
  const auto found = attrs.find(attr);
  return found == attrs.end() ? std::string_view() : found->second;
}

std::int64_t Operation::number(std::string_view attr) const {
  const std::string_view value = text(attr);
  return parse_number<std::int64_t>(value.substr(0, value.find(' ')));
}

Shape Operation::list(std::string_view attr) const {
  std::string_view value = text(attr);
  value = value.substr(0, value.find('>'));
  Shape numbers;
  for (const std::string_view word : split(value, "<[], ")) {
    if (word[0] == '-' || (word[0] >= '0' && word[0] <= '9')) numbers.push_back(parse_number<std::int64_t>(word));
  }
  return numbers;
}

int Module::line_of(const Operation& operation) const {
  const auto [file, line] = place_of(operation);
  return file.ends_with("/kernel.py\"") ? line : 0;
}

std::pair<std::string_view, int> Module::place_of(const Operation& operation) const {
  std::string_view text = operation.location;
  // A place with a name, such as "x"(#loc2), refers to another.
  for (int step = 0; step < kMaxDepth; ++step) {
    if (const std::size_t end = text.find("\":"); end != std::string_view::npos && end != 0) {
      const std::size_t start = std::min(text.rfind('"', end - 1), end);
      const std::string_view rest = text.substr(end + 2);
      return {text.substr(start, end + 1 - start), std::max(0, parse_number<int>(rest.substr(0, rest.find(':'))))};
    }
    text.remove_prefix(std::min(text.find("#loc"), text.size()));
    const auto alias = aliases.find(text.substr(0, text.find_first_of(") ,]")));
    if (alias == aliases.end()) break;
    text = alias->second;
  }
  return {};
}

Module read_module(std::string_view text) { return Reader(text).read(); }

Type read_type(std::string_view text) {
  using enum DType;
  constexpr std::array<std::pair<std::string_view, DType>, 13> kNames{{
      {"i1", I1},
      {"i8", I8},
      {"i16", I16},
      {"i32", I32},
      {"i64", I64},
      {"f8E4M3FN", E4M3},
      {"f8E5M2", E5M2},
      {"f8E4M3FNUZ", E4B8},
      {"f8E5M2FNUZ", E5B16},
      {"f16", F16},
      {"bf16", BF16},
      {"f32", F32},
      {"f64", F64},
  }};
  const std::string_view whole = text;
  Type type;
  if (text == "!ttg.async.token") return {I32};
  if (unwrap(text, "!ttg.memdesc<")) return {I32, take_shape(text, false)};
  if (unwrap(text, "!tt.tensordesc<")) {
    type = {.pointer = true, .window = Window::Descriptor};
    unwrap(text, "tensor<");
    type.shape = take_shape(text);
    if (text.starts_with("si") || text.starts_with("ui")) text.remove_prefix(1);
  } else {
    if (unwrap(text, "tensor<")) type.shape = take_shape(text);
    type.pointer = unwrap(text, "!tt.ptr<");
    if (type.pointer && unwrap(text, "tensor<")) type = {I32, take_shape(text), true, Window::Block};
  }
  for (const auto& [name, dtype] : kNames) {
    type.dtype = dtype;
    if (name == text) return type;
  }
  throw BadInput("the type {:.60} is not known", whole);
}

DType read_element_type(std::string_view text) {
  if (!unwrap(text, "!ttg.memdesc<")) throw BadInput("the type {:.60} is no memdesc", text);
  take_shape(text, false);
  const Type element = read_type(text);
  return element.pointer ? DType::I64 : element.dtype;
}

std::string unquoted(std::string_view text) {
  if (text.starts_with('@')) text.remove_prefix(1);
  if (text.size() < 2 || !text.starts_with('"')) return std::string(text);
  std::string plain;
  for (std::size_t i = 1; i + 1 < text.size(); ++i) {
    if (text[i] != '\\') {
      plain += text[i];
    } else if (text[++i] == '\\') {
      plain += '\\';
    } else {
      plain += static_cast<char>(parse_number<std::uint8_t>(text.substr(i++, 2), 16));
    }
  }
  return plain;
}

}  // namespace tridiff::ttir
