#include "harness/triage/subject.h"

#include <algorithm>
#include <set>

#include "harness/reduce/reducer.h"
#include "kernel/edits/edit.h"
#include "kernel/ops/elementwise.h"
#include "kernel/program/host_descriptors.h"
#include "support/text.h"

namespace tridiff {
namespace {

// How likely a statement is to be what a reduced kernel is about.
enum class Weight : std::uint8_t {
  Plumbing,
  Load,
  Everyday,
  MaskedLoad,
  Region,
  Literal,
  Where,
  Distinct,
  Informs,  // what the compiler assumes of a value, or rewrites it to, which then goes wrong in whichever op uses it
  Scan,
  Optional,
  OptionalRegion
};

std::optional<DType> float_literal(const Program& program, const Statement& statement) {
  for (const ValueId id : statement.operands) {
    if (program.is_constant(id) && is_float(program.type(id).dtype)) return program.type(id).dtype;
  }
  return {};
}

// Reduction has tried to drop each.
std::vector<std::string> requests_of(const Statement& statement) {
  std::vector<std::string> names;
  for (const auto& [name, value] : statement.attrs.items) {
    if (statement.op->is_request(name)) names.push_back(name);
  }
  return names;
}

// The operand to which a loop's statement joins a float reduction, trip after trip, if it does.
std::optional<int> accumulator_of(const Traits& traits) {
  if (!Pattern{{"in:loop", "family:arithmetic", "type:float", "operands:2"}}.matches(traits)) return {};
  for (const int i : {0, 1}) {
    for (const Op* reduction : {kOpNamed<"sum">, kOpNamed<"reduce_min">, kOpNamed<"reduce_max">}) {
      if (traits.contains(fmt::format("from{}:{}", i, reduction->name))) return 1 - i;
    }
  }
  return {};
}

Weight weight_of(const Program& program, const Statement& statement, const Traits& traits) {
  if (statement.op->annotates || accumulator_of(traits)) return Weight::Informs;
  // A layout is there for the op that takes it, if that is more than an access.
  if (statement.op->layouts == Layouts::Chooses) return Weight::Where;
  // Reduction has tried to make a plain `for` of every loop.
  if (!requests_of(statement).empty() || is_op<"while">(statement.op))
    return statement.regions.empty() ? Weight::Optional : Weight::OptionalRegion;
  if (!statement.regions.empty()) return Weight::Region;
  const int distinct = distinctness(program, statement);
  // A scan or a dot may go wrong only in the layout that its users give it, so they stay in the kernel too.
  if (statement.op->family == Family::Scan || statement.op->is_dot) return Weight::Scan;
  if (distinct == 2) return is_op<"where">(statement.op) ? Weight::Where : Weight::Distinct;
  if (is_op<"load">(statement.op) && statement.operands.size() == 3 && !traits.contains("from2:literal"))
    return Weight::Informs;
  if (float_literal(program, statement)) return Weight::Literal;
  if (is_op<"load">(statement.op)) return statement.operands.size() > 1 ? Weight::MaskedLoad : Weight::Load;
  return distinct == 1 ? Weight::Everyday : Weight::Plumbing;
}

// The op's name, and what sets the statement apart from others of that op.
void describe_op(Subject& subject, const Program& program, const Statement& statement, FailureKind kind) {
  const auto whether = [&](const std::string& trait, std::string_view words) {
    const bool has = subject.traits.contains(trait);
    subject.clauses.push_back(has ? trait : "!" + trait);
    if (has) subject.text += words;
  };
  const DType dtype = program.type(statement.operands[0]).dtype;
  if (kind == FailureKind::OverflowCheck) {
    // A type cannot be made more ordinary without losing the overflow, so it says nothing.
    subject.clauses.emplace_back("option:debug");
    whether("result:unused", " whose result is unused");
    return;
  }
  if (statement.op->takes_windows) return;
  subject.clauses.push_back(fmt::format("type:{}", name_of(dtype)));
  if (statement.op->is_plumbing) {
    subject.clauses.push_back(fmt::format("operands:{}", statement.operands.size()));
    if (statement.operands.size() == 3 && is_op<"load">(statement.op)) {
      subject.text = "masked load";
      whether("from2:literal", " with a literal for other");
      if (subject.traits.contains("literal:negative")) subject.clauses.emplace_back("literal:negative");
    }
  } else if (statement.attrs.has("to")) {
    subject.text += fmt::format(" from {} to {}", name_of(dtype), statement.attrs.text("to"));
    subject.clauses.push_back("to:" + statement.attrs.text("to"));
    whether("attr:rounding", " toward zero");
  } else {
    subject.text += fmt::format(" on {}", name_of(dtype));
    const Elementwise* const rule = statement.op->elementwise;
    if (const std::optional<int> accumulator = accumulator_of(subject.traits))
      whether(fmt::format("shared:{}", *accumulator), " to a total that the loop reads,");
    if (is_signed(dtype) && rule != nullptr && rule->divides) whether("negative:0", " below zero");
  }
}

// What reduction could not replace by a load, or take out of its loop, is part of the bug. Without
// these clauses, a bug that needs a common op would account for every other bug near that op.
void describe_context(Subject& subject, const Program& program, const Statement& statement, bool in_name) {
  const std::vector<const Op*> makers = find_makers(program);
  std::set<std::string_view> distinct;
  for (std::size_t i = 0; i < statement.operands.size(); ++i) {
    const Op* const maker = makers[statement.operands[i]];
    if (maker == nullptr || is_op<"load", "addptr">(maker)) continue;
    // A pattern can name only the first three operands.
    if (i < 3) subject.clauses.push_back(fmt::format("from{}:{}", i, maker->name));
    if (maker->family == Family::Reduction && subject.traits.contains("in:loop")) distinct.insert(maker->name);
  }
  if (subject.traits.contains("in:loop")) subject.clauses.emplace_back("in:loop");
  if (statement.op->elementwise == nullptr && statement.op->family != Family::None &&
      subject.traits.contains("shape:unit-axis")) {
    subject.clauses.emplace_back("shape:unit-axis");
  }
  if (in_name && !distinct.empty()) subject.text += fmt::format(" after {}", fmt::join(distinct, " and "));
}

// A check may be lost together with a result that a later op turns out not to need.
void describe_user(Subject& subject, const Program& program, const Statement& statement) {
  for (const Statement* user : list_statements(program)) {
    if (statement.results.size() != 1 || std::ranges::count(user->operands, statement.results[0]) == 0) continue;
    if (distinctness(program, *user) == 2) subject.text += fmt::format(" before {}", user->op->name);
  }
}

void describe_requests(Subject& subject, const Statement& statement) {
  std::vector<std::string> names = requests_of(statement);
  for (const std::string& name : names) subject.clauses.push_back("attr:" + name);
  for (const std::string option : {"num_ctas", "maxnreg"}) {
    if (!subject.traits.contains("option:" + option)) continue;
    names.push_back(option);
    subject.clauses.push_back("option:" + option);
  }
  if (!names.empty()) subject.text += fmt::format(" with {}", fmt::join(names, " and "));
  if (!subject.traits.contains("kernel:gluon")) return;
  subject.text += " in Gluon";
  subject.clauses.emplace_back("kernel:gluon");
}

// Reduction has cut off all after the first wrong value, so it is the last of the weightiest statements.
// An exception is `raised` where a bad value is used, so there it is the first.
std::size_t find_subject(const Program& program, const std::vector<const Statement*>& statements,
                         const std::vector<Traits>& traits, FailureKind kind, bool raised) {
  const auto weight = [&](std::size_t n) {
    if (kind == FailureKind::OverflowCheck && !statements[n]->op->may_trap) return Weight::Plumbing;
    // The interpreter has no index analysis, to which a comparison would be an everyday op.
    return raised && statements[n]->op->family == Family::Compare ? Weight::Where
                                                                  : weight_of(program, *statements[n], traits[n]);
  };
  std::size_t best = 0;
  bool loaded = false;  // since the best
  for (std::size_t n = 0; n < statements.size(); ++n) {
    // Between the last load and the store, index arithmetic is most likely just the store's.
    const bool later_index = loaded && weight(n) == Weight::Everyday && weight(best) == Weight::Everyday;
    if (raised ? weight(n) > weight(best) : weight(n) >= weight(best) && !later_index) {
      best = n;
      loaded = false;
    }
    loaded |= is_op<"load">(statements[n]->op);
  }
  return best;
}

}  // namespace

Subject subject_of(const Case& c, FailureKind kind, bool name_context, bool raised) {
  const std::vector<const Statement*> statements = list_statements(c.program);
  if (statements.empty()) return {"an empty kernel", {"operands:0"}};
  const std::vector<Traits> traits = traits_of(c);
  const std::size_t n = find_subject(c.program, statements, traits, kind, raised);
  const Statement& statement = *statements[n];
  if (weight_of(c.program, statement, traits[n]) == Weight::Literal) {
    if (traits[n].contains("literal:negative-zero")) return {"the literal -0.0", {"literal:negative-zero"}};
    const std::string_view type = name_of(float_literal(c.program, statement).value_or(DType::F32));
    return {fmt::format("a {} literal", type), {fmt::format("literal:{}", type)}};
  }
  Subject subject{std::string(statement.op->name), {fmt::format("op:{}", statement.op->name)}, traits[n]};
  // Scans differ in their combiner alone, and reduction may not find a simpler one with the same layout.
  if (statement.op->family == Family::Scan && kind != FailureKind::OverflowCheck) {
    if (traits[n].contains("shape:unit-axis")) subject.clauses = {"family:scan"};
    if (traits[n].contains("shape:unit-axis") || is_op<"cumsum">(statement.op)) subject.text = "scan";
  }
  // Reduction has tried to give its operands one shape, so the op and the type are beside the point.
  if (const Pattern broadcasts{{"family:atomic", "shape:broadcasts"}}; broadcasts.matches(traits[n]))
    return {"an atomic op that broadcasts", broadcasts.clauses, traits[n]};
  if (!statement.regions.empty()) {
    // Only an option is taken from a loop that has one, so its pattern can be wider.
    if (requests_of(statement).empty())
      subject.clauses.push_back(fmt::format("operands:{}", statement.operands.size()));
    if (subject.traits.contains("operands:repeated")) subject.clauses.emplace_back("operands:repeated");
  } else if (!statement.operands.empty()) {
    describe_op(subject, c.program, statement, kind);
    describe_context(subject, c.program, statement, name_context);
  }
  if (kind == FailureKind::OverflowCheck) describe_user(subject, c.program, statement);
  describe_requests(subject, statement);
  return subject;
}

CrashTieBreak::CrashTieBreak(const Case& reduced)
    : op(subject_of(reduced, FailureKind::CompileCrash, false, false).clauses.front()),
      has_several_ctas(reduced.options.num_ctas != 1),
      has_host_descriptor(!host_descriptors(reduced.program).empty()) {}

}  // namespace tridiff
