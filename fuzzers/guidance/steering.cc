#include "fuzzers/guidance/steering.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <unordered_map>

#include "fuzzers/generator/generator.h"
#include "kernel/program/gluon.h"
#include "kernel/program/op.h"
#include "kernel/targets/pattern.h"
#include "support/lists.h"
#include "support/parallel.h"

namespace tridiff {
namespace {

// One case in six is the only candidate, since many bugs need nothing that is rare.
constexpr std::array<std::uint64_t, 6> kCandidates{1, 5, 6, 7, 8, 10};
constexpr std::uint64_t kSampled = 500;  // kernels, which say how common each combination is

using Names = std::vector<std::string_view>;

class Combinations {
 public:
  explicit Combinations(const Case& c) : case_(c) {
    add_option_traits(c.options, options_);
    options_.erase("option:debug");  // since a kernel that traps shows little else
    // Like a launch option, each of these sends the whole kernel through other code of the compiler.
    if (is_gluon(c.program)) options_.emplace("gluon");
    walk(c.program.kernel, [&](const Statement& statement) {
      if (statement.attrs.has("warp_specialize")) options_.emplace("specialized");
    });
    visit(c.program.kernel, {});
  }

  std::vector<std::uint64_t> distinct() && {
    std::ranges::sort(found_);
    found_.erase(std::ranges::unique(found_).begin(), found_.end());
    return std::move(found_);
  }

 private:
  void add(std::initializer_list<std::string_view> parts) {
    std::uint64_t& hash = found_.emplace_back();
    for (const std::string_view part : parts) hash = mix(hash, std::hash<std::string_view>()(part));
  }

  std::string_view type_name(ValueId id) const { return name_of(case_.program.type(id).dtype); }

  // How a tile is spread over the threads, which decides the kind of its layout.
  std::string_view spread_of(const Shape& shape) const {
    const std::int64_t threads = std::int64_t{32} * case_.options.num_warps;
    const std::int64_t elements = count_of(shape);
    return elements == 1 ? "scalar" : elements < threads ? "copied" : elements == threads ? "exact" : "repeated";
  }

  void visit(const Region& region, const Names& enclosing) {
    constexpr std::array<std::string_view, 4> kRanks{"rank 0", "rank 1", "rank 2", "higher rank"};
    for (const Statement& statement : region.body) {
      const Op& op = *statement.op;
      // Passes treat the ops of these families alike.
      const bool is_elementwise =
          op.family == Family::Arithmetic || op.family == Family::Compare || op.family == Family::Math;
      const std::string_view kind = is_elementwise ? name_of(op.family) : op.name;
      if (const auto& values = statement.operands.empty() ? statement.results : statement.operands; !values.empty()) {
        const Type& type = case_.program.type(values.front());
        add({op.name, name_of(type.dtype), statement.results.empty() ? "" : type_name(statement.results.front())});
        add({kind, spread_of(type.shape), kRanks.at(std::min(type.shape.size(), kRanks.size() - 1)),
             std::ranges::count(type.shape, 1) != 0 ? "unit axis" : ""});
      }
      for (const ValueId id : statement.operands) {
        if (case_.program.values[id].constant) add({kind, "of a literal", type_name(id)});
      }
      for (const auto& [name, value] : statement.attrs.items) add({op.name, "with", name});
      for (const std::string_view option : options_) add({kind, option});
      for (const std::string_view outer : enclosing) {
        add({kind, "in", outer});
        for (const std::string_view option : options_) add({kind, "in", outer, option});
      }
      if (statement.regions.empty()) continue;
      Names inner = enclosing;
      inner.push_back(op.name);
      for (const auto& [name, value] : statement.attrs.items) inner.emplace_back(name);
      for (const Region& each : statement.regions) visit(each, inner);
    }
  }

  const Case& case_;
  Traits options_;
  std::vector<std::uint64_t> found_;
};

// One sample serves every target and seed, so that a case depends on no other case.
const std::unordered_map<std::uint64_t, int>& usual_counts() {
  static const auto kCounts = [] {
    std::unordered_map<std::uint64_t, int> found;
    const GeneratorSettings settings{.target = cuda_target(90), .input_sets = 1};
    std::vector<std::vector<std::uint64_t>> sample(kSampled);
    parallel_for(kSampled, usable_cores(),
                 [&](std::size_t i) { sample[i] = combinations_in(generate(settings, 0, i)); });
    for (const std::vector<std::uint64_t>& combinations : sample) {
      for (const std::uint64_t each : combinations) ++found[each];
    }
    return found;
  }();
  return kCounts;
}

// Roughly how long compiling takes, in milliseconds. The code grows with the elements that each thread holds.
double compile_time_of(const Case& c) {
  const auto threads = static_cast<double>(32 * c.options.num_warps * c.options.num_ctas);
  double time = 50;
  walk(c.program.kernel, [&](const Statement& statement) {
    const Op& op = *statement.op;
    std::int64_t elements = 1;
    for (const auto* ids : {&statement.operands, &statement.results}) {
      for (const ValueId id : *ids) elements = std::max(elements, count_of(c.program.type(id).shape));
    }
    const bool is_long = op.family == Family::Scan || op.family == Family::Sort || op.family == Family::Math;
    time += 1 + (op.is_dot ? 50 : 0) + (statement.regions.empty() ? 0 : 8) +
            (is_long ? 2 : 0.2) * static_cast<double>(elements) / threads;
  });
  return time;
}

// A long kernel counts for less than its time alone says, because its first bug hides the others.
double promise_of(const Case& c) {
  std::int64_t rarity = 0;  // an integer, so that the order of the hashes does not change it
  for (const std::uint64_t each : combinations_in(c)) {
    const auto usual = usual_counts().find(each);
    rarity += std::lround(65536 / std::sqrt(1 + (usual == usual_counts().end() ? 0 : usual->second)));
  }
  double length = 30;
  walk(c.program.kernel, [&](const Statement&) { ++length; });
  return static_cast<double>(rarity) / (length * std::sqrt(length * compile_time_of(c)));
}

}  // namespace

std::vector<std::uint64_t> combinations_in(const Case& c) { return Combinations(c).distinct(); }

bool aims_at_facts(const GeneratorSettings& settings, Choices choices) {
  Policy policy(settings, choices);
  return policy.idiom == Idiom::Facts || policy.weight(Step::Facts) != 0;
}

std::uint64_t choose_candidate(const GeneratorSettings& settings, std::uint64_t random,
                               const std::function<Choices(std::uint64_t number)>& candidate) {
  const std::uint64_t count = kCandidates.at(random % kCandidates.size());
  // The rarest kernels of the other profiles would be those that have least of their theme.
  if (count == 1 || !contains(std::array{Profile::Default, Profile::Dots, Profile::Gluon}, settings.profile)) return 0;
  // A kernel that aims at inferred facts is long, and what is rare in it are its values. It would never be chosen.
  if (aims_at_facts(settings, candidate(0))) return 0;
  // With one input set, most kernels come out the same, in a tenth of the time.
  GeneratorSettings quick = settings;
  quick.input_sets = 1;
  std::pair<double, std::uint64_t> best;
  for (std::uint64_t number = 0; number < count; ++number) {
    Choices choices = candidate(number);
    best = std::max(best, {promise_of(generate(quick, choices)), number});
  }
  return best.second;
}

Case campaign_case(const GeneratorSettings& settings, std::uint64_t seed, std::uint64_t index) {
  const auto candidate = [&](std::uint64_t number) { return choices_for(seed, index, number); };
  return generate(settings, seed, index, choose_candidate(settings, mix(seed, index), candidate));
}

}  // namespace tridiff
