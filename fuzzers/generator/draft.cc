#include "fuzzers/generator/draft.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <tuple>

#include "fuzzers/generator/steps.h"
#include "kernel/edits/edit.h"
#include "kernel/program/gluon.h"
#include "kernel/program/op.h"
#include "kernel/program/verify.h"

namespace tridiff {
namespace {

constexpr std::size_t kMostParams = 48;
constexpr std::int64_t kLoosePercent = 2;

}  // namespace

void reject() { throw BadInput("rejected"); }

Draft::Draft(const GeneratorSettings& settings, Choices& source)
    : choices(source),
      target(settings.target),
      policy(settings, source),
      memory_(std::max<std::int64_t>(1 << 14, 8 * policy.max_elements)) {
  case_.grid = launch_.grid = policy.grid;
  case_.options = launch_.options = policy.options;
  case_.inputs.resize(settings.input_sets);
  launch_.accuracy = &generator_accuracy(policy.options);
  launch_.memory = &memory_;
  launch_.memo = &memo_;
  launch_.observer = [this](const Frame& frame, const Statement& statement) {
    const auto found = statement.results.empty() ? watched_.end() : watched_.find(statement.results[0]);
    if (found == watched_.end()) return;
    add_value_traits(frame, statement, found->second);
    if (std::ranges::any_of(policy.avoid, [&](const Pattern& pattern) { return pattern.matches(found->second); }))
      reject();
  };
  for (std::size_t set = 0; set < settings.input_sets; ++set) {
    for (std::int64_t n = 0; n < case_.programs(); ++n)
      frames_.emplace_back(case_.program, launch_, program_id(case_.grid, n));
  }
  for (std::int64_t axis = 0; axis < 3; ++axis) {
    const std::int64_t count = case_.grid.at(static_cast<std::size_t>(axis));
    if (count > 1) coordinates.push_back({[this, axis] { return emit("program_id", {}, {{"axis", axis}}); }, count});
  }
}

bool Draft::has_effect() const {
  return std::ranges::any_of(body_, [](const Statement& statement) { return tridiff::has_effect(statement); });
}

std::vector<ValueId> Draft::scalar_integers() const {
  std::vector<ValueId> values = case_.params();
  for (const Statement& statement : body_)
    values.insert(values.end(), statement.results.begin(), statement.results.end());
  std::erase_if(
      values, [&](ValueId id) { return !type(id).is_scalar() || !type(id).is(kIntegers) || !facts_[id].is_steady(); });
  return values;
}

ValueId Draft::add_value(Type type) {
  const ValueId id = case_.program.add_value(std::move(type));
  facts_.resize(id + 1);
  makers_.resize(id + 1);
  return id;
}

ValueId Draft::constant(DType dtype, Bits bits) {
  const ValueId id = add_value({dtype});
  case_.program.values[id].constant = is_nan(dtype, bits) ? nan_bits(dtype) : bits;
  facts_[id] = {.exact = !is_nan(dtype, bits), .lo = to_int(dtype, bits), .hi = to_int(dtype, bits)};
  return id;
}

void Draft::define(ValueId id, const std::function<Allowed(std::size_t set)>& value) {
  facts_.resize(id + 1);
  makers_.resize(id + 1);
  const std::size_t programs = frames_.size() / input_sets();
  for (std::size_t f = 0; f < frames_.size(); ++f) {
    Tile tile(1);
    tile.set(0, {value(f / programs)});
    frames_[f].set(id, std::move(tile));
  }
  learn({}, id);
}

ValueId Draft::scalar_parameter(DType dtype, const std::function<Bits(std::size_t set)>& value) {
  if (case_.params().size() >= kMostParams) reject();
  const ValueId id = case_.add_scalar(dtype);
  for (std::size_t set = 0; set < input_sets(); ++set) {
    const Bits bits = value(set);
    case_.inputs[set].scalars.back() = is_nan(dtype, bits) ? nan_bits(dtype) : bits;
  }
  define(id, [&](std::size_t set) { return Allowed::computed(dtype, case_.inputs[set].scalars.back()); });
  return id;
}

ValueId Draft::buffer_parameter(DType dtype, Formula formula, const Placement& placement) {
  if (case_.params().size() >= kMostParams) reject();
  const ValueId id = case_.add_buffer({dtype});
  const bool forgets_stores = placement.overwritten || (!formula && !placement.read_back);
  memory_.add_buffer(dtype, std::move(formula), placement,
                     choices.percent(policy.unaligned) ? choices.between(1, 15) : 0);
  define(id, [&](std::size_t) { return Allowed::exact(Address{case_.buffers.size() - 1, 0}.pointer()); });
  facts_[id].stale = forgets_stores;
  return id;
}

ValueId Draft::emit(std::string_view op, std::vector<ValueId> operands, Attrs attrs) {
  Statement statement{&op_named(op), std::move(operands), std::move(attrs)};
  std::string key(op);
  for (const ValueId id : statement.operands) {
    const Value& value = case_.program.values[id];
    key += value.constant ? fmt::format(" {}:{}", *value.constant, name_of(value.type.dtype)) : fmt::format(" {}", id);
  }
  for (const auto& [name, value] : statement.attrs.items) {
    key += ' ' + name + std::visit([](const auto& item) { return fmt::format("{}", item); }, value);
  }
  const bool pure = !statement.op->has_effect;
  const auto earlier = std::ranges::find(made_, key, &decltype(made_)::value_type::first);
  if (pure && earlier != made_.end()) return earlier->second;
  const std::vector<ValueId> results = emit(std::move(statement));
  if (pure) made_.emplace_back(std::move(key), results[0]);
  return results.empty() ? 0 : results[0];
}

void Draft::choose_layout(Statement& statement) {
  const Layouts rule = statement.op->layouts;
  if (rule == Layouts::Multiplies) choose_dot_layouts(*this, statement);
  if (!gluon_has(case_.program, statement)) reject();
  // A layout may give a thread most of the tile, and the code of a gather grows with the square of that.
  if (is_op<"gather">(statement.op) && count_of(type(statement.operands[0]).shape) > 256) reject();
  const bool is_settled = rule == Layouts::Chooses || rule == Layouts::Multiplies || rule == Layouts::NeedsSlice;
  if (statement.operands.empty() || statement.op->annotates || is_settled) return;
  // These ops move elements between threads, so their code depends most on the layout.
  const bool moves = rule != Layouts::Keeps;
  ValueId& operand = statement.operands[choices.below(statement.operands.size())];
  const bool accesses = statement.op->reads_memory || statement.op->has_effect || statement.attrs.has("axis");
  if (!type(operand).is_scalar() && choices.percent(policy.layouts * (moves ? 12 : accesses ? 6 : 1) / 4))
    operand = with_any_layout(*this, operand);
}

std::vector<ValueId> Draft::emit(Statement statement) {
  if (policy.layouts != 0) choose_layout(statement);
  for (Type& result : infer_results(case_.program, statement)) {
    if (count_of(result.shape) > policy.max_elements) reject();
    statement.results.push_back(add_value(std::move(result)));
    makers_.back() = statement.op;
  }
  if (!target.offers(StatementRef{case_.program, statement, makers_, !counters.empty()})) reject();
  if (statement.op->annotates && !can_annotate(body_, statement.operands)) reject();
  avoid_known_issues(statement);
  run(statement);
  for (const ValueId id : statement.results) learn(statement, id);
  for (const ValueId id : statement.operands) ++facts_[id].uses;
  body_.push_back(std::move(statement));
  return body_.back().results;
}

void Draft::avoid_known_issues(const Statement& statement) {
  if (policy.avoid.empty()) return;
  Traits traits = static_traits(case_.program, statement, makers_, !counters.empty());
  add_option_traits(policy.options, traits);
  if (policy.layouts != 0) traits.insert("kernel:gluon");
  has_host_descriptor_ |= traits.contains("attr:host");
  if (has_host_descriptor_) traits.insert("kernel:host-descriptor");
  for (const Pattern& pattern : policy.avoid) {
    if (pattern.matches(traits)) reject();
    if (pattern.may_match(traits) && !statement.results.empty()) watched_[statement.results[0]] = traits;
  }
}

void Draft::run(const Statement& statement) {
  launch_.traps = {};
  // A value that was taken back leaves its id to another.
  memo_.clear();
  // Only the statements that aim at a boundary may overflow, even where the launch opts out.
  launch_.options.sanitize_overflow = policy.options.sanitize_overflow || !traps_allowed;
  memory_.stored = memory_.stored_loose = 0;
  const std::size_t programs = frames_.size() / input_sets();
  for (std::size_t f = 0; f < frames_.size(); ++f) {
    memory_.set = f / programs;
    launch_.work = 0;
    frames_[f].loops.assign(counters.size(), 0);
    frames_[f].run(statement);
    if (!traps_allowed && !launch_.traps.possible.empty()) reject();
  }
  if (memory_.elements() * std::ssize(case_.inputs) > kMaxCaseElements / 2) reject();
  if (!policy.approximate && 100 * memory_.stored_loose > kLoosePercent * memory_.stored) reject();
}

void Draft::learn(const Statement& statement, ValueId result) {
  const Type made = type(result);
  Facts facts{.lo = max_int(made.dtype), .hi = min_int(made.dtype)};
  std::int64_t loose = 0;
  TileRef tile;
  for (const Frame& frame : frames_) {
    if (const TileRef last = std::exchange(tile, frame.get(result)); tile == last && tile->is_plain()) continue;
    for (std::size_t i = 0; i < tile->size() && !tile->is_plain(); ++i) {
      const Allowed allowed = tile->allowed(i);
      facts.exact &= allowed.is_exact();
      if (allowed.kind == Allowed::Kind::Any || (!allowed.is_tight() && !policy.approximate)) ++loose;
    }
    if (!made.is(kIntegers | kBool)) continue;
    // With the sign bit flipped, patterns are ordered as their numbers are.
    const Bits flip = is_signed(made.dtype) ? sign_bit(made.dtype) : 0;
    const auto [lo, hi] = std::ranges::minmax(tile->bits(), {}, [&](Bits bits) { return bits ^ flip; });
    facts.lo = std::min(facts.lo, to_int(made.dtype, lo));
    facts.hi = std::max(facts.hi, to_int(made.dtype, hi));
  }
  const bool returns_old_values = statement.op != nullptr && statement.op->has_effect;
  if (!returns_old_values && statement.op != nullptr &&
      100 * loose > kLoosePercent * count_of(made.shape) * std::ssize(frames_))
    reject();

  facts.wrapped = made.is(kSigned) && (statement.attrs.flag("wrap") || traps_allowed);
  const auto inherit = [&](ValueId id) {
    facts.wrapped |= facts_[id].wrapped;
    facts.stale |= facts_[id].stale;
  };
  std::ranges::for_each(statement.operands, inherit);
  for (const Region& inner : statement.regions) std::ranges::for_each(inner.yields, inherit);
  facts_[result] = facts;
}

Region Draft::region(const std::vector<ValueId>& first,
                     const std::function<std::vector<ValueId>(const std::vector<ValueId>&)>& body) {
  Region result;
  for (const ValueId from : first) {
    const ValueId id = add_value(type(from));
    for (Frame& frame : frames_) frame.set(id, frame.get(from));
    facts_[id] = facts_[from];
    facts_[id].uses = 0;
    result.params.push_back(id);
  }
  std::vector<Statement> outer = std::exchange(body_, {});
  const std::vector<ValueId> outer_pool = pool;
  const auto outer_made = made_;
  ++depth;
  const bool built = attempt([&] { result.yields = body(result.params); });
  --depth;
  result.body = std::exchange(body_, std::move(outer));
  pool = outer_pool;
  made_ = outer_made;
  if (!built) reject();
  return result;
}

void Draft::forget_values() {
  pool.clear();
  made_.clear();
}

bool Draft::attempt(const std::function<void()>& step) {
  const std::size_t statements = body_.size();
  const std::size_t params = case_.params().size();
  const auto saved = std::tuple(pool, coordinates, counters, traps_allowed, facts_, made_, memory_.extents);
  try {
    step();
    return true;
  } catch (const BadInput&) {
    std::tie(pool, coordinates, counters, traps_allowed, facts_, made_, memory_.extents) = saved;
  }
  body_.resize(statements);
  case_.program.values.resize(facts_.size());
  makers_.resize(facts_.size());
  watched_.erase(watched_.lower_bound(static_cast<ValueId>(facts_.size())), watched_.end());
  case_.program.kernel.params.resize(params);
  case_.bindings.resize(params);
  case_.buffers.resize(memory_.extents.size());
  for (InputSet& input : case_.inputs) {
    input.scalars.resize(params);
    input.buffers.resize(case_.buffers.size());
  }
  return false;
}

ValueId Draft::first_of(int tries, const std::function<ValueId(int)>& make) {
  ValueId result = 0;
  for (int n = 0; n < tries; ++n) {
    if (attempt([&] { result = make(n); })) return result;
  }
  reject();
}

Case Draft::finish() {
  case_.program.kernel.body = std::move(body_);
  memory_.cut_into(case_);
  return std::move(case_);
}

}  // namespace tridiff
