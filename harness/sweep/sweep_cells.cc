#include "harness/sweep/sweep_cells.h"

#include <algorithm>

#include "backends/core/image.h"
#include "fuzzers/generator/choices.h"
#include "fuzzers/sweep/sweep.h"
#include "harness/execute/confirm.h"
#include "oracles/judge.h"
#include "support/lists.h"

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

// An operation's inputs, repeated to fill whole tiles, and what the model allows for them.
struct Batch {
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

  Operation operation;
  std::vector<Input> inputs;
  std::size_t distinct;
  std::size_t large_tile = 0;
  Case large;
  std::vector<Expectation> expected;
};

struct Example {
  Case c;
  Trial trial;
};

struct CellResult {
  SweepCell cell;
  std::optional<FailureRecord> failure = {};
};

}  // namespace

// The work on one row.
class Sweeper::Row {
 public:
  Row(const Sweeper& sweeper, SweptRow& swept) : sweeper_(sweeper), swept_(swept), counts_(swept.result.counts) {}

  void add(CellResult result) {
    swept_.row.cells.push_back(std::move(result.cell));
    swept_.failures.push_back(std::move(result.failure));
  }
  CellResult sweep_cell(Backend& backend, const Batch& batch);
  CellResult exhaust_cell(Backend& backend, const Operation& operation, Blocks blocks);

 private:
  std::optional<std::string> refusal(const Backend& backend, const Case& c) const;
  Trial attempt(Backend& backend, const Case& c, const std::vector<Expectation>& expected);
  // The smaller case, if it fails alike.
  std::optional<Example> try_smaller(Case c, const Trial& failed);
  Example shrink(const Batch& batch, std::size_t position, std::size_t tile, const Trial& failed);
  Example shrink_crash(const Batch& batch, std::size_t tile, const Trial& failed);
  CellResult match(SweepCell cell, const std::vector<Example>& examples);
  CellResult run_cell(Backend& backend, const Batch& batch);

  const Sweeper& sweeper_;
  SweptRow& swept_;
  Summary& counts_;
};

Sweeper::Sweeper(const Testbed& testbed, std::vector<Backend*> backends, const ActiveIssues& known,
                 const std::vector<Operation>& operations)
    : testbed_(testbed), backends_(std::move(backends)), known_(known) {
  for (Backend* backend : backends_)
    limits_[backend] = backend->is_interpreter() ? probe(*backend, operations) : Limits();
}

// Finds the types that make the interpreter raise even in a bitcast, and whether it reads them as scalars.
Sweeper::Limits Sweeper::probe(Backend& backend, const std::vector<Operation>& operations) {
  const auto takes = [&](DType from, DType to, std::size_t tile) {
    const Case c = sweep_case({&find_op("bitcast"), from, to}, std::array<Input, 2>{}, tile);
    const std::optional<Failure> failure = try_case(backend, {c, {0}}, expect_all(c)).failure;
    if (!failure || !failure->needs_confirming()) return true;
    // A refusal comes every time, and for this type alone.
    const FailingCase failing = FailingCase::of(c, *failure, backend.name());
    const Case plain = sweep_case({&find_op("bitcast"), DType::U8, DType::I8}, std::array<Input, 2>{}, tile);
    if (confirm(backend, failing, {.most_tries = 3}).rate == 1 &&
        try_case(backend, {plain, {0}}, expect_all(plain)).passed())
      return false;
    probe_failures_.push_back(FailureRecord::unexplained(failing));
    return true;
  };
  Limits limits;
  for (const DType type : kFp8.list()) {
    const auto has_it = [&](const Operation& operation) { return operation.type == type || operation.result == type; };
    if (std::ranges::none_of(operations, has_it) || takes(DType::U8, type, 2)) continue;
    limits.refused = limits.refused | DTypeSet{type};
    if (takes(type, DType::U8, 1)) limits.read_as_scalars = limits.read_as_scalars | DTypeSet{type};
  }
  return limits;
}

std::optional<std::string> Sweeper::Row::refusal(const Backend& backend, const Case& c) const {
  if (const std::optional<Skip> skip = sweeper_.testbed_.why_not(backend, c)) return skip->text(backend.name());
  for (const Buffer& buffer : c.buffers) {
    if (sweeper_.limits_.at(&backend).refused.has(buffer.dtype))
      return fmt::format("the interpreter has no type {}", name_of(buffer.dtype));
  }
  return {};
}

Trial Sweeper::Row::attempt(Backend& backend, const Case& c, const std::vector<Expectation>& expected) {
  Trial trial = try_case(backend, {c, {0}}, expected);
  allow_more_time(trial, {c, {0}}, expected);
  ++counts_.cases;
  trial.count_in(counts_);
  const bool only_compiles = std::ranges::all_of(sweeper_.backends_, &Backend::only_compiles);
  counts_.judged += !trial.is_skipped() && (only_compiles || !backend.only_compiles()) ? 1 : 0;
  return trial;
}

