#include "harness/scripts/recorder.h"

#include "harness/scripts/bits.h"
#include "harness/scripts/code_facts.h"
#include "harness/scripts/exposure.h"
#include "harness/scripts/replay.h"
#include "support/json.h"
#include "support/lists.h"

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

RecordedLaunch* Recorder::take(const Seen& seen) {
  const std::scoped_lock lock(mutex_);
  if (by_record_.contains(seen.about.key)) return nullptr;
  const Json request = Json::parse(seen.request.header);
  const std::string id = text_at(request, "kernel");
  const std::string pairing = pairing_key(seen.launch);
  const bool is_trial = request.at("is_trial");
  // The server keeps a launch that follows autotuning, or that the script times, apart from its repeats.
  RecordedLaunch*& launch = by_identity_[fmt::format("{} {} {}\n{}\n{}", id, fmt::join(seen.launch.grid, " "), is_trial,
                                                     seen.about.test, pairing)];
  const bool is_first = launch == nullptr;
  if (is_first) {
    launch = &add({.kernel = seen.about.kernel,
                   .test = seen.about.test,
                   .shapes = shapes_text(seen.launch, request),
                   .is_trial = is_trial,
                   .code = kernel_of(seen, id),
                   .description = seen.request.header,
                   .pairing = "launch\n" + pairing});
  }
  by_record_[seen.about.key] = launch;
  return is_first ? launch : nullptr;
}

std::function<void()> Recorder::watch(const Seen& seen) {
  RecordedLaunch* const launch = take(seen);
  if (launch == nullptr || launch->is_trial || !launch->counterpart) return {};
  const RecordedLaunch& before = settings_.baseline[*launch->counterpart];
  const BySide<Described> sides{
      Described{before.code->description.header, on_tensors_of(seen.launch, launch->description, before.description)},
      Described{seen.kernel.header, launch->description}};
  if (text_at(Json::parse(launch->description), "runner") != "device") {
    if (before.code->facts.digest == launch->code->facts.digest) return {};
    const ScriptKernel kernel(before.code->description);
    const ScriptLaunch moved(kernel, {sides[kBaseline].launch});
    launch->bits = simulate_sides({&moved, &seen.launch}, seen.script, settings_.jobs, settings_.seconds);
    return {};
  }
  launch->timing = {Timing::Speed::CouldNotTell, "the GPU did not make the launch on both sides"};
  // Code that goes astray could end the script's process.
  if (!before.verdict.was_made_on_device) return {};
  return [this, launch, sides, &candidate = seen.launch, &script = seen.script] {
    const std::scoped_lock lock(gpu_mutex_);
    const Replayed found = replay_sides(sides, candidate, script, settings_.slower_by);
    launch->bits = found.bits;
    launch->timing = found.timing;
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
  return {std::make_move_iterator(launches_.begin()), std::make_move_iterator(launches_.end())};
}

}  // namespace tridiff
