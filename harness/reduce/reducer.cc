#include "harness/reduce/reducer.h"

#include <algorithm>
#include <array>
#include <optional>
#include <set>

#include "harness/reduce/passes.h"
#include "kernel/case_file/case_file.h"
#include "kernel/edits/edit.h"
#include "kernel/program/op.h"
#include "kernel/program/verify.h"
#include "support/lists.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

// Compared in order. Every accepted edit lowers it, so reduction ends.
using Size = std::array<std::int64_t, 9>;

Size size_of(const Case& c) {
  enum Part : std::uint8_t { Distinct, Statements, Operands, Types, Ops, Elements, Options, Memory, Data };
  Size size{};
  const std::vector<ValueId> unused = unused_results(c.program);
  walk(c.program.kernel, [&](const Statement& statement) {
    // One unused result among several costs nothing, or their stores could not be dropped one by one.
    const auto is_unused = [&](ValueId id) { return contains(unused, id); };
    size[Distinct] += !statement.results.empty() && std::ranges::all_of(statement.results, is_unused) ? 1 : 0;
    size[Distinct] += (distinctness(c.program, statement) == 2 ? 1 : 0) + std::ssize(statement.regions);
    size[Statements] += 1;
    size[Operands] += std::ssize(statement.attrs.items);
    size[Ops] += std::ranges::find(all_ops(), statement.op) - all_ops().begin();
    for (const ValueId id : statement.operands) {
      size[Operands] += c.program.is_constant(id) ? 1 : 2;
      size[Types] += oddness(c.program.type(id).dtype);
    }
    for (const ValueId id : statement.results)
      size[Elements] += count_of(c.program.type(id).shape) + std::ssize(c.program.type(id).shape);
  });
  size[Elements] = (size[Elements] + 1) * c.programs();
  const tridiff::Options usual;
  for (const bool differs :
       {c.options.num_warps != usual.num_warps, c.options.num_stages != usual.num_stages, !c.options.fp_fusion,
        c.options.debug, !c.options.sanitize_overflow, !c.options.flush_to_zero, c.options.num_ctas != 1,
        c.options.maxnreg != 0, !c.options.tuning.empty(), c.options.allow_common_idioms}) {
    size[Options] += differs ? 1 : 0;
  }
  for (const Buffer& buffer : c.buffers) size[Memory] += buffer.size;
  for (const Binding& binding : c.bindings) size[Memory] += std::abs(binding.offset);
  for (const std::vector<Bits>& data : c.inputs[0].buffers)
    size[Data] += std::ssize(data) - std::ranges::count(data, 0);
  return size;
}

struct Candidate {
  std::size_t edit;
  Case c;
  std::vector<Expectation> expected;
  bool interesting = false;
};

class Reducer {
 public:
  Reducer(Case c, const Reduction& reduction) : best_(std::move(c)), reduction_(reduction) {
    // Every edit is followed by tidying up, so none could succeed if that alone loses the failure.
    const std::optional<Candidate> tidied = prepare({[](Case&) {}}, 0);
    needs_clutter_ = tidied && !reduction.interesting(tidied->c, tidied->expected);
  }

  // Returns whether it made the case smaller.
  bool run(Pass pass) {
    bool improved = false;
    std::vector<Edit> edits = pass(best_);
    for (std::size_t next = 0; next < edits.size() && !reduction_.stop();) {
      std::vector<Candidate> batch;
      for (; next < edits.size() && batch.size() < reduction_.threads; ++next) {
        if (std::optional<Candidate> candidate = prepare(edits, next)) batch.push_back(std::move(*candidate));
      }
      parallel_for(batch.size(), reduction_.threads, [&](std::size_t i) {
        batch[i].interesting = reduction_.interesting(batch[i].c, batch[i].expected);
      });
      for (Candidate& candidate : batch) {
        if (!candidate.interesting) {
          refused_.insert(stable_hash(case_text(candidate.c)));
          continue;
        }
        best_ = std::move(candidate.c);
        reduction_.improved(best_);
        improved = true;
        // Those before it have just failed, and get their next turn in the next round.
        next = candidate.edit;
        edits = pass(best_);
        break;
      }
    }
    return improved;
  }

  Case take() { return std::move(best_); }

 private:
  std::optional<Candidate> prepare(const std::vector<Edit>& edits, std::size_t index) const {
    try {
      Case c = best_;
      edits[index](c);
      if (!needs_clutter_) merge_equal(c.program);
      // An overflow check fires even if its value is unused. Those stay until an edit drops them,
      // but no edit adds one, which could be another bug.
      remove_unused(c, c.options.debug || needs_clutter_ ? unused_results(best_.program) : std::vector<ValueId>());
      infer_types(c.program);
      verify(c);
      if (size_of(c) >= size_of(best_) || refused_.contains(stable_hash(case_text(c)))) return {};
      std::vector<Expectation> expected = expect_all(c);
      return Candidate{index, std::move(c), std::move(expected)};
    } catch (const BadInput&) {
      return {};
    }
  }

  Case best_;
  const Reduction& reduction_;
  std::set<std::string> refused_;
  bool needs_clutter_ = false;  // equal or unused statements
};

}  // namespace

Case reduce(Case c, std::span<const Pass> passes, const Reduction& reduction) {
  Reducer reducer(std::move(c), reduction);
  // Ends once every pass in a row has changed nothing.
  for (std::size_t i = 0, idle = 0; idle < passes.size() && !reduction.stop(); ++i) {
    idle = reducer.run(passes[i % passes.size()]) ? 0 : idle + 1;
  }
  return reducer.take();
}

int distinctness(const Program& program, const Statement& statement) {
  const Op& op = *statement.op;
  if (op.is_plumbing) return 0;
  return !statement.operands.empty() && program.type(statement.operands[0]).is(op.index_types) ? 1 : 2;
}

}  // namespace tridiff