std::optional<Example> Sweeper::Row::try_smaller(Case c, const Trial& failed) {
  Trial trial = attempt(*failed.backend, c, expect_all(c));
  if (!trial.failure) return {};
  if (trial.failure->looks_like(failed.failure.value())) return Example{std::move(c), std::move(trial)};
  if (!trial.failure->needs_confirming()) return {};
  KnownMatch other = match_known(sweeper_.testbed_, c, trial, sweeper_.known_);
  if (!other.cause) swept_.result.add(std::move(other.records));
  return {};
}

// The first to fail alike of: the input at `position` alone, with its neighbour, in its own tile
// of the failed launch, and that whole launch.
Example Sweeper::Row::shrink(const Batch& batch, std::size_t position, std::size_t tile, const Trial& failed) {
  for (const std::size_t size : {std::size_t{1}, std::size_t{2}, tile}) {
    if (!takes_tile(batch.operation, size)) continue;
    const std::span<const Input> inputs = std::span(batch.inputs).subspan(position / size * size, size);
    if (std::optional<Example> example = try_smaller(sweep_case(batch.operation, inputs, size), failed))
      return *example;
  }
  return {sweep_case(batch.operation, batch.inputs, tile), failed};
}

// A crash names no element, so halve the inputs for as long as one half crashes alike.
Example Sweeper::Row::shrink_crash(const Batch& batch, std::size_t tile, const Trial& failed) {
  std::span<const Input> inputs = batch.inputs;
  Example smallest{sweep_case(batch.operation, inputs, tile), failed};
  const auto take = [&](std::span<const Input> part) {
    if (!takes_tile(batch.operation, std::min(tile, part.size()))) return false;
    std::optional<Example> example =
        try_smaller(sweep_case(batch.operation, part, std::min(tile, part.size())), failed);
    if (!example) return false;
    smallest = std::move(*example);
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
CellResult Sweeper::Row::match(SweepCell cell, const std::vector<Example>& examples) {
  std::optional<FailureRecord> first;
  for (std::size_t i = 0; i < examples.size(); ++i) {
    KnownMatch found = match_known(sweeper_.testbed_, examples[i].c, examples[i].trial, sweeper_.known_);
    swept_.result.add({found.records.begin() + 1, found.records.end()});
    if (!found.cause) {
      cell.known.clear();
      if (!cell.errors.empty()) std::swap(cell.errors.front(), cell.errors[i]);
      found.records.front().next = FailureRecord::Next::Blame;
      return {std::move(cell), std::move(found.records.front())};
    }
    add_once(cell.known, found.cause->id);
    if (!first) first = std::move(found.records.front());
  }
  return {std::move(cell), std::move(first)};
}

CellResult Sweeper::Row::sweep_cell(Backend& backend, const Batch& batch) {
  const std::optional<std::string> reason = refusal(backend, batch.large);
  if (!reason) return run_cell(backend, batch);
  const Operation& operation = batch.operation;
  const Limits& limits = sweeper_.limits_.at(&backend);
  if (limits.read_as_scalars.has(operation.type) && !limits.refused.has(operation.result) &&
      batch.distinct <= kMostScalars) {
    return run_cell(backend, Batch(operation, sweep_inputs(operation), true));
  }
  return {{Status::Unsupported, *reason}};
}

CellResult Sweeper::Row::run_cell(Backend& backend, const Batch& batch) {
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
      cell = {outcome.skip.reason == Skip::Reason::MissingOp ? Status::Unsupported : Status::Skipped,
              trial.skip_text()};
      if (trial.is_skipped() && cell.status == Status::Skipped)
        add_once(counts_.obstacles,
                 fmt::format("{} was not swept on {}: {}.", operation.name(), backend.name(), cell.reason));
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
  if (crash != failed.end()) return match(std::move(cell), {shrink_crash(batch, crash->first, crash->second)});

  // For each input its first wrong result, with the launch and the position that gave it.
  const ImageLayout layout(batch.large);
  const Expectation expected = expect(batch.large, 0, accuracy_of(backend.name(), batch.large.options));
  std::vector<Sample> samples(batch.distinct);
  std::vector<std::pair<std::size_t, std::size_t>> places(batch.distinct);
  for (std::size_t launch = 0; launch < failed.size(); ++launch) {
    for (std::size_t position = 0; position < batch.inputs.size(); ++position) {
      const std::size_t i = batch.source(position);
      const bool first = launch == 0 && i == position;
      if (!first && !allows(operation.result, samples[i].expected, samples[i].actual)) continue;
      const Bits actual = layout.read(failed[launch].second.outcomes.front().image, operation.arity(), position);
      samples[i] = {batch.inputs[i], expected.buffers.back().allowed.allowed(i), actual};
      places[i] = {launch, position};
    }
  }
  cell.inputs = std::ssize(samples);
  cell.errors = diagnose(operation, samples);
  std::vector<Example> examples;
  for (const ErrorGroup& group : cell.errors) {
    const auto& [launch, position] = places[group.index];
    if (examples.empty() || !sweeper_.known_.issues.empty()) {
      examples.push_back(shrink(batch, position, failed[launch].first, failed[launch].second));
    }
  }
  return match(std::move(cell), examples);
}

CellResult Sweeper::Row::exhaust_cell(Backend& backend, const Operation& operation, Blocks blocks) {
  const Case c = digest_case(operation, blocks);
  if (std::optional<std::string> reason = refusal(backend, c)) return {{Status::Unsupported, *reason}};
  Job job{c, c.all_sets()};
  std::vector<Outcome> outcomes = backend.run(job);
  if (outcomes.back().ran_out_of_time()) {
    job.time_limit = TimeLimit::Long;
    outcomes = backend.run(job);
  }
  DigestResult verdict;
  const std::size_t set = judge_all(operation, job, outcomes, verdict);
  ++counts_.cases;
  counts_.judged += set == job.sets.size() ? 1 : 0;
  counts_.executions += static_cast<std::int64_t>(set);
  // Triage takes a single block, and only one whose failure the model shows too. By itself a block may be right, as
  // where the code reads a register that it never wrote, and the right result is the zero that a fresh one holds.
  const auto example = [&](SweepCell cell, std::span<const std::int64_t> suspects, Failure seen,
                           bool may_be_known) -> CellResult {
    constexpr std::size_t kMostTried = 8;
    Case one;
    Trial trial;
    for (std::size_t n = 0, tried = std::min(suspects.size(), kMostTried); n < tried && !trial.failure; ++n) {
      one = digest_case(operation, {suspects[n * suspects.size() / tried], 1});
      trial = try_case(backend, {one, {0}}, expect_all(one));
    }
    if (trial.failure && may_be_known) return match(std::move(cell), {{one, trial}});
    sweeper_.testbed_.check_machine(backend);
    FailureRecord record =
        FailureRecord::unexplained(FailingCase::of(one, trial.failure.value_or(std::move(seen)), backend.name()));
    record.next = trial.failure ? FailureRecord::Next::Blame : FailureRecord::Next::Count;
    return {std::move(cell), std::move(record)};
  };
  if (set < outcomes.size()) {
    const std::optional<Failure> failure = judge(c, 0, {}, outcomes[set]);
    if (failure) return example(crash_cell(*failure), {&blocks.first, 1}, *failure, true);
    counts_.obstacles.push_back(
        fmt::format("{} was not swept over every input on {}.", operation.name(), backend.name()));
    return {{Status::Skipped, outcomes[set].skip.text(backend.name())}};
  }
  swept_.row.inputs = verdict.inputs;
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
  CellResult result = run_cell(backend, Batch(operation, std::move(sample)));
  if (!result.cell.failed()) {
    // The kernel is miscompiled, so the conversion itself is checked once more without the likeliest culprit.
    job.switches.environment.emplace("DISABLE_PTXAS_OPT", "1");
    DigestResult plain;
    const bool right =
        judge_all(operation, job, backend.run(job), plain) == job.sets.size() && plain.wrong_blocks.empty();
    const SweepCell cell{
        Status::Wrong,
        fmt::format("right when the inputs are loaded, wrong when the kernel makes them; with DISABLE_PTXAS_OPT=1 {}",
                    right ? "every input is right" : "it is still not right")};
    // One block stands for the others only if one switch mends them all.
    result = example(cell, wrong, {.rule = "Each input must give the result that the model allows."}, right);
  }
  result.cell.wrong_blocks = std::ssize(wrong);
  return result;
}

SweptRow Sweeper::sweep(const Operation& operation) const {
  const Batch batch(operation, sweep_inputs(operation));
  SweptRow swept{{operation, false, static_cast<std::int64_t>(batch.distinct)}};
  Row row(*this, swept);
  for (Backend* backend : backends_) row.add(row.sweep_cell(*backend, batch));
  const auto has_run = [](const SweepCell& cell) {
    return cell.status == Status::Right || cell.status == Status::Wrong;
  };
  if (std::ranges::any_of(swept.row.cells, has_run))
    std::tie(swept.result.counts.written, swept.result.counts.tight) =
        std::tie(batch.expected[0].written, batch.expected[0].tight);
  return swept;
}

SweptRow Sweeper::exhaust(const Operation& operation, Blocks blocks, bool on_any_backend) const {
  SweptRow swept{{operation, true}};
  Row row(*this, swept);
  for (Backend* backend : backends_) {
    row.add(on_any_backend || backend->device() ? row.exhaust_cell(*backend, operation, blocks)
                                                : CellResult{{Status::Skipped, "only a device runs every input"}});
  }
  return swept;
}

}  // namespace tridiff
