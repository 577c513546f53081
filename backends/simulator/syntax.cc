#include "backends/simulator/syntax.h"

#include <algorithm>
#include <bit>
#include <charconv>
#include <unordered_map>

#include "support/text.h"

namespace tridiff::ptx {
namespace {

using Kind = Declaration::Kind;

constexpr int kDeepest = 64;  // of braces and brackets

constexpr bool is_digit(char c) { return c >= '0' && c <= '9'; }
constexpr bool is_letter(char c) { return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '_' || c == '$'; }
constexpr bool starts_name(std::string_view token) {
  return !token.empty() && (is_letter(token[0]) || token[0] == '%');
}

template <typename Number, typename... Base>
bool parses(std::string_view text, Number& value, Base... base) {
  const char* const last = std::to_address(text.end());
  const auto [end, error] = std::from_chars(std::to_address(text.begin()), last, value, base...);
  return error == std::errc() && end == last;
}

// Words, strings and single marks. A word keeps its dots.
class Tokens {
 public:
  explicit Tokens(std::string_view text) : rest_(text) { take(); }

  std::string_view peek() const { return token_; }
  Word line() const { return line_; }

  std::string_view take() {
    const std::string_view taken = token_;
    skip_blanks();
    token_ = rest_.substr(0, length());
    rest_.remove_prefix(token_.size());
    return taken;
  }

  bool accept(std::string_view token) { return token_ == token && !take().empty(); }

  void expect(std::string_view token) {
    if (!accept(token)) refuse();
  }

  // From the next token to the end of its line, with any comment.
  std::string_view take_line() { return take_until('\n'); }

  std::string_view take_until(char end) {
    const std::string_view skipped = rest_.substr(0, rest_.find(end));
    line_ += static_cast<Word>(std::ranges::count(skipped, '\n'));
    rest_.remove_prefix(skipped.size());
    take();
    return skipped;
  }

  [[noreturn]] void refuse() const {
    if (token_.empty()) throw Refusal("PTX that ends early");
    throw Refusal("the PTX syntax at '{:.40}'", token_);
  }

 private:
  void skip_blanks() {
    while (!rest_.empty()) {
      std::size_t size = 1;
      if (rest_.starts_with("//")) {
        size = rest_.find('\n');
      } else if (rest_.starts_with("/*")) {
        size = std::min(rest_.find("*/", 2), rest_.size()) + 2;
        line_ += static_cast<Word>(std::ranges::count(rest_.substr(0, size), '\n'));
      } else if (static_cast<unsigned char>(rest_[0]) > ' ') {
        return;
      }
      line_ += rest_[0] == '\n' ? 1 : 0;
      rest_.remove_prefix(std::min(size, rest_.size()));
    }
  }

  std::size_t length() const {
    if (rest_.empty()) return 0;
    if (rest_[0] == '"') return std::min(rest_.find('"', 1), rest_.size()) + 1;
    if (!starts_name(rest_) && !is_digit(rest_[0]) && rest_[0] != '.') return 1;
    std::size_t size = 1;
    while (size < rest_.size()) {
      const char c = rest_[size];
      const bool signs_exponent = (c == '-' || c == '+') && is_digit(rest_[0]) && (rest_[size - 1] | 32) == 'e' &&
                                  rest_.substr(0, size).find('.') != std::string_view::npos;
      if (c == ':' && rest_.substr(size).starts_with("::")) {
        ++size;
      } else if (!is_letter(c) && !is_digit(c) && c != '.' && !signs_exponent) {
        break;
      }
      ++size;
    }
    return size;
  }

  std::string_view rest_;
  std::string_view token_;
  Word line_ = 1;
};

class Reader {
 public:
  explicit Reader(std::string_view text) : tokens_(text) {}

  Module read() && {
    while (!tokens_.peek().empty()) directive();
    for (std::size_t i = 0; i < module_.statements.size(); ++i) {
      resolve(module_.statements[i].operands, scope_of_[i]);
      resolve(module_.statements[i].guard, scope_of_[i]);
    }
    for (const auto& [declaration, scope] : target_lists_) resolve(module_.declarations[declaration].targets, scope);
    return std::move(module_);
  }

