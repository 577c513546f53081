// The loops that people write around matrix products. The passes that pipeline and specialize them assume much about
// where an operand comes from, and about what else sees or changes the accumulator.
#include <algorithm>

#include "fuzzers/generator/fused_work.h"
#include "fuzzers/generator/matrices.h"

namespace tridiff {
namespace {

using enum DType;
using Values = std::vector<ValueId>;

// What one trip of a matmul loop does with its tiles.
ValueId accumulate(Draft& d, const DotStyle& style, ValueId a, ValueId b, ValueId total) {
  const auto onto = [&](ValueId start) { return d.emit("dot", {a, b, start}, style.attrs); };
  const auto alone = [&] {
    if (!d.choices.percent(20)) return d.emit("dot", {a, b}, style.attrs);
    return onto(any_accumulator(d, style.result, d.type(total).shape));
  };
  const auto unchanged = [&] { return Values{total}; };
  switch (d.choices.weighted({12, 4, 2, 2, 6})) {
    case 0: return onto(varied(d, total));
    case 1: return plus(d, varied(d, alone()), total);
    case 2: return either(d, [&] { return Values{onto(total)}; }, unchanged)[0];
    case 3: {
      const ValueId restarts = any_mask(d, {});
      return onto(d.emit("where", {restarts, d.constant(style.result, 0), total}));
    }
    default: break;
  }
  // The product is stored or added, on every trip or on some.
  const ValueId product = alone();
  const auto use = [&] {
    if (d.choices.percent(40)) return Values{plus(d, product, total)};
    store(d, product);
    return unchanged();
  };
  return d.choices.percent(70) ? either(d, use, unchanged)[0] : use()[0];
}

// The counter stays within a stream's tiles.
Values trip_bounds(Draft& d) {
  const std::int64_t least = d.choices.percent(15) ? 0 : 2;
  const auto stop = [&] {
    return d.choices.percent(80) ? integer_parameter(d, least, Stream::kMostTiles)
                                 : d.integer(d.choices.between(least, 4));
  };
  const int odd = d.policy.is_plain ? 0 : 1;
  switch (d.choices.weighted({16, 2 * odd, odd, d.counters.empty() ? 0 : 3 * odd})) {
    case 0: return {d.integer(0), stop(), d.integer(1)};
    case 1: return {small_integer(d, 0, 2), stop(), small_integer(d, 1, 2)};
    case 2: return {d.integer(3), integer_parameter(d, -1, 1), d.integer(-1)};
    default: break;
  }
  // As in causal attention, the outer trip decides how many inner ones there are.
  if (d.choices.percent(50)) return {d.counters.back(), stop(), d.integer(1)};
  const ValueId end =
      d.emit("and", {d.emit("add", {d.counters.back(), d.integer(d.choices.between(0, 3))}), d.integer(3)});
  d.set_facts(end, {.lo = 0, .hi = 3});
  return {d.integer(0), end, d.integer(1)};
}

LoopStyle loop_style(Draft& d, bool is_outer, bool specialized) {
  LoopStyle loop = any_loop_style(d, is_outer);
  if (specialized && loop.op == "for") loop.attrs.items["warp_specialize"] = 1;
  // Sixteen copies of a dot can take minutes to compile.
  const bool is_nested = is_outer || !d.counters.empty();
  if (is_nested && loop.attrs.has("loop_unroll_factor")) loop.attrs.items["loop_unroll_factor"] = 2;
  return loop;
}

// True on some of the innermost loop's trips, or else any condition.
ValueId now_and_then(Draft& d) {
  const ValueId counter = d.counters.back();
  const std::size_t kind = d.choices.weighted({3, 2, 2});
  if (kind == 2) return any_mask(d, {});
  const Values sides{kind == 0 ? d.emit("and", {counter, d.integer(1)}) : counter,
                     small_integer(d, 0, kind == 0 ? 1 : 3)};
  return d.emit(kind == 0 ? d.choices.pick({"eq", "ne"}) : d.choices.pick({"eq", "ne", "ge", "lt"}), sides);
}

// By a branch, or by tl.where.
ValueId sometimes(Draft& d, const std::function<ValueId()>& then, ValueId otherwise) {
  const ValueId condition = now_and_then(d);
  if (d.choices.percent(35)) return d.emit("where", {condition, then(), otherwise});
  return either_by(d, condition, [&] { return Values{then()}; }, [&] { return Values{otherwise}; })[0];
}

// Where each trip of a loop gets one operand from.
class Feed {
 public:
  Feed(Draft& d, const DotStyle& style, std::size_t side, bool is_free, Values& carried)
      : d_(&d),
        type_{style.types.at(side), operand_shape(d.policy.shape, side, style.k)},
        way_(is_free ? static_cast<Way>(d.choices.weighted({10, 2, 3, 2, 2, 2})) : Way::Loaded) {
    if (way_ != Way::Fixed) {
      stream_.emplace(d, type_.dtype, type_.shape, type_.shape.size() - 1 - side, Stream::kMostTiles,
                      side == style.wide_side);
      stream_->start(carried);
    }
    if (way_ == Way::Loaded || way_ == Way::Masked) return;
    before_ = d.choices.percent(20) ? minus_ones() : load_matrix(d, type_.dtype, type_.shape);
    if (way_ == Way::Ahead || way_ == Way::Kept) {
      slot_ = carried.size();
      carried.push_back(before_);
    }
  }

