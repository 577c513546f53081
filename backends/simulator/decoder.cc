#include "backends/simulator/decoder.h"

#include <algorithm>

#include "support/text.h"

namespace tridiff::ptx {
namespace {

using Kind = Declaration::Kind;

// -1 if the list does not have the word.
int place_in(std::string_view list, std::string_view word) {
  for (int place = 0; !list.empty(); ++place) {
    const std::string_view first = list.substr(0, list.find(' '));
    if (first == word) return place;
    list.remove_prefix(std::min(first.size() + 1, list.size()));
  }
  return -1;
}

std::vector<Word> numbers_in(std::string_view word, std::string_view form) {
  std::vector<Word> numbers;
  for (const char expected : form) {
    const std::size_t size = expected == '#' ? std::min(word.find_first_not_of("0123456789"), word.size()) : 1;
    if (expected == '#' ? size == 0 || size > 4 : !word.starts_with(expected)) return {};
    if (expected == '#') numbers.push_back(parse_number<Word>(word.substr(0, size)));
    word.remove_prefix(size);
  }
  return word.empty() ? numbers : std::vector<Word>();
}

void add_rows(std::vector<Word>& rows, Register reg) {
  for (Word i = 0; i < reg.rows; ++i) rows.push_back(reg.row + i);
}

}  // namespace

Decoder::Decoder(Layout& layout, Word index, const Declaration& function, std::string_view name)
    : layout_(layout),
      index_(index),
      function_(function),
      statement_(program().module.statements[index]),
      modifiers_(split(statement_.opcode.substr(name.size()), ".")) {
  for (const Operand& guard : statement_.guard) {
    const Register reg = variable(guard, 1, false).reg;
    instruction_ = {.action = {}, .guard = reg.row, .is_guarded = true, .is_negated = guard.is_negated};
  }
}

void Decoder::refuse() const { throw Refusal("the PTX instruction {:.120}", statement_.opcode); }

bool Decoder::has(std::string_view modifier) const { return std::ranges::count(modifiers_, modifier) != 0; }

bool Decoder::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers_, modifier);
  if (found == modifiers_.end()) return false;
  modifiers_.erase(found);
  return true;
}

int Decoder::choose(std::string_view choices) {
  for (const std::string_view modifier : modifiers_) {
    if (const int place = place_in(choices, modifier); place >= 0 && take(modifier)) return place;
  }
  return -1;
}

std::string_view Decoder::take_prefixed(std::string_view prefix) {
  for (const std::string_view modifier : modifiers_) {
    if (modifier.starts_with(prefix) && take(modifier)) return modifier.substr(prefix.size());
  }
  return {};
}

std::vector<Word> Decoder::take_numbers(std::string_view form) {
  for (const std::string_view modifier : modifiers_) {
    if (std::vector<Word> numbers = numbers_in(modifier, form); !numbers.empty() && take(modifier)) return numbers;
  }
  return {};
}

const Type& Decoder::type(std::string_view choices) {
  for (const std::string_view modifier : modifiers_) {
    const Type* const found = find_type(modifier);
    if (found == nullptr) continue;
    require(take(modifier) && (choices.empty() || place_in(choices, modifier) >= 0));
    return *found;
  }
  refuse();
}

Space Decoder::space() {
  using enum Space;
  // The parameters of a function that is no kernel are in local memory, also for an address in a register.
  const auto is_local = [&](int param) {
    return program().module.declarations[static_cast<std::size_t>(param)].kind == Kind::Local;
  };
  if (has("param") && std::ranges::any_of(function_.params, is_local) && take("param")) return Local;
  constexpr std::array kSpaces{Generic, Global, Global, Shared, Shared, Cluster, Local, Param, Param, Local};
  const int index = 1 + choose("global const shared shared::cta shared::cluster local param param::entry param::func");
  return kSpaces.at(static_cast<std::size_t>(index));
}

void Decoder::skip_cache_hints() {
  choose("ca cg cs lu cv wb wt");
  take("nc");
  take_prefixed("L1::");
  while (!take_prefixed("L2::").empty()) {
  }
}

bool Decoder::next_is_read_later() const {
  require(operands_left() != 0);
  return std::ranges::any_of(items_of(statement_.operands[next_], 0),
                             [&](const Operand& item) { return layout_.is_named_after(item, index_); });
}

const Operand& Decoder::operand() {
  require(operands_left() != 0);
  return statement_.operands[next_++];
}

Layout::Variable& Decoder::variable(const Operand& operand, Word bits, bool overwrites) {
  const Declaration* const declared = layout_.declaration(operand);
  require(declared != nullptr && declared->kind == Kind::Register && declared->bits >= bits);
  return layout_.variable(operand, overwrites);
}