 private:
  struct Scope {
    int parent;
    std::unordered_map<std::string_view, int> names = {};
    std::unordered_map<std::string_view, int> ranges = {};
  };

  void directive() {
    const std::string_view word = tokens_.peek();
    if (word == ".version") {
      const std::string_view version = (tokens_.take(), tokens_.take());
      if (version.size() != 3 || !is_digit(version[0]) || !is_digit(version[2])) tokens_.refuse();
      module_.version = 10 * (version[0] - '0') + version[2] - '0';
    } else if (word == ".target") {
      const std::string_view target = trim(tokens_.take_line());
      const std::size_t digits = std::min<std::size_t>(target.find_first_not_of("0123456789", 3), 6);
      if (!target.starts_with("sm_") || !parses(target.substr(3, digits - 3), module_.capability))
        throw Refusal("the target {:.20}", target);
    } else if (tokens_.accept(".address_size")) {
      tokens_.expect("64");
    } else if (word == ".file") {
      tokens_.take_line();
    } else if (word == ".loc") {
      const std::string_view line = tokens_.take_line();
      const std::vector<std::string_view> words = split(line, " \t");
      if (words.size() < 2 || !parses(words[1], source_line_)) source_line_ = 0;
      const std::size_t comment = line.find("//");
      source_ = comment == std::string_view::npos ? "" : trim(line.substr(comment + 2));
    } else if (word == ".section" || word == ".pragma") {
      tokens_.take_until(word == ".section" ? '}' : ';');
      tokens_.take();
    } else if (word == ".visible" || word == ".extern" || word == ".weak" || word == ".common") {
      tokens_.take();
    } else if ((word == ".entry" || word == ".func") && scope_ == 0) {
      function();
    } else {
      const Declaration type = variable_type(Kind::Local);
      do variable(type);
      while (tokens_.accept(","));
      tokens_.expect(";");
    }
  }

  void function() {
    const bool is_entry = tokens_.take() == ".entry";
    open_scope();
    Declaration made{Kind::Function, {}};
    made.results = parameters(Kind::Local);
    made.name = name();
    made.params = parameters(is_entry ? Kind::KernelParam : Kind::Local);
    // Directives such as .reqntid and .maxnreg are for ptxas.
    while (tokens_.peek() != "{" && tokens_.peek() != ";") {
      if (tokens_.take().empty()) tokens_.refuse();
    }
    if (!tokens_.accept(";")) {
      made.statement = static_cast<int>(module_.statements.size());
      block();
      add({.opcode = "ret", .text = "ret", .source = source_, .line = tokens_.line()});
      made.end = static_cast<int>(module_.statements.size());
    }
    close_scope();
    declare(std::move(made));
  }

  std::vector<int> parameters(Kind kind) {
    std::vector<int> list;
    if (!tokens_.accept("(")) return list;
    while (!tokens_.accept(")")) {
      if (!tokens_.peek().starts_with(".param")) tokens_.refuse();
      list.push_back(variable(variable_type(kind)));
      tokens_.accept(",");
    }
    return list;
  }

  // The words before a variable's name. `param` is what .param means here.
  Declaration variable_type(Kind param) {
    const std::unordered_map<std::string_view, Kind> spaces{{"reg", Kind::Register}, {"global", Kind::Global},
                                                            {"const", Kind::Global}, {"shared", Kind::Shared},
                                                            {"local", Kind::Local},  {"param", param}};
    const std::vector<std::string_view> first = split(tokens_.peek(), ".");
    if (!tokens_.peek().starts_with('.') || first.empty() || !spaces.contains(first[0])) tokens_.refuse();
    Declaration type{spaces.at(first[0]), {}};
    bool is_pointer = false;  // the alignment after .ptr is that of what it points to
    while (tokens_.peek().starts_with('.')) {
      for (const std::string_view word : split(tokens_.take(), ".")) {
        if (word == "align") {
          const Bits alignment = integer();
          if (!std::has_single_bit(alignment) || alignment > 4096) tokens_.refuse();
          if (!is_pointer) type.alignment = static_cast<Word>(alignment);
        } else if (word == "ptr") {
          is_pointer = true;
        } else if (!spaces.contains(word)) {
          type.bits = bits_of(word);
        }
      }
    }
    if (type.bits == 0) tokens_.refuse();
    type.alignment = std::max(type.alignment, type.bits / 8);
    return type;
  }