  // Before the dot. `next` starts as what the loop carries, with the total first.
  ValueId take(ValueId counter, Values& next) const {
    Draft& d = *d_;
    if (way_ == Way::Fixed) return before_;
    if (way_ == Way::Ahead) return next[*slot_];
    if (way_ == Way::Loaded) return stream_->load(counter, next);
    if (way_ == Way::Masked) return masked_by(next[0], stream_->load(counter, next));
    // A load in a branch moves no cursor on.
    Values unmoved = next;
    const auto early = d.choices.percent(50) ? std::optional(stream_->load(counter, next)) : std::nullopt;
    const ValueId tile =
        sometimes(d, [&] { return early ? *early : stream_->load(counter, unmoved); }, slot_ ? next[*slot_] : before_);
    if (slot_) next[*slot_] = tile;
    return tile;
  }

  // After the dot.
  void refill(ValueId counter, Values& next) const {
    if (way_ == Way::Ahead) next[*slot_] = stream_->load(counter, next);
  }

  // The position of its tile among what the loop carries, if it is there.
  std::optional<std::size_t> slot() const { return slot_; }

 private:
  enum class Way : std::uint8_t {
    Loaded,
    Fixed,   // made before the loop
    Ahead,   // loaded by the trip before
    Kept,    // loaded on some trips, and kept for the others
    Either,  // loaded on some trips, and otherwise fixed
    Masked,  // loaded, and partly replaced, by what the total has come to
  };

  ValueId masked_by(ValueId total, ValueId tile) const {
    Draft& d = *d_;
    const ValueId part = fit_shape(d, total, type_.shape);
    const ValueId is_positive = d.emit("gt", {part, d.constant(d.type(part).dtype, 0)});
    return d.emit("where", {is_positive, tile, minus_ones()});
  }

  ValueId minus_ones() const { return convert_to(*d_, filled(*d_, F16, type_.shape, -1), type_.dtype); }

