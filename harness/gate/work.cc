#include "harness/gate/work.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "backends/core/image.h"
#include "fuzzers/guidance/steering.h"
#include "fuzzers/sweep/sweep.h"
#include "harness/capture/case_files.h"
#include "harness/reduce/passes.h"
#include "kernel/case_file/case_file.h"
#include "support/text.h"

namespace tridiff {
namespace {

// Elements a thread, as in a sweep. The seed picks one for each operation.
constexpr std::array<std::size_t, 4> kWidths{1, 2, 4, 16};
constexpr std::size_t kLargeTile = 8192;

std::size_t large_tile(std::size_t inputs) { return std::clamp<std::size_t>(std::bit_ceil(inputs), 1024, kLargeTile); }

// Repeated to fill whole tiles of every size, and two of the usual ones at least.
std::vector<Input> padded_inputs(const Operation& operation) {
  std::vector<Input> inputs = sweep_inputs(operation);
  const std::size_t distinct = inputs.size();
  while (inputs.size() % large_tile(distinct) != 0) inputs.push_back(inputs[mix(inputs.size(), 0) % distinct]);
  return inputs;
}

// Some of the cases that the reducer would try next, spread evenly over those that it has.
std::vector<Case> smaller_cases(const Case& c) {
  constexpr std::size_t kMost = 100;
  constexpr std::array<Pass, 9> kPasses{drop_effects, expose_values, open_regions, load_values,  bypass_values,
                                        drop_extras,  shrink_shapes, use_literals, reset_options};
  std::vector<Case> all;
  const auto keep = [&](const Case& smaller, const std::vector<Expectation>&) {
    all.push_back(smaller);
    return false;
  };
  reduce(c, kPasses, {keep});
  std::vector<Case> some;
  const std::size_t count = std::min(all.size(), kMost);
  some.reserve(count);
  for (std::size_t i = 0; i < count; ++i) some.push_back(std::move(all[i * all.size() / count]));
  return some;
}

class Plan final : public Agenda {
 public:
  Plan(const WorkSettings& settings, const Installation& installation, Target target)
      : settings_(settings),
        generator_{.target = std::move(target),
                   .profile = settings.profile,
                   .input_sets = settings.input_sets,
                   .overlaps_sets = settings.overlaps_sets} {
    seed = settings.seed;
    const auto chosen = [&](Suite suite) { return std::ranges::count(settings.suites, suite) != 0; };
    Choices choices(seed);
    if (!settings.files.empty()) suites[Suite::User] = std::ssize(settings.files);
    if (chosen(Suite::Known) && !settings.known.empty()) suites[Suite::Known] = std::ssize(settings.known);
    if (chosen(Suite::Corpus)) {
      if (!std::filesystem::is_directory(installation.corpus()))
        throw CannotTest("{} is missing; install tridiff again", installation.corpus().string());
      corpus_ = find_cases({installation.corpus()});
      // They were made for a GPU.
      if (generator_.target.needs_ascend_tolerance())
        std::erase_if(corpus_,
                      [&](const std::filesystem::path& file) { return !generator_.target.offers(load_case(file)); });
      choices.shuffle(corpus_);
      suites[Suite::Corpus] = std::ssize(corpus_);
    }
    if (chosen(Suite::Sweeps)) {
      operations_ = sweep_operations();
      std::erase_if(operations_, [&](const Operation& operation) {
        return !generator_.target.offers(sweep_case(operation, std::array<Input, kWarpSize>{}, kWarpSize));
      });
      choices.shuffle(operations_);
      suites[Suite::Sweeps] = std::ssize(operations_);
    }
    for (const std::filesystem::path& file : settings.files) {
      if (!chosen(Suite::Smaller)) break;
      const Case c = load_case(file);
      if (c.inputs.size() != 1)
        throw BadInput("the suite smaller takes the cases of findings, and {} has several input sets", file.string());
      for (Case& smaller : smaller_cases(c)) {
        if (generator_.target.offers(smaller)) smaller_.push_back({Suite::Smaller, file, std::move(smaller)});
      }
      suites[Suite::Smaller] = std::ssize(smaller_);
    }
    if (chosen(Suite::Fresh))
      suites[Suite::Fresh] = settings.cases > INT64_MAX ? std::nullopt : std::optional<std::int64_t>(settings.cases);
  }

  std::optional<Work> next() override {
    std::unique_lock lock(mutex_);
    // Of the suites with work left, the first of the two, or else the one that has had the fewest turns.
    std::optional<Suite> suite;
    for (const auto& [each, size] : suites) {
      if (size == taken_[each]) continue;
      if (!suite || (*suite > Suite::Known && taken_[each] < taken_[*suite])) suite = each;
    }
    if (!suite) return {};
    const auto index = static_cast<std::size_t>(taken_[*suite]++);
    lock.unlock();
    return make(*suite, index);
  }

