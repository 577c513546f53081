// The pass that opens up loops and branches.
#include "harness/reduce/passes.h"
#include "kernel/edits/edit_values.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

// A literal that a loop starts from is folded once the loop is gone, and a load of it is not.
void load_initial_values(Case& c, std::size_t& number) {
  InsertionPoint point = locate(c.program, number);
  for (std::size_t i = kLoopBounds; i < point.statement().operands.size(); ++i) {
    const Value initial = c.program.values[point.statement().operands[i]];
    if (!initial.constant) continue;
    load_operand(c, point, i, *initial.constant);
    ++number;
  }
}

// Puts the region's body in the statement's place. A loop's runs once, from its start.
void inline_region(Case& c, std::size_t number, std::size_t which) {
  const InsertionPoint point = locate(c.program, number);
  const Statement& statement = point.statement();
  const Region& region = statement.regions[which];
  for (std::size_t i = 0; i < region.params.size(); ++i) {
    replace_uses(c.program, region.params[i], statement.operands[i == 0 ? 0 : kLoopBounds + i - 1]);
  }
  for (std::size_t i = 0; i < statement.results.size(); ++i)
    replace_uses(c.program, statement.results[i], region.yields[i]);
  const std::vector<Statement> body = region.body;
  point.erase();
  point.region->body.insert(point.region->body.begin() + static_cast<std::ptrdiff_t>(point.index), body.begin(),
                            body.end());
}

// A carried value stays at what it starts as. A branch's result must be unused.
void drop_result(Case& c, std::size_t number, std::size_t index) {
  Statement& statement = locate(c.program, number).statement();
  const auto erase = [](std::vector<ValueId>& ids, std::size_t at) {
    ids.erase(ids.begin() + static_cast<std::ptrdiff_t>(at));
  };
  if (statement.op->is_loop) {
    const ValueId initial = statement.operands[kLoopBounds + index];
    replace_uses(c.program, statement.regions[0].params[1 + index], initial);
    replace_uses(c.program, statement.results[index], initial);
    erase(statement.operands, kLoopBounds + index);
    erase(statement.regions[0].params, 1 + index);
  }
  erase(statement.results, index);
  for (Region& region : statement.regions) erase(region.yields, index);
}

}  // namespace

std::vector<Edit> open_regions(const Case& c) {
  std::vector<Edit> edits;
  const std::vector<const Statement*> statements = list_statements(c.program);
  for (std::size_t n = 0; n < statements.size(); ++n) {
    const std::vector<Region>& regions = statements[n]->regions;
    for (std::size_t r = 0; r < regions.size(); ++r)
      edits.emplace_back([=](Case& changed) { inline_region(changed, n, r); });
    if (statements[n]->op->is_loop) {
      edits.emplace_back([=](Case& changed) { locate(changed.program, n).statement().op = kOpNamed<"for">; });
      for (const bool later_trip : {false, true}) {
        edits.emplace_back([=](Case& changed) {
          std::size_t number = n;
          load_initial_values(changed, number);
          InsertionPoint point = locate(changed.program, number);
          const std::vector<ValueId> bounds = point.statement().operands;
          const ValueId start = later_trip ? point.insert("add", {bounds[0], bounds[2]}) : bounds[0];
          point.statement().operands[0] = start;
          inline_region(changed, number + (later_trip ? 1 : 0), 0);
        });
      }
    }
    for (std::size_t i = 0; !regions.empty() && i < statements[n]->results.size(); ++i) {
      edits.emplace_back([=](Case& changed) { drop_result(changed, n, i); });
    }
  }
  return edits;
}

}  // namespace tridiff
