#include "harness/triage/isolate.h"

#include <algorithm>
#include <map>
#include <ranges>

#include "backends/core/image.h"
#include "kernel/edits/edit_values.h"
#include "kernel/program/op.h"
#include "kernel/program/verify.h"

namespace tridiff {
namespace {

// Makes the float literals and arguments of the statement loads, and returns a tile that is filled with each.
std::vector<ValueId> load_literals(Case& c, InsertionPoint& point) {
  std::vector<ValueId> tiles;
  for (std::size_t i = 0; i < point.statement().operands.size(); ++i) {
    const ValueId id = point.statement().operands[i];
    const std::optional<Bits> bits = known_bits(c, id, 0);
    if (!bits || !c.program.type(id).is(kFloats)) continue;
    tiles.push_back(point.insert("broadcast", {id}, {{"shape", Shape{1}}}));
    load_operand(c, point, i, *bits);
  }
  return tiles;
}

// Stores the values that `copies` names, each after the statement that makes it. `sites` are renumbered.
void store_copies(Case& c, const std::map<ValueId, Site>& copies, std::vector<Site>& sites) {
  const Trace trace(c);
  std::vector<std::pair<std::size_t, ValueId>> makers;
  const std::vector<const Statement*> statements = list_statements(c.program);
  for (std::size_t n = 0; n < statements.size(); ++n) {
    const std::vector<ValueId>& results = statements[n]->results;
    if (results.size() == 1 && copies.contains(results[0])) makers.emplace_back(n, results[0]);
  }
  for (const auto& [number, value] : std::views::reverse(makers)) {
    const int before = count_statements(c.program);
    store_after(c, trace, number, value, Indexing::ByAxis);
    const auto added = static_cast<std::size_t>(count_statements(c.program) - before);
    for (Site& site : sites) site.statement += site.statement > number ? added : 0;
  }
}

}  // namespace

Case without_sites(const Case& c, const Sites& sites) {
  Case changed = c;
  std::set<std::size_t> numbers;
  for (const Site& site : sites) {
    if (site.option.empty()) numbers.insert(site.statement);
    locate(changed.program, site.statement).statement().attrs.items.erase(site.option);
  }
  return without_statements(changed, {numbers.begin(), numbers.end()});
}

Case in_plain_setting(const Case& c, const Sites& sites) {
  const std::vector<const Statement*> statements = list_statements(c.program);
  std::set<std::size_t> numbers;
  std::set<ValueId> operands;
  for (const Site& site : sites) {
    const Statement& statement = *statements[site.statement];
    if (!statement.regions.empty()) continue;
    numbers.insert(site.statement);
    operands.insert(statement.operands.begin(), statement.operands.end());
  }
  const Trace trace(c);
  Case changed = c;
  changed.options.num_ctas = 1;
  for (std::size_t n = statements.size(); n-- > 0;) {
    const Statement& statement = *statements[n];
    for (std::size_t r = 0; r < statement.results.size(); ++r) {
      const ValueId result = statement.results[r];
      const bool is_computed_operand = operands.contains(result) && !is_op<"load">(statement.op);
      if (c.program.type(result).pointer || (!is_computed_operand && !numbers.contains(n))) continue;
      load_result(changed, trace, n, r, Indexing::ByAxis);
      if (numbers.contains(n)) store_after(changed, trace, n, result, Indexing::ByAxis);
    }
    if (!numbers.contains(n) || !is_op<"load">(statement.op)) continue;
    InsertionPoint point = locate(changed.program, n);
    for (std::size_t i = 0; i < statement.operands.size(); ++i) {
      if (const std::optional<Bits> bits = c.program.values[statement.operands[i]].constant)
        load_operand(changed, point, i, *bits);
    }
  }
  remove_unused(changed);
  verify(changed);
  return changed;
}

bool can_isolate(const Program& program, const Statement& statement, const Site& site) {
  return site.literals || (statement.regions.empty() && !statement.op->has_effect && !statement.op->annotates &&
                           statement.results.size() == 1 && !program.type(statement.results[0]).pointer);
}

Isolation::Isolation(Case c, const Sites& all, const Sites& kept) {
  // A statement stays if only its literals are suspected.
  std::vector<Site> removed;
  std::ranges::copy_if(all, std::back_inserter(removed),
                       [&](const Site& site) { return !site.literals || !kept.contains(site); });
  std::map<ValueId, Site> copies;
  std::set<std::size_t> numbers;
  for (const Site& site : kept) numbers.insert(site.statement);
  for (const std::size_t number : std::views::reverse(numbers)) {
    InsertionPoint point = locate(c.program, number);
    const std::size_t before = point.index;
    if (const Site site{.statement = number, .literals = true}; kept.contains(site)) {
      for (const ValueId tile : load_literals(c, point)) copies.emplace(tile, site);
    }
    if (const Statement statement = point.statement(); kept.contains({number}))
      copies.emplace(point.insert(statement.op->name, statement.operands, statement.attrs), Site{number});
    for (Site& site : removed) site.statement += site.statement >= number ? point.index - before : 0;
  }
  store_copies(c, copies, removed);
  variant_ = without_sites(c, {removed.begin(), removed.end()});

  std::map<ValueId, const Statement*> makers;
  expected_.push_back(expect(variant_, 0, [&](const Frame& frame, const Statement& statement) {
    if (statement.results.size() == 1 && copies.contains(statement.results[0]))
      makers[statement.results[0]] = &statement;
    // The one statement that uses a copy is its store.
    if (statement.operands.size() != 2 || !copies.contains(statement.operands[1])) return;
    const ValueId value = statement.operands[1];
    const Type& type = frame.type(value);
    Stored stored{copies.at(value), type.dtype, frame.get(statement.operands[0], type.shape), frame.get(value)};
    if (const Statement& maker = *makers.at(value); maker.op->elementwise != nullptr || maker.op == &find_op("cast")) {
      for (const ValueId id : maker.operands)
        stored.operands.emplace_back(frame.type(id).dtype, frame.get(id, type.shape));
    }
    stored_.push_back(std::move(stored));
  }));
  for (const Stored& stored : stored_) {
    for (std::size_t i = 0; i < stored.values->size(); ++i) {
      const Address address = Address::of(stored.pointers->bits()[i]);
      expected_[0].buffers[address.buffer].allowed.set(static_cast<std::size_t>(address.index), {Allowed::any()});
      is_exact_ = is_exact_ && stored.values->allowed(i).is_tight();
    }
  }
}

bool Isolation::is_in_kept_site(const Failure& failure) const {
  return failure.mismatch && failure.kind == FailureKind::WrongResult &&
         std::ranges::any_of(stored_, [&](const Stored& each) {
           return Address::of(each.pointers->bits()[0]).buffer == failure.mismatch->buffer;
         });
}

void Isolation::each_wrong(const std::string& image,
                           const std::function<void(const Site&, const WrongValue&)>& visit) const {
  const ImageLayout layout(variant_);
  for (const Stored& stored : stored_) {
    for (std::size_t i = 0; i < stored.values->size(); ++i) {
      const Address address = Address::of(stored.pointers->bits()[i]);
      WrongValue element{stored.type, stored.values->allowed(i),
                         layout.read(image, address.buffer, static_cast<std::size_t>(address.index))};
      if (element.expected.is_unknown() || allows(element.type, element.expected, element.actual)) continue;
      for (const auto& [type, tile] : stored.operands) element.operands.emplace_back(type, tile->allowed(i));
      visit(stored.site, element);
    }
  }
}

}  // namespace tridiff
