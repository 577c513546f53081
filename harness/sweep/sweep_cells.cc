#include "harness/sweep/sweep_cells.h"

#include <algorithm>

#include "backends/core/image.h"
#include "fuzzers/generator/choices.h"
#include "fuzzers/sweep/sweep.h"
#include "oracles/judge.h"

namespace tridiff {
namespace {

using Status = SweepCell::Status;

// Elements a thread: alone, in the pairs and fours that conversions pack, and in 128-bit vectors.
constexpr std::array<std::size_t, 4> kWidths{1, 2, 4, 16};
// The interpreter has no threads, and is quickest on large tiles.
constexpr std::size_t kLargeTile = 8192;
// Fewer inputs are repeated, so that each stands at several places in a vector.
constexpr std::size_t kFewestElements = 2048;
// One program an element is slow, and is done for no more inputs than a byte has.
constexpr std::size_t kMostScalars = 256;
// Of an exhaustive row's wrong blocks, this many are run again for examples.
constexpr std::size_t kSampledBlocks = 16;

// Returns how many of the job's input sets ran.
std::size_t judge_all(const Operation& operation, const Job& job, const std::vector<Outcome>& outcomes,
                      DigestResult& verdict) {
  std::size_t set = 0;
  for (; set < outcomes.size() && outcomes[set].status == Outcome::Status::Ran; ++set) {
    judge_digests(operation, job.c, set, outcomes[set].image, verdict);
  }
  return set;
}

SweepCell crash_cell(const Failure& failure) {
  const std::string& cause = failure.signature.empty() ? failure.rule : failure.signature;
  return {failure.kind == FailureKind::WrongResult ? Status::Wrong : Status::Crash,
          fmt::format("{}: {}", name_of(failure.kind), cause)};
}

bool is_late(const Outcome& outcome) {
  return outcome.status == Outcome::Status::Skipped && outcome.log == "out of time";
}

}  // namespace

// An operation's inputs, repeated to fill whole tiles, and what the model allows for them.
struct Sweeper::Batch {
  Batch(const Operation& swept, std::vector<Input> distinct_inputs, bool scalars = false)
      : operation(swept), inputs(std::move(distinct_inputs)), distinct(inputs.size()) {
    large_tile = scalars ? 1 : std::clamp(std::bit_ceil(distinct), kFewestElements, kLargeTile);
    while (inputs.size() % large_tile != 0) inputs.push_back(inputs[source(inputs.size())]);
    large = sweep_case(operation, inputs, large_tile);
    // The tile's size changes nothing in memory, so this serves every width.
    expected = expect_all(large);
  }

  // The distinct input that stands at a position.
  std::size_t source(std::size_t position) const {
    return position < distinct ? position : mix(position, 0) % distinct;
  }
  Allowed allowed(std::size_t position) const { return expected.front().buffers.back().allowed.allowed(position); }