 private:
  Work make(Suite suite, std::size_t i) const {
    switch (suite) {
      case Suite::User: return {suite, settings_.files[i], load_runnable_case(settings_.files[i], settings_.trust)};
      case Suite::Known: return work_of(settings_.known[i]);
      case Suite::Corpus: return {suite, corpus_[i].stem(), load_case(corpus_[i])};
      case Suite::Fresh: return {suite, fmt::format("seed {} index {}", seed, i), campaign_case(generator_, seed, i)};
      case Suite::Smaller: return smaller_[i];
      case Suite::Sweeps: break;
    }
    // A math function is long, and the same for each element.
    const std::size_t widths = operations_[i].op->family == Family::Math ? 2 : kWidths.size();
    const std::size_t tile = kWarpSize * kWidths.at(mix(seed, i) % widths);
    const std::vector<Input> inputs = padded_inputs(operations_[i]);
    return {suite, operations_[i].name(), sweep_case(operations_[i], std::span(inputs).first(2 * tile), tile)};
  }

  const WorkSettings& settings_;
  GeneratorSettings generator_;
  std::vector<std::filesystem::path> corpus_;
  std::vector<Operation> operations_;
  std::vector<Work> smaller_;
  std::mutex mutex_;
  std::map<Suite, std::int64_t> taken_;
};

}  // namespace

Suite parse_suite(std::string_view name) {
  const auto* const found = std::ranges::find(kSuiteNames, name);
  if (found == kSuiteNames.end()) {
    throw BadInput("unknown suite '{}'; the suites are {}, and none", name,
                   fmt::join(std::span(kSuiteNames).subspan(1), ", "));
  }
  return static_cast<Suite>(found - kSuiteNames.begin());
}

std::unique_ptr<Agenda> plan_work(const WorkSettings& settings, const Installation& installation, Target target) {
  return std::make_unique<Plan>(settings, installation, std::move(target));
}

Target common_target(std::span<const Testbed* const> testbeds) {
  Target target = testbeds.front()->target();
  for (const Testbed* testbed : testbeds) target.missing.merge(testbed->target().missing);
  return target;
}

std::string slug(std::string_view text) { return fmt::format("{}", fmt::join(split(text, " ,/"), "-")); }

std::string Work::group(std::string_view backend) const {
  if (suite == Suite::Sweeps) return fmt::format("sweep-{}-{}", implementation_of(backend), slug(name));
  return suite == Suite::Smaller ? fmt::format("{}-smaller-{:.8}", implementation_of(backend), stable_hash(name)) : "";
}

Work work_of(const KnownIssue& issue) {
  return {Suite::Known, issue.cause.id, issue.c, issue.cause.kind == FailureKind::Hang};
}

SweepWork::SweepWork(const Work& work)
    : kernel_(work.c), tile_(static_cast<std::size_t>(work.c.buffers.at(0).size / work.c.grid[0])) {
  const std::vector<Operation> all = sweep_operations();
  const auto found = std::ranges::find(all, work.name, &Operation::name);
  if (found == all.end()) return;
  operation_ = *found;
  inputs_ = padded_inputs(*found);
}

Case SweepWork::with_inputs(std::span<const Input> inputs) const {
  Case c = kernel_;
  c.grid[0] = static_cast<std::int64_t>(inputs.size() / tile_);
  for (Buffer& buffer : c.buffers) buffer.size = std::ssize(inputs);
  for (std::size_t k = 0; k + 1 < c.buffers.size(); ++k) {
    std::vector<Bits>& data = c.inputs.front().buffers[k];
    data.clear();
    for (const Input& input : inputs) data.push_back(input.at(k));
  }
  return c;
}

Case SweepWork::whole(bool interpreted) const {
  if (!operation_) return kernel_;
  return interpreted ? sweep_case(*operation_, inputs_, large_tile(inputs_.size())) : with_inputs(inputs_);
}

std::vector<Case> SweepWork::narrowed(const Expectation& expected, const std::string& first,
                                      const std::string& second) const {
  if (!operation_) return {};
  const Case all = whole(false);
  const ImageLayout layout(all);
  const auto way = [&](std::size_t i) {
    const auto wrong = [&](const std::string& image) {
      return !allows(operation_->result, expected.buffers.back().allowed.allowed(i),
                     layout.read(image, all.buffers.size() - 1, i));
    };
    return (wrong(first) ? 1 : 0) + (wrong(second) ? 2 : 0);
  };
  std::vector<Case> cases;
  std::set<int> seen{0};
  for (std::size_t i = 0; i < inputs_.size(); ++i) {
    if (!seen.insert(way(i)).second) continue;
    // Its neighbours stay where they can, since a conversion may go wrong only in pairs.
    std::vector<Input> inputs;
    for (std::size_t n = 0; n < 2 * tile_; ++n) {
      const std::size_t neighbour = i / tile_ * tile_ + n % tile_;
      inputs.push_back(inputs_[way(neighbour) == 0 || way(neighbour) == way(i) ? neighbour : i]);
    }
    cases.push_back(with_inputs(inputs));
  }
  return cases;
}

}  // namespace tridiff
