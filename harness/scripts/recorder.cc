#include "harness/scripts/recorder.h"

#include <fcntl.h>
#include <sys/file.h>

#include <bit>
#include <thread>

#include "harness/scripts/bits.h"
#include "harness/scripts/code_facts.h"
#include "harness/scripts/exposure.h"
#include "harness/scripts/replay.h"
#include "support/json.h"
#include "support/lists.h"
#include "support/parallel.h"
#include "support/process.h"

namespace tridiff {
namespace {

// The first two that differ, as "512x256 fp16".
std::string shapes_text(const ScriptLaunch& launch, const Json& request) {
  std::vector<std::string> shapes;
  for (std::size_t i = 0; i < launch.arguments.size() && shapes.size() < 2; ++i) {
    const std::vector<Bits> shape = list_member(request.at("arguments").at(i), "shape");
    if (!shape.empty())
      add_once(shapes, fmt::format("{} {}", fmt::join(shape, "x"), name_of(launch.arguments[i].type.dtype)));
  }
  return fmt::to_string(fmt::join(shapes, ", "));
}

// Gates would spoil each other's timings. The turn lasts as long as the descriptor.
FileDescriptor wait_for_turn_on_gpu() {
  const int driver = open("/dev/nvidiactl", O_RDONLY | O_CLOEXEC);
  if (driver < 0) return {};
  // The other gate may have been suspended. Without a turn, the timing can still tell that the GPU is noisy.
  const Stopwatch waited;
  while (flock(driver, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK && waited.seconds() < 30)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  return FileDescriptor(driver);
}

}  // namespace

Recorder::Recorder(const RecorderSettings& settings) : settings_(settings) {
  for (std::size_t n = 0; n < settings.baseline.size(); ++n)
    baseline_numbers_[settings.baseline[n].pairing].push_back(n);
}

RecordedLaunch& Recorder::add(RecordedLaunch launch) {
  launch.pairing = fmt::format("{}\n{}\n{}\n{}", launch.kernel, launch.test, launch.is_trial, launch.pairing);
  std::vector<std::size_t>& own = numbers_[launch.pairing];
  const std::vector<std::size_t>& theirs = baseline_numbers_[launch.pairing];
  if (own.size() < theirs.size()) launch.counterpart = theirs[own.size()];
  own.push_back(launches_.size());
  return launches_.emplace_back(std::move(launch));
}

std::shared_ptr<const RecordedKernel> Recorder::kernel_of(const Seen& seen, const std::string& id) {
  std::shared_ptr<const RecordedKernel>& kernel = kernels_[id];
  if (!kernel) {
    kernel = std::make_shared<const RecordedKernel>(RecordedKernel{
        seen.kernel, code_facts(seen.kernel), matching_issues(seen.launch, seen.script, settings_.issues)});
  }
  return kernel;
}

std::pair<RecordedLaunch*, std::uint64_t> Recorder::take(const Seen& seen) {
  const std::scoped_lock lock(mutex_);
  const Json request = Json::parse(seen.request.header);
  const std::string id = text_at(request, "kernel");
  const std::string pairing = pairing_key(seen.launch);
  const bool is_trial = request.at("is_trial");
  // The server keeps a launch that follows autotuning, or that the script times, apart from its repeats.
  std::string identity =
      fmt::format("{} {} {}\n{}\n{}", id, fmt::join(seen.launch.grid, " "), is_trial, seen.about.test, pairing);
  // A release that compiles a kernel for True and one for False has two launches, and so must the others.
  for (const Argument& each : seen.launch.arguments)
    identity += each.type == Type{DType::I1} && each.bits != 0 ? each.name : "";
  auto& [launch, looks] = by_identity_[identity];
  if (launch == nullptr) {
    launch = &add({.kernel = seen.about.kernel,
                   .test = seen.about.test,
                   .shapes = shapes_text(seen.launch, request),
                   .is_trial = is_trial,
                   .code = kernel_of(seen, id),
                   .description = seen.request.header,
                   .pairing = "launch\n" + pairing});
  }
  by_record_[seen.about.key] = launch;
  return {launch, ++looks};
}

std::function<void()> Recorder::watch(const Seen& seen) {
  const auto [launch, looks] = take(seen);
  if (launch->is_trial || !launch->counterpart) return {};
  const RecordedLaunch& before = settings_.baseline[*launch->counterpart];
  const bool has_same_code = before.code->facts.digest == launch->code->facts.digest;
  // The first launch may be a warm-up on zeros, so some of the repeats are compared too.
  const bool is_first = looks == 1;
  if (!is_first && (has_same_code || launch->bits.kind != BitsChange::Kind::Same || !std::has_single_bit(looks)))
    return {};
  const Described candidate{seen.kernel.header, seen.request.header};
  const BySide<Described> sides{
      on_tensors_of(seen.launch, candidate, {before.code->description.header, before.description}), candidate};
  if (text_at(Json::parse(candidate.launch), "runner") != "device") {
    if (has_same_code) return {};
    const ScriptKernel kernel(before.code->description);
    const ScriptLaunch moved(kernel, {sides[kBaseline].launch});
    launch->bits = simulate_sides({&moved, &seen.launch}, seen.script, settings_.jobs, settings_.seconds);
    return {};
  }
  launch->bits = {};
  if (is_first)
    launch->timing = {Timing::Speed::CouldNotTell, "it faults, or reaches memory that tridiff cannot restore"};
  if (!before.verdict.can_be_replayed) return {};
  return [this, own = launch, is_first, sides, &made = seen.launch, &script = seen.script] {
    const std::scoped_lock lock(gpu_mutex_);
    const FileDescriptor turn = wait_for_turn_on_gpu();
    const Replayed found =
        replay_sides(sides, made, script, is_first ? std::optional(settings_.slower_by) : std::nullopt);
    own->bits = found.bits;
    if (is_first) own->timing = found.timing;
  };
}

std::vector<RecordedLaunch> Recorder::finish(const std::vector<LaunchRecord>& records) && {
  for (const LaunchRecord& record : records) {
    const auto watched = by_record_.find(record.key);
    RecordedLaunch& launch = watched != by_record_.end() ? *watched->second : add({record.kernel, record.test});
    if (launch.count == 0 || record.verdict.is_worse_than(launch.verdict)) launch.verdict = record.verdict;
    launch.count += record.count;
  }
  // Where one side has more, their order does not say which belong together.
  for (const auto& [pairing, numbers] : numbers_) {
    if (numbers.size() == baseline_numbers_[pairing].size()) continue;
    for (const std::size_t n : numbers) {
      launches_[n].counterpart.reset();
      launches_[n].bits = {};
      launches_[n].timing = {};
    }
  }
  // Only a launch that Triton's launcher has refused lacks a record. It keeps its place, so that later ones pair up.
  for (RecordedLaunch& launch : launches_) {
    if (launch.count != 0) continue;
    launch.count = 1;
    launch.verdict = {.reason = "Triton's launcher has refused it.", .has_raised = true};
    launch.timing = {};
  }
  return {std::make_move_iterator(launches_.begin()), std::make_move_iterator(launches_.end())};
}

}  // namespace tridiff