  static Word bits_of(std::string_view type) {
    if (type == "pred") return 1;
    if (type == "bf16") return 16;
    if (type == "f16x2" || type == "bf16x2") return 32;
    Word bits = 0;
    if (type.find_first_of("busf") != 0 || !parses(type.substr(1), bits) || !std::has_single_bit(bits) || bits < 8 ||
        bits > 64)
      throw Refusal("variables with .{:.20}", type);
    return bits;
  }

  int variable(Declaration made) {
    made.name = name();
    made.is_range = made.kind == Kind::Register && tokens_.accept("<");
    if (made.is_range) {
      made.count = integer();
      tokens_.expect(">");
    }
    while (made.kind != Kind::Register && tokens_.accept("[")) {
      made.count *= tokens_.peek() == "]" ? 0 : std::min(integer(), kMostVariableBytes + 1);
      if (made.bytes() > kMostVariableBytes) throw Refusal("variables of more than {} MiB", kMostVariableBytes >> 20);
      tokens_.expect("]");
    }
    if (made.kind == Kind::Global && tokens_.accept("=")) {
      const Operand initial = operand(0);
      for (const Operand& item : initial.kind == Operand::Kind::Vector ? initial.items : std::vector{initial}) {
        if (item.kind != Operand::Kind::Integer &&
            item.kind != (made.bits == 32 ? Operand::Kind::Single : Operand::Kind::Double))
          throw Refusal("initializers that are not plain numbers");
        made.initial.append(std::bit_cast<std::array<char, 8>>(item.value).data(), (made.bits + 7) / 8);
      }
      if (made.initial.size() > made.bytes()) throw Refusal("initializers that are longer than their arrays");
    }
    return declare(std::move(made));
  }

  void block() {
    tokens_.expect("{");
    open_scope();
    while (!tokens_.accept("}")) {
      if (tokens_.peek() == "{") {
        block();
      } else if (tokens_.peek().starts_with('.')) {
        directive();
      } else if (!tokens_.accept(";")) {
        statement();
      }
    }
    close_scope();
  }

  void statement() {
    const char* const start = std::to_address(tokens_.peek().begin());
    Statement made{.opcode = {}, .source = source_, .line = tokens_.line()};
    if (tokens_.accept("@")) {
      const bool is_negated = tokens_.accept("!");
      made.guard.push_back({.is_negated = is_negated, .name = name()});
    }
    made.opcode = name();
    if (tokens_.accept(":")) {
      label(made.opcode);
      return;
    }
    if (tokens_.peek() != ";") made.operands = operands(0);
    made.text = {start, std::to_address(tokens_.peek().begin())};
    tokens_.expect(";");
    add(std::move(made));
  }

  void label(std::string_view label) {
    Declaration made{Kind::Label, label};
    if (tokens_.accept(".branchtargets")) {
      made.kind = Kind::Targets;
      made.targets = operands(0);
      target_lists_.emplace_back(module_.declarations.size(), scope_);
    }
    made.statement = static_cast<int>(module_.statements.size());
    declare(std::move(made));
  }

  std::vector<Operand> operands(int depth) {
    std::vector<Operand> list;
    do list.push_back(operand(depth));
    while (tokens_.accept(","));
    return list;
  }

  Operand operand(int depth) {
    using enum Operand::Kind;
    if (depth > kDeepest) tokens_.refuse();
    for (const auto& [open, close, kind] :
         {std::tuple{"{", "}", Vector}, std::tuple{"[", "]", Address}, std::tuple{"(", ")", List}}) {
      if (!tokens_.accept(open)) continue;
      Operand made{.kind = kind};
      if (kind != List || tokens_.peek() != close) made.items = operands(depth + 1);
      tokens_.expect(close);
      return made;
    }
    Operand made{.is_negated = tokens_.accept("!")};
    if (starts_name(tokens_.peek())) {
      made.name = tokens_.take();
    } else {
      made = number();
    }
    while (made.kind <= Integer && (tokens_.peek() == "-" || tokens_.accept("+"))) made.value += integer();
    if (!tokens_.accept("|")) return made;
    return {.kind = Pair, .items = {made, operand(depth + 1)}};
  }

