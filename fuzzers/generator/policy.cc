#include "fuzzers/generator/policy.h"

#include <algorithm>

#include "kernel/program/op.h"

namespace tridiff {
namespace {

// Known issues are still visited this often, in percent, so that their neighbourhood is tested.
constexpr int kIgnoreKnownIssues = 2;
constexpr int kGluonShare = 6;  // in percent

Shape draw_shape(int max_bits, Choices& choices) {
  const auto drawn = static_cast<int>(choices.weighted({1, 1, 2, 2, 3, 5, 7, 9, 10, 10, 8, 4, 1}));
  Shape shape(1 + choices.weighted({30, 50, 20}), 1);
  // Half of the tiles are lopsided, which gives axes of size 1 and axes longer than a warp.
  const std::size_t favourite = choices.below(shape.size());
  const int bias = choices.pick({0, 60});
  for (int bit = 0; bit < std::min(drawn, max_bits); ++bit) {
    shape[choices.percent(bias) ? favourite : choices.below(shape.size())] *= 2;
  }
  return shape;
}

// Some of these are large enough for each kind of tensor core instruction.
Shape draw_shape(Idiom idiom, int max_bits, Choices& choices) {
  const auto size = [&](int least, std::initializer_list<int> weights) {
    return std::int64_t{least} << choices.weighted(weights);
  };
  Shape shape;
  switch (idiom) {
    case Idiom::Matmul:
      shape = {size(4, {1, 1, 4, 4, 14, 3}), size(4, {1, 2, 6, 7, 6, 1})};
      if (count_of(shape) <= 2048 && choices.percent(15)) shape.insert(shape.begin(), size(1, {1, 3, 2}));
      break;
    case Idiom::Attention: shape = {size(16, {1, 1, 3}), size(16, {2, 2, 1})}; break;
    case Idiom::ReductionInLoop: shape = {size(1, {1, 1, 1, 2, 2, 3}), size(8, {1, 1, 2, 3, 3})}; break;
    case Idiom::MultiplyThenSum: shape = {size(4, {1, 1, 10}), size(4, {1, 1, 10, 1}), size(4, {1, 1, 10})}; break;
    case Idiom::TiledCopy: shape = {size(1, {1, 1, 1, 2, 2, 2, 1}), size(4, {1, 1, 2, 3, 2})}; break;
    case Idiom::Facts:
      // Each thread holds several elements, or there would be no vectors.
      shape = {size(128, {3, 3, 1})};
      for (std::size_t more = choices.weighted({4, 5, 1}); more > 0 && shape.back() > 16; --more) {
        const std::int64_t rows = std::min(size(2, {2, 2, 2, 1}), shape.back() / 8);
        shape.back() /= rows;
        shape.insert(shape.begin(), rows);
      }
      break;
    default: return draw_shape(std::min(max_bits, 12), choices);
  }
  while (count_of(shape) > std::int64_t{1} << max_bits) *std::ranges::max_element(shape) /= 2;
  return shape;
}

Grid draw_grid(std::int64_t most, Choices& choices) {
  Grid grid{1, 1, 1};
  const std::size_t axes = 1 + choices.weighted({70, 20, 10});
  for (std::size_t axis = 0; axis < axes; ++axis) {
    grid.at(axis) = choices.between(1, std::clamp<std::int64_t>(most, 1, std::max<std::int64_t>(3, most / 2)));
    most /= grid.at(axis);
  }
  return grid;
}

std::vector<DType> draw_types(Profile theme, const Target& target, Choices& choices) {
  std::vector<DType> types;
  const auto add = [&](DTypeSet from) { types.push_back(choices.pick((from & target.types).list())); };
  if (theme == Profile::Fp8) {
    // The two that hardware converts come most often.
    add(choices.percent(40) ? kFp8 : DTypeSet{DType::E4M3, DType::E5M2});
    add(kStandardFloats - DTypeSet{DType::F64});
  }
  for (std::int64_t n = choices.between(theme == Profile::Fp8 ? 0 : 1, 2); n > 0; --n) {
    const std::array<DTypeSet, 6> groups{{{DType::I32}, {DType::F32}, kIntegers, kStandardFloats, kFp8, kBool}};
    add(groups.at(choices.weighted({22, 22, 28, 22, (target.types & kFp8).empty() ? 0 : 3, 3})));
  }
  return types;
}

}  // namespace

Profile parse_profile(std::string_view name) {
  const auto* const found = std::ranges::find(kProfileNames, name);
  if (found == kProfileNames.end())
    throw BadInput("unknown profile '{}'; the profiles are {}", name, fmt::join(kProfileNames, ", "));
  return static_cast<Profile>(found - kProfileNames.begin());
}

Policy::Policy(const GeneratorSettings& settings, Choices& choices) : theme(settings.profile) {
  const Target& target = settings.target;
  const bool has_fp8 = !(target.types & kFp8).empty();
  if (theme == Profile::Fp8 && !has_fp8)
    throw BadInput("there is no fp8 on {} with this toolchain; choose another profile", target.name);
  const bool has_gluon = !target.missing.contains("gluon");
  if (theme == Profile::Gluon && !has_gluon)
    throw BadInput("there is no Gluon on {} with this toolchain; choose another profile", target.name);
  const bool is_mixed = theme == Profile::Default || theme == Profile::Gluon;
  if (theme == Profile::Gluon || (is_mixed && has_gluon && choices.percent(kGluonShare)))
    layouts = choices.pick({10, 20, 35});
  if (is_mixed) theme = static_cast<Profile>(choices.weighted({88, has_fp8 ? 6 : 0, layouts == 0 ? 1 : 0, 5}));
  const bool contended = theme == Profile::Atomics;
  if (theme == Profile::Dots) {
    idiom = choices.percent(15) ? Idiom::Attention : Idiom::Matmul;
    theme = Profile::Default;
  } else if (theme == Profile::Default) {
    idiom = static_cast<Idiom>(layouts != 0 ? choices.weighted({88, 12})
                                            : choices.weighted({34, 13, 2, 5, 3, 6, 9, 12, 8}));
  }
  const bool multiplies = idiom == Idiom::Matmul || idiom == Idiom::Attention;
  // An odd layout may leave a few threads with all elements.
  const int tile_bits = std::min({settings.max_tile_bits, target.max_tile_bits, layouts != 0 ? 10 : 20});
  const std::int64_t largest = std::int64_t{1} << tile_bits;
  shape = draw_shape(idiom, tile_bits - (contended ? 4 : 0), choices);
  max_elements = multiplies ? largest : std::min(std::max<std::int64_t>(2 * count_of(shape), 64), largest);
  grid = draw_grid(std::min<std::int64_t>(largest / 4 / count_of(shape), contended ? 64 : multiplies ? 2 : 6), choices);

  options.num_warps = 1 << (multiplies ? choices.weighted({5, 8, 65, 20, 2}) : choices.weighted({25, 20, 35, 17, 3}));
  if (idiom == Idiom::Facts) options.num_warps = count_of(shape) > 256 ? choices.pick({1, 2}) : 1;
  options.num_stages = choices.pick({3, 3, 1, 2, 4});
  const bool spreads = idiom == Idiom::Matmul || idiom == Idiom::TiledCopy;
  const bool has_clusters = target.offers(Options{.num_ctas = 2}) &&
                            (layouts == 0 ? theme == Profile::Default : !target.missing.contains("gluon.cluster"));
  if (choices.percent(layouts != 0 ? 25 : spreads ? 12 : 3) && has_clusters) options.num_ctas = choices.pick({2, 2, 4});
  if (choices.percent(3) && target.offers(Options{.maxnreg = 64}))
    options.maxnreg = multiplies ? choices.pick({168, 200}) : choices.pick({32, 64, 128});
  options.fp_fusion = !choices.percent(35);
  options.debug = theme == Profile::Overflow && !choices.percent(5) && target.offers(Options{.debug = true});
  options.sanitize_overflow = theme != Profile::Overflow || (options.debug && !choices.percent(7));
  options.flush_to_zero = !choices.percent(25) || !target.offers(Options{.flush_to_zero = false});
  options.ascend_tolerance = target.needs_ascend_tolerance();
  if (!target.tunings.empty() && choices.percent(30)) options.tuning = choices.pick(target.tunings);
  crosses_boundary = theme == Profile::Overflow && choices.percent(50);

  types = draw_types(theme, target, choices);
  const int keep = choices.pick({30, 60, 100});
  for (const Op* op : all_ops()) {
    if (!op->types.empty() && !choices.percent(100 - keep)) ops.push_back(op);
  }
  weights = {4, 2, 12, 3, 3, 1, 4, 6, 3, 2, 1, 0, 1, 4, 2, multiplies ? 5 : 0, 1, 1, 1, 5, 0};
  for (int& each : weights) each *= choices.pick({1, 1, 0, 3});
  weight(Step::Elementwise) += 2;
  if (theme == Profile::Fp8) weight(Step::Cast) += 30;
  if (contended) weight(Step::Atomic) = 15;
  for (int& each : fills) each = choices.pick({1, 0, 4});
  fills[theme == Profile::Fp8 ? 2 : 0] += 2;
  steps = static_cast<int>(choices.between(1, theme == Profile::Default ? 9 : 5));
  if (idiom != Idiom::None) steps = static_cast<int>(choices.between(0, 3));

  if (idiom == Idiom::Facts) steps = 0;
  if (idiom == Idiom::LoopNest) weight(Step::Facts) = choices.pick({0, 0, 3});

  twist_index = choices.pick({0, 25, 45, 60});
  mask = choices.pick({0, 30, 70});
  use_parameter = choices.pick({10, 40, 70});
  unaligned = choices.pick({0, 0, multiplies ? 0 : 20, 70});
  wide_index = choices.pick({0, 0, 0, 30});
  far = choices.percent(3) ? 50 : 0;
  cast_pointers = choices.percent(8) ? 40 : 0;
  windows = idiom != Idiom::None && idiom < Idiom::LoopNest ? choices.pick({0, 0, 50, 100})
            : choices.percent(8)                            ? 60
                                                            : 0;
  caching = choices.percent(10) ? 50 : 0;
  hints = choices.percent(15) ? 60 : 0;
  implicit = choices.pick({0, 0, 70});
  loop_options = choices.pick({0, 30, 80});
  vary = choices.pick({0, 10, 25});
  early_return = 5;
  if (layouts != 0) {
    // No pass runs that these would tempt.
    windows = loop_options = weight(Step::Rewrite) = weight(Step::Call) = 0;
    for (const Step moves : {Step::Reshape, Step::Fold, Step::Move, Step::Order}) weight(moves) += 3;
  }
  specializes = multiplies && layouts == 0 && !target.missing.contains("range.warp_specialize") &&
                choices.percent(settings.profile == Profile::Dots ? 35 : 14);
  if (specializes) {
    is_plain = !choices.percent(55);
    vary = is_plain ? 0 : choices.pick({0, 25, 50});
    windows = is_plain ? 100 : choices.pick({100, 100, 60});
    options.num_warps = choices.pick({4, 4, 4, 8});
    options.num_ctas = 1;
    // Hopper gives each of two warp groups 64 rows.
    if (shape.size() == 2 && 128 * shape[1] <= largest && choices.percent(60)) shape[0] = 128;
  }
  if (multiplies && layouts == 0) fused_work = choices.pick({0, 0, 35, 55});
  approximate = choices.percent(5);
  if (approximate) weight(Step::Math) += 8;
  overlaps_sets = settings.overlaps_sets;
  if (!choices.percent(kIgnoreKnownIssues)) avoid = target.avoid;
}

}  // namespace tridiff