  Draft* d_;
  Type type_;
  Way way_;
  std::optional<Stream> stream_;
  ValueId before_ = 0;
  std::optional<std::size_t> slot_;
};

// What else a trip may do with the total, before or after its dot.
ValueId disturbed(Draft& d, ValueId total) {
  const Type type = d.type(total);
  const auto start = [&] { return filled(d, type.dtype, type.shape, d.choices.pick({0, 0, 0, 1})); };
  const auto write = [&](ValueId value) { write_epilogue(d, value); };
  switch (d.choices.weighted({14, 2, 2, 3, 3, 1, 1, 1})) {
    case 0: return total;
    case 1: write(total); return total;
    case 2:
      either_by(
          d, now_and_then(d),
          [&] {
            write(total);
            return Values();
          },
          [] { return Values(); });
      return total;
    case 3: return sometimes(d, start, total);
    case 4:
      // A tile is finished, as in a persistent kernel whose loops were flattened by hand.
      return either_by(
          d, now_and_then(d),
          [&] {
            write(total);
            return Values{start()};
          },
          [&] { return Values{total}; })[0];
    case 5: return d.emit("where", {any_mask(d, type.shape), start(), total});
    case 6: return sometimes(d, [&] { return plus(d, total, any_accumulator(d, type.dtype, type.shape)); }, total);
    default: store(d, d.emit("reduce_max", {total}, {{"axis", d.choices.between(0, 1)}})); return total;
  }
}

// Returns what a second total becomes. It may also change the first.
ValueId next_of_second(Draft& d, const DotStyle& style, const Values& tiles, ValueId first_before, ValueId& first,
                       ValueId second) {
  const auto other_dot = [&](ValueId onto) {
    Values operands = tiles;
    const std::size_t side = d.choices.below(2);
    if (d.choices.percent(60)) operands[side] = load_matrix(d, style.types.at(side), d.type(tiles[side]).shape);
    return d.emit("dot", {operands[0], operands[1], onto}, style.attrs);
  };
  switch (d.choices.weighted({4, 2, 2, 2, 2, 2})) {
    case 0: return disturbed(d, other_dot(second));
    case 1: return first_before;
    case 2: return std::exchange(first, second);
    case 3: return other_dot(d.choices.percent(50) ? first : first_before);
    case 4: return std::exchange(first, other_dot(first));
    default: return sometimes(d, [&] { return plus(d, first, second); }, second);
  }
}

// A stream's tile by a table, as with a paged cache or a mixture of experts.
ValueId looked_up_position(Draft& d) {
  const ValueId position = load_plainly(d, I32, {}, range_formula(d, I32, 0, Stream::kMostTiles - 1));
  d.set_facts(position, {.lo = 0, .hi = Stream::kMostTiles - 1});
  return position;
}

ValueId matmul_loop(Draft& d, const DotStyle& style, ValueId start, bool specialized) {
  const bool is_free = !d.policy.is_plain && d.choices.percent(60);
  const bool has_second = is_free && d.choices.percent(30);
  const bool scales = is_free && style.result == F32 && can_scale(d) && d.choices.percent(10);
  Values carried{start};
  if (has_second) carried.push_back(d.choices.percent(30) ? start : any_accumulator(d, style.result, d.policy.shape));
  std::vector<Feed> feeds;
  for (std::size_t side = 0; side < 2 && !scales; ++side) feeds.emplace_back(d, style, side, is_free, carried);
  // The loop may also add up a statistic of this operand, which it carries last.
  const std::size_t measured = d.choices.below(2);
  const bool measures = !scales && d.policy.shape.size() == 2 && d.choices.percent(d.policy.fused_work / 2);
  if (measures) carried.push_back(filled(d, F32, {d.policy.shape[measured]}, 0));
  const bool is_paged = d.choices.percent(d.policy.fused_work / 3);
  Values operands = trip_bounds(d);
  operands.insert(operands.end(), carried.begin(), carried.end());
  const Values results = counted_loop(d, operands, loop_style(d, false, specialized), [&](const Values& params) {
    Values next(params.begin() + 1, params.end());
    const ValueId position = is_paged ? looked_up_position(d) : params[0];
    Values tiles;
    for (const Feed& feed : feeds) tiles.push_back(feed.take(tiles.size() == measured ? position : params[0], next));
    const FusedWork work(d, next[0]);
    if (is_free) next[0] = disturbed(d, next[0]);
    if (scales) {
      next[0] = scaled_product(d, d.policy.shape, next[0]);
    } else if (d.policy.is_plain || (is_free && d.choices.percent(60))) {
      next[0] = d.emit("dot", {tiles[0], tiles[1], next[0]}, style.attrs);
    } else {
      next[0] = accumulate(d, style, tiles[0], tiles[1], next[0]);
    }
    if (has_second) next[1] = scales ? params[1] : next_of_second(d, style, tiles, params[1], next[0], next[1]);
    if (is_free) next[0] = disturbed(d, next[0]);
    next[0] = work.finish(next[0]);
    if (measures) next.back() = plus(d, statistic_of(d, tiles[measured], measured == 0 ? 1 : 0), next.back());
    for (const Feed& feed : feeds) feed.refill(params[0], next);
    return next;
  });
  if (has_second) store(d, results[1]);
  if (measures) store(d, results.back());
  for (const Feed& feed : feeds) {
    if (feed.slot() && d.choices.percent(40)) store(d, results[*feed.slot()]);
  }
  return results[0];
}

// A persistent kernel makes several tiles in turn. Its total may go on from one to the next.
void persistent_loop(Draft& d, const DotStyle& style) {
  const auto fresh = [&] { return any_accumulator(d, style.result, d.policy.shape); };
  Values operands{d.integer(0), integer_parameter(d, 0, d.policy.is_plain ? 2 : 3), d.integer(1)};
  if (!d.policy.is_plain && d.choices.percent(30)) operands.push_back(fresh());
  const Values results =
      counted_loop(d, operands, loop_style(d, true, d.policy.specializes), [&](const Values& params) {
        const bool goes_on = params.size() > 1;
        const ValueId start = goes_on && d.choices.percent(70) ? disturbed(d, params[1]) : fresh();
        const FusedWork work(d, start);
        ValueId total = matmul_loop(d, style, start, false);
        if (!d.policy.is_plain && d.choices.percent(10)) total = matmul_loop(d, style, total, false);
        const ValueId product = varied(d, work.finish(total));
        if (!goes_on || d.choices.percent(50)) write_epilogue(d, product);
        return goes_on ? Values{d.choices.percent(70) ? disturbed(d, total) : plus(d, product, params[1])} : Values();
      });
  d.pool.insert(d.pool.end(), results.begin(), results.end());
}

}  // namespace

void matmul_loops(Draft& d, const DotStyle& style) {
  if (d.choices.percent(d.policy.specializes ? 35 : 20)) {
    persistent_loop(d, style);
    return;
  }
  const auto loop_from = [&](ValueId total) { return matmul_loop(d, style, total, d.policy.specializes); };
  const ValueId start = any_accumulator(d, style.result, d.policy.shape);
  switch (d.policy.is_plain ? 0 : d.choices.weighted({16, 1, 1})) {
    case 0: d.pool.push_back(loop_from(start)); return;
    case 1: d.pool.push_back(loop_from(varied(d, loop_from(start)))); return;
    default: d.pool.push_back(either(d, [&] { return Values{loop_from(start)}; }, [&] { return Values{start}; })[0]);
  }
}

// An online softmax, with a ramp and a halving in place of the exponentials, so that it stays exact.
void attention(Draft& d) {
  const Shape& shape = d.policy.shape;
  const DType dtype = d.choices.pick({F16, F16, BF16, F32});
  const std::int64_t keys = d.choices.pick({16, 32});
  const std::int64_t depth = d.choices.pick({16, 32});
  const ValueId queries = load_matrix(d, dtype, {shape[0], depth});
  Stream key_stream(d, dtype, {depth, keys}, 1, Stream::kMostTiles);
  Stream value_stream(d, dtype, {keys, shape[1]}, 0, Stream::kMostTiles);
  Values carried{filled(d, F32, shape, 0), filled(d, F32, {shape[0]}, -1024), filled(d, F32, {shape[0]}, 1)};
  key_stream.start(carried);
  value_stream.start(carried);
  Values operands = trip_bounds(d);
  operands.insert(operands.end(), carried.begin(), carried.end());
  const auto number = [&](double value) { return d.constant(F32, encode(F32, value)); };
  const auto column = [&](ValueId line) { return d.emit("expand_dims", {line}, {{"axis", 1}}); };
  const Values results =
      counted_loop(d, operands, loop_style(d, false, d.policy.specializes), [&](const Values& params) {
        Values next(params.begin() + 1, params.end());
        ValueId scores = varied(d, d.emit("dot", {queries, key_stream.load(params[0], next)}));
        if (d.choices.percent(40)) {
          const ValueId visible = any_mask(d, {shape[0], keys});
          scores = d.emit("where", {visible, scores, number(-512)});
        }
        const ValueId peak = d.emit("fmax", {next[1], d.emit("reduce_max", {scores}, {{"axis", 1}})});
        const ValueId gap = d.emit("fsub", {column(peak), scores});
        const ValueId weights = varied(d, d.emit("fmax", {d.emit("fsub", {number(8), gap}), number(1)}));
        const ValueId decay = d.emit("where", {d.emit("gt", {peak, next[1]}), number(0.5), number(1)});
        const ValueId decayed = d.emit("fmul", {next[2], decay});
        next[2] = d.emit("fadd", {decayed, d.emit("sum", {weights}, {{"axis", 1}})});
        const ValueId values = value_stream.load(params[0], next);
        next[0] = d.emit("dot", {convert_to(d, weights, dtype), values, d.emit("fmul", {next[0], column(decay)})});
        next[1] = peak;
        return next;
      });
  d.pool.insert(d.pool.end(), {results[2], results[0]});
}

}  // namespace tridiff