  Operand number() {
    using enum Operand::Kind;
    const bool is_negative = tokens_.accept("-");
    std::string_view text = tokens_.peek();
    Operand made{.kind = Integer};
    const char prefix = text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | 32) : '\0';
    bool is_valid = false;
    if (prefix == 'f' || prefix == 'd') {
      made.kind = prefix == 'f' ? Single : Double;
      is_valid = parses(text.substr(2), made.value, 16);
    } else if (double real = 0; text.find('.') != std::string_view::npos && parses(text, real)) {
      made = {.kind = Double, .value = std::bit_cast<Bits>(real)};
      is_valid = true;
    } else {
      if (text.ends_with('U')) text.remove_suffix(1);
      const int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : text.starts_with('0') ? 8 : 10;
      is_valid = parses(text.substr(base == 16 || base == 2 ? 2 : 0), made.value, base);
    }
    if (!is_valid) tokens_.refuse();
    tokens_.take();
    if (is_negative)
      made.value = made.kind == Integer ? 0 - made.value : made.value ^ (Bits{1} << (made.kind == Single ? 31 : 63));
    return made;
  }

  Bits integer() {
    const Operand made = number();
    if (made.kind != Operand::Kind::Integer) tokens_.refuse();
    return made.value;
  }

  std::string_view name() {
    if (!starts_name(tokens_.peek())) tokens_.refuse();
    return tokens_.take();
  }

  void add(Statement statement) {
    statement.source_line = source_line_;
    module_.statements.push_back(std::move(statement));
    scope_of_.push_back(scope_);
  }

  // A function's definition takes the place of its prototype.
  int declare(Declaration made) {
    const auto index = static_cast<int>(module_.declarations.size());
    (made.is_range ? scopes_[static_cast<std::size_t>(scope_)].ranges
                   : scopes_[static_cast<std::size_t>(scope_)].names)[made.name] = index;
    module_.declarations.push_back(std::move(made));
    return index;
  }

  void open_scope() {
    if (++depth_ > kDeepest) tokens_.refuse();
    scopes_.push_back({scope_});
    scope_ = static_cast<int>(scopes_.size()) - 1;
  }

  void close_scope() {
    --depth_;
    scope_ = scopes_[static_cast<std::size_t>(scope_)].parent;
  }

  void resolve(std::vector<Operand>& list, int innermost) const {
    for (Operand& each : list) {
      resolve(each.items, innermost);
      if (each.kind != Operand::Kind::Name) continue;
      const std::size_t digits = each.name.find_last_not_of("0123456789") + 1;
      const bool is_numbered = parses(each.name.substr(digits), each.number);
      for (int at = innermost; at >= 0 && each.declaration < 0; at = scopes_[static_cast<std::size_t>(at)].parent) {
        const Scope& scope = scopes_[static_cast<std::size_t>(at)];
        const auto range = is_numbered ? scope.ranges.find(each.name.substr(0, digits)) : scope.ranges.end();
        if (range != scope.ranges.end() &&
            each.number < module_.declarations[static_cast<std::size_t>(range->second)].count) {
          each.declaration = range->second;
        } else if (const auto found = scope.names.find(each.name); found != scope.names.end()) {
          each.declaration = found->second;
        }
      }
    }
  }

  Tokens tokens_;
  Module module_;
  std::vector<Scope> scopes_{{-1}};
  int scope_ = 0;
  int depth_ = 0;
  std::vector<int> scope_of_;                              // each statement
  std::vector<std::pair<std::size_t, int>> target_lists_;  // their declarations and scopes
  std::string_view source_;
  Word source_line_ = 0;
};

}  // namespace

Module read_module(std::string_view text) {
  if (text.size() > kMostTextBytes) throw Refusal("more than {} MiB of PTX", kMostTextBytes >> 20);
  return Reader(text).read();
}

}  // namespace tridiff::ptx