Register Decoder::source(const Operand& operand, Word bits) {
  using enum Operand::Kind;
  const Word rows = bits > 32 ? 2 : 1;
  require(!operand.is_negated);
  if (operand.kind == Integer) return layout_.constant(operand.value, rows);
  if (operand.kind == Single || operand.kind == Double) {
    require(bits >= 32);
    if ((operand.kind == Double) == (bits == 64)) return layout_.constant(operand.value, rows);
    const double value = operand.kind == Double ? std::bit_cast<double>(operand.value)
                                                : std::bit_cast<float>(static_cast<Word>(operand.value));
    return layout_.constant(bits == 64 ? std::bit_cast<Bits>(value) : std::bit_cast<Word>(static_cast<float>(value)),
                            rows);
  }
  require(operand.kind == Name);
  const Declaration* const declared = layout_.declaration(operand);
  if (declared == nullptr || declared->kind != Kind::Register) return layout_.symbol(operand, rows);
  require(operand.value == 0);
  Layout::Variable& found = variable(operand, bits, false);
  if (!found.is_written && !program().uninitialized_read) program().uninitialized_read = index_;
  reads_product_ |= found.is_product;
  add_rows(dataflow_.reads, found.reg);
  return {found.reg.row, rows};
}

Register Decoder::result(const Operand& operand, Word bits) {
  if (operand.name == "_") return {layout_.hidden("_").row, bits > 32 ? 2U : 1U};
  const auto names_it = [&](const auto& self, const Operand& other) -> int {
    int count = other.declaration == operand.declaration && other.number == operand.number ? 1 : 0;
    for (const Operand& item : other.items) count += self(self, item);
    return count;
  };
  int uses = 0;
  for (const Operand& other : statement_.operands) uses += names_it(names_it, other);
  Layout::Variable& found = variable(operand, bits, !instruction_.is_guarded && uses == 1);
  written_.push_back(&found);
  add_rows(dataflow_.writes, found.reg);
  return found.reg;
}

std::pair<Register, Register> Decoder::result_and_predicate(Word bits) {
  const Operand& both = operand();
  if (both.kind != Operand::Kind::Pair) return {result(both, bits), {layout_.hidden("_").row}};
  const Register first = result(both.items[0], bits);
  return {first, result(both.items[1], 1)};
}

std::span<const Operand> Decoder::items_of(const Operand& operand, std::size_t count) const {
  const auto items = operand.kind == Operand::Kind::Vector ? std::span(operand.items) : std::span(&operand, 1);
  require(count == 0 || items.size() == count);
  return items;
}

std::vector<Register> Decoder::sources(const Operand& operand, Word bits, std::size_t count) {
  std::vector<Register> list;
  for (const Operand& item : items_of(operand, count)) list.push_back(source(item, bits));
  return list;
}

std::vector<Register> Decoder::results(const Operand& operand, Word bits, std::size_t count) {
  std::vector<Register> list;
  for (const Operand& item : items_of(operand, count)) list.push_back(result(item, bits));
  return list;
}

std::vector<Register> Decoder::accumulators(std::size_t count) {
  std::vector<Register> list;
  for (const Operand& item : items_of(operand(), count)) {
    written_.push_back(&variable(item, 32, false));
    list.push_back({written_.back()->reg.row});
  }
  return list;
}

std::pair<Register, Word> Decoder::predicate() {
  Operand plain = operand();
  const bool is_negated = std::exchange(plain.is_negated, false);
  return {source(plain, 1), is_negated ? 1 : 0};
}

Bits Decoder::literal() {
  require(next_is(Operand::Kind::Integer));
  return operand().value;
}

Address Decoder::address(const Operand& operand, Space space, std::size_t items) {
  require(operand.kind == Operand::Kind::Address && operand.items.size() == items);
  Operand base = operand.items[0];
  const Bits offset = std::exchange(base.value, 0);
  const Declaration* const declared = layout_.declaration(base);
  const Kind kind = declared != nullptr ? declared->kind : Kind::Global;
  if (kind == Kind::Local) space = Space::Local;
  if (kind == Kind::Shared && space == Space::Generic) space = Space::Shared;
  const bool is_wide = space <= Space::Global && (kind != Kind::Register || declared->bits == 64);
  return {space, source(base, is_wide ? 64 : 32), offset, kind != Kind::Register};
}

Word Decoder::label(const Operand& operand) const {
  const Declaration* const declared = layout_.declaration(operand);
  require(declared != nullptr && declared->kind == Kind::Label);
  return static_cast<Word>(declared->statement);
}

void Decoder::finish(Action action) {
  require(modifiers_.empty() && operands_left() == 0);
  for (Layout::Variable* const each : written_) {
    each->is_written |= !instruction_.is_guarded;
    each->is_product |= makes_product_ || (passes_product_ && reads_product_);
  }
  instruction_.action = std::move(action);
  program().code[index_] = std::move(instruction_);
  program().dataflow[index_] = std::move(dataflow_);
  layout_.end_statement(statement_, index_);
}

}  // namespace tridiff::ptx