  Operation operation;
  std::vector<Input> inputs;
  std::size_t distinct;
  std::size_t large_tile = 0;
  Case large;
  std::vector<Expectation> expected;
};

Sweeper::Sweeper(std::vector<Backend*> backends, Target target, Explainer explain)
    : backends_(std::move(backends)), target_(std::move(target)), explain_(std::move(explain)) {
  for (Backend* backend : backends_) {
    limits_[backend] = backend->is_interpreter() ? probe(*backend) : Limits();
  }
}

// Finds the types that make the backend fail even in a bitcast, and whether it reads them as scalars.
Sweeper::Limits Sweeper::probe(Backend& backend) {
  const auto takes = [&](DType from, DType to, std::size_t tile) {
    const Case c = sweep_case({&find_op("bitcast"), from, to}, std::array<Input, 2>{}, tile);
    const Trial trial = attempt(backend, c, expect_all(c));
    return !trial.failure || !trial.failure->needs_confirming();
  };
  Limits limits;
  for (const DType type : kFp8.list()) {
    if (takes(DType::U8, type, 2)) continue;
    limits.refused = limits.refused | DTypeSet{type};
    if (takes(type, DType::U8, 1)) limits.read_as_scalars = limits.read_as_scalars | DTypeSet{type};
  }
  return limits;
}

std::optional<std::string> Sweeper::refusal(const Backend& backend, const Case& c) const {
  if (!backend.is_interpreter() && !target_.offers(c)) return fmt::format("{} does not offer it", target_.name);
  Target language = interpreter_target();
  language.missing = target_.missing;
  if (!language.offers(c)) return "this Triton does not offer it";
  for (const Buffer& buffer : c.buffers) {
    if (limits_.at(&backend).refused.has(buffer.dtype)) return fmt::format("it cannot name {}", name_of(buffer.dtype));
  }
  return {};
}

// Runs the case, and again alone after a time-out or a crash of a kind not yet seen alone.
Trial Sweeper::attempt(Backend& backend, const Case& c, const std::vector<Expectation>& expected) {
  Trial trial = try_case(backend, {c, {0}}, expected);
  const bool crashed = trial.failure && trial.failure->needs_confirming();
  std::unique_lock lock(mutex_);
  const bool seen =
      crashed && trial.failure->kind != FailureKind::Hang && confirmed_.contains({&backend, trial.failure->signature});
  if ((crashed && !seen) || is_late(trial.outcomes.front())) {
    lock.unlock();
    trial = try_case(backend, {.c = c, .sets = {0}, .time_limit = TimeLimit::Long}, expected);
    lock.lock();
    if (trial.failure && trial.failure->needs_confirming()) {
      confirmed_.emplace(&backend, trial.failure->signature);
    } else if (crashed) {
      ++counts_.unconfirmed;
    }
  }
  const Outcome& outcome = trial.outcomes.front();
  ++counts_.cases;
  if (outcome.status == Outcome::Status::Ran) ++counts_.executions;
  if (outcome.status == Outcome::Status::Skipped) ++counts_.skips[fmt::format("{}: {}", backend.name(), outcome.log)];
  return trial;
}

// The first to fail alike of: the input at `position` alone, with its neighbour, in its own tile
// of the failed launch, and that whole launch.
Sweeper::Shown Sweeper::shrink(const Batch& batch, std::size_t position, std::size_t tile, const Trial& failed) {
  for (const std::size_t size : {std::size_t{1}, std::size_t{2}, tile}) {
    if (!takes_tile(batch.operation, size)) continue;
    Case c = sweep_case(batch.operation, std::span(batch.inputs).subspan(position / size * size, size), size);
    Trial trial = attempt(*failed.backend, c, expect_all(c));
    if (trial.failure && trial.failure->looks_like(failed.failure.value())) return {std::move(c), std::move(trial)};
  }
  return {sweep_case(batch.operation, batch.inputs, tile), failed};
}

// A crash names no element, so halve the inputs for as long as one half crashes alike.
Sweeper::Shown Sweeper::shrink_crash(const Batch& batch, std::size_t tile, const Trial& failed) {
  std::span<const Input> inputs = batch.inputs;
  Shown smallest{sweep_case(batch.operation, inputs, tile), failed};
  const auto take = [&](std::span<const Input> part) {
    if (!takes_tile(batch.operation, std::min(tile, part.size()))) return false;
    Case c = sweep_case(batch.operation, part, std::min(tile, part.size()));
    Trial trial = attempt(*failed.backend, c, expect_all(c));
    if (!trial.failure || !trial.failure->looks_like(failed.failure.value())) return false;
    smallest = {std::move(c), std::move(trial)};
    inputs = part;
    return true;
  };
  if (take(inputs.first(1))) return smallest;
  while (inputs.size() > 1) {
    const std::size_t half = inputs.size() > tile ? inputs.size() / tile / 2 * tile : inputs.size() / 2;
    if (!take(inputs.first(half)) && !take(inputs.subspan(half))) break;
  }
  return smallest;
}

// A cell is known only if each of its examples is, so that a known error hides none of another kind.
Sweeper::Result Sweeper::conclude(SweepCell cell, const std::vector<Shown>& examples) const {
  const Shown* kept = &examples.front();
  for (std::size_t i = 0; explain_ && i < examples.size(); ++i) {
    const std::optional<std::string> issue = explain_(examples[i].c, examples[i].trial);
    if (!issue) {
      cell.known.clear();
      kept = &examples[i];
      if (!cell.errors.empty()) std::swap(cell.errors.front(), cell.errors[i]);
      break;
    }
    if (std::ranges::count(cell.known, *issue) == 0) cell.known.push_back(*issue);
  }
  return {std::move(cell), Reproducer{kept->c, kept->trial.failure.value().kind}};
}

Sweeper::Result Sweeper::sweep_cell(Backend& backend, const Batch& batch) {
  const std::optional<std::string> reason = refusal(backend, batch.large);
  if (!reason) return run_cell(backend, batch);
  const Operation& operation = batch.operation;
  const Limits& limits = limits_.at(&backend);
  if (limits.read_as_scalars.has(operation.type) && !limits.refused.has(operation.result) &&
      batch.distinct <= kMostScalars) {
    return run_cell(backend, Batch(operation, sweep_inputs(operation), true));
  }
  return {{Status::Unsupported, *reason}};
}

Sweeper::Result Sweeper::run_cell(Backend& backend, const Batch& batch) {
  const Operation& operation = batch.operation;
  std::vector<std::size_t> tiles;
  tiles.reserve(kWidths.size());
  for (const std::size_t width : kWidths) tiles.push_back(width * kWarpSize);
  // A math function is long, and the same for each element.
  if (operation.op->family == Family::Math) tiles.resize(2);
  if (backend.is_interpreter()) tiles = {batch.large_tile};

  SweepCell cell;
  std::vector<std::pair<std::size_t, Trial>> failed;  // with its tile
  for (const std::size_t tile : tiles) {
    Trial trial = attempt(backend, sweep_case(operation, batch.inputs, tile), batch.expected);
    const Outcome& outcome = trial.outcomes.front();
    if (outcome.status == Outcome::Status::Compiled) cell.status = Status::Compiled;
    if (outcome.status == Outcome::Status::Skipped) {
      cell = {outcome.log == "lacks an op" ? Status::Unsupported : Status::Skipped, outcome.log};
    }
    if (trial.failure) failed.emplace_back(tile, std::move(trial));
  }
  if (failed.empty()) return {cell};

  const auto crash = std::ranges::find_if(
      failed, [](const auto& entry) { return entry.second.failure.value().kind != FailureKind::WrongResult; });
  cell = crash != failed.end() ? crash_cell(crash->second.failure.value()) : SweepCell{Status::Wrong};
  for (std::size_t i = 0; failed.size() < tiles.size() && i < failed.size(); ++i) {
    cell.only_at.push_back(failed[i].first / kWarpSize);
  }
  if (crash != failed.end()) return conclude(std::move(cell), {shrink_crash(batch, crash->first, crash->second)});

  // For each input its first wrong result, with the launch and the position that gave it.
  const ImageLayout layout(batch.large);
  std::vector<Sample> samples(batch.distinct);
  std::vector<std::pair<std::size_t, std::size_t>> places(batch.distinct);
  for (std::size_t launch = 0; launch < failed.size(); ++launch) {
    for (std::size_t position = 0; position < batch.inputs.size(); ++position) {
      const std::size_t i = batch.source(position);
      const bool first = launch == 0 && i == position;
      if (!first && !allows(operation.result, samples[i].expected, samples[i].actual)) continue;
      const Bits actual = layout.read(failed[launch].second.outcomes.front().image, operation.arity(), position);
      samples[i] = {batch.inputs[i], batch.allowed(i), actual};
      places[i] = {launch, position};
    }
  }
  cell.inputs = std::ssize(samples);
  cell.errors = diagnose(operation, samples);
  std::vector<Shown> examples;
  for (const ErrorGroup& group : cell.errors) {
    const auto& [launch, position] = places[group.index];
    if (examples.empty() || explain_) {
      examples.push_back(shrink(batch, position, failed[launch].first, failed[launch].second));
    }
  }
  return conclude(std::move(cell), examples);
}

SweptRow Sweeper::sweep(const Operation& operation) {
  const Batch batch(operation, sweep_inputs(operation));
  SweptRow swept{{operation, false, static_cast<std::int64_t>(batch.distinct)}};
  bool ran = false;
  for (Backend* backend : backends_) {
    Result result = sweep_cell(*backend, batch);
    ran |= result.cell.status == Status::Right || result.cell.status == Status::Wrong;
    swept.row.cells.push_back(std::move(result.cell));
    swept.reproducers.push_back(std::move(result.reproducer));
  }
  const std::scoped_lock lock(mutex_);
  counts_.written += ran ? batch.expected.front().written : 0;
  counts_.tight += ran ? batch.expected.front().tight : 0;
  return swept;
}

Sweeper::Result Sweeper::exhaust_cell(Backend& backend, const Operation& operation, Blocks blocks,
                                      std::int64_t& inputs) {
  const Case c = digest_case(operation, blocks);
  if (std::optional<std::string> reason = refusal(backend, c)) return {{Status::Unsupported, *reason}};
  Job job{c, c.all_sets()};
  std::vector<Outcome> outcomes = backend.run(job);
  if (outcomes.back().status != Outcome::Status::Ran) {
    job.time_limit = TimeLimit::Long;
    outcomes = backend.run(job);
  }
  DigestResult verdict;
  const std::size_t set = judge_all(operation, job, outcomes, verdict);
  {
    const std::scoped_lock lock(mutex_);
    ++counts_.cases;
    counts_.executions += static_cast<std::int64_t>(set);
  }
  if (set < outcomes.size()) {
    const std::optional<Failure> failure = judge(c, set, {}, outcomes[set]);
    if (!failure) return {{Status::Skipped, outcomes[set].log}};
    return {crash_cell(*failure), Reproducer{digest_case(operation, {blocks.first, 1}), failure->kind}};
  }
  inputs = verdict.inputs;
  const std::vector<std::int64_t>& wrong = verdict.wrong_blocks;
  if (wrong.empty()) return {};

  std::vector<Input> sample;
  const std::size_t sampled = std::min(wrong.size(), kSampledBlocks);
  for (std::size_t n = 0; n < sampled; ++n) {
    const auto start = static_cast<Bits>(wrong[n * wrong.size() / sampled] * kBlockSize);
    for (Bits bits = start; bits < start + kBlockSize; ++bits) {
      if (is_defined(operation, {bits})) sample.push_back({bits});
    }
  }
  Result result = run_cell(backend, Batch(operation, std::move(sample)));
  if (!result.cell.failed()) {
    // The kernel is miscompiled, so the conversion itself is checked once more without the likeliest culprit.
    job.switches.environment.emplace("DISABLE_PTXAS_OPT", "1");
    DigestResult plain;
    const bool right =
        judge_all(operation, job, backend.run(job), plain) == job.sets.size() && plain.wrong_blocks.empty();
    result = {
        {Status::Wrong,
         fmt::format("right when the inputs are loaded, wrong when the kernel makes them; with DISABLE_PTXAS_OPT=1 {}",
                     right ? "every input is right" : "it is still not right")},
        Reproducer{digest_case(operation, {wrong.front(), 1}), FailureKind::WrongResult}};
  }
  result.cell.wrong_blocks = std::ssize(wrong);
  return result;
}

SweptRow Sweeper::exhaust(const Operation& operation, Blocks blocks, const std::vector<Backend*>& chosen) {
  SweptRow swept{{operation, true}};
  for (Backend* backend : backends_) {
    Result result = std::ranges::count(chosen, backend) != 0
                        ? exhaust_cell(*backend, operation, blocks, swept.row.inputs)
                        : Result{{Status::Skipped, "only a device runs every input"}};
    swept.row.cells.push_back(std::move(result.cell));
    swept.reproducers.push_back(std::move(result.reproducer));
  }
  return swept;
}

void Sweeper::count_in(Summary& summary) const {
  const std::scoped_lock lock(mutex_);
  summary.cases += counts_.cases;
  summary.executions += counts_.executions;
  summary.unconfirmed += counts_.unconfirmed;
  summary.written += counts_.written;
  summary.tight += counts_.tight;
  for (const auto& [reason, count] : counts_.skips) summary.skips[reason] += count;
}

}  // namespace tridiff
