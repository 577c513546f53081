// Inputs for overflow checks and assertions. In every input set one lane holds the last value that
// fits; in the last set, if the policy says so, it holds the first that does not.
#include "fuzzers/generator/steps.h"
#include "kernel/program/op.h"

namespace tridiff {
namespace {

// One aim at a boundary. Its inputs are row-major tiles, one for each program and loop trip.
class Aim {
 public:
  Aim(Draft& d, DType dtype, Shape shape)
      : d_(d),
        plan_{dtype, d.choices.bits(), count_of(shape), d.input_sets() - 1, d.policy.crosses_boundary},
        shape_(std::move(shape)) {
    for (const std::int64_t size : d.policy.grid) plan_.lanes *= size;
  }

  ValueId arithmetic() {
    const std::string_view op = d_.choices.pick({"add", "sub", "mul", "neg"});
    const Plan plan = plan_;
    const ValueId a = input([=](std::size_t set, std::int64_t i) { return plan.operands(op, set, i).first; });
    if (op == "neg") return checked(op, {a});
    return checked(op, {a, input([=](std::size_t set, std::int64_t i) { return plan.operands(op, set, i).second; })});
  }

  // An accumulator that reaches the boundary on its last trip.
  ValueId accumulate() {
    const Plan plan = plan_;
    const std::int64_t trips = d_.choices.between(2, 4);
    const ValueId start =
        input([=](std::size_t set, std::int64_t i) { return plan.goal(set, i) - trips * plan.direction(set); });
    const ValueId term = input([=](std::size_t set, std::int64_t) { return plan.direction(set); });
    const std::vector<ValueId> operands{d_.integer(0), integer_parameter(d_, trips, trips), d_.integer(1), start};
    d_.traps_allowed = true;
    return counted_loop(d_, operands, {}, [&](const std::vector<ValueId>& params) {
      return std::vector{checked("add", {params[1], term})};
    })[0];
  }

  // A sum or a scan along a line whose terms add up to the boundary.
  ValueId fold() {
    if (shape_.empty() || (width_of(plan_.dtype) == 64 && is_signed(plan_.dtype))) reject();
    const std::size_t axis = d_.choices.below(shape_.size());
    const std::int64_t length = shape_[axis];
    const std::int64_t stride = strides_of(shape_)[axis];
    if (length < 2) reject();
    // With a term of the other sign, whether a partial sum overflows depends on the order.
    const bool mixed = is_signed(plan_.dtype) && length >= 4 && d_.choices.percent(15);
    const Plan plan = plan_;
    const ValueId terms = input([=](std::size_t set, std::int64_t i) -> Int {
      const std::int64_t hot = plan.hot_lane(set);
      const std::int64_t along = (i / stride % length - hot / stride % length + length) % length;
      if (i % stride != hot % stride || i / stride / length != hot / stride / length) return along == 0 ? 1 : 0;
      const Int total = plan.goal(set, hot);
      const bool cancels = mixed && set == plan.last_set;
      if (along < 2)
        return along == 0 ? total / 2 : total - total / 2 - (cancels ? 0 : plan.direction(set) * (length > 2 ? 1 : 0));
      if (along == length - 1) return plan.direction(set);
      return cancels && along == 2 ? -plan.direction(set) : 0;
    });
    Attrs attrs{{"axis", static_cast<std::int64_t>(axis)}};
    const bool scan = d_.choices.percent(50);
    if (scan && d_.choices.percent(30)) attrs.items["reverse"] = 1;
    d_.traps_allowed = true;
    return d_.emit(scan ? "cumsum" : "sum", {terms}, attrs);
  }

  ValueId assertion() {
    const Plan plan = plan_;
    const std::int64_t limit = d_.choices.between(8, 100);
    const ValueId value = input([=](std::size_t set, std::int64_t i) {
      return i != plan.hot_lane(set) ? i % limit : limit - (plan.crosses_in(set) ? 0 : 1);
    });
    const ValueId holds = d_.emit("lt", {value, d_.integer(limit, plan_.dtype)});
    d_.traps_allowed = true;
    d_.emit("assert", {holds}, {{"id", d_.choices.between(1, 9)}});
    return value;
  }

 private:
  struct Plan {
    DType dtype;
    std::uint64_t seed;
    std::int64_t lanes;
    std::size_t last_set;
    bool crosses;

    bool crosses_in(std::size_t set) const { return crosses && set == last_set; }
    std::int64_t hot_lane(std::size_t set) const {
      return static_cast<std::int64_t>(mix(seed, set) % static_cast<std::uint64_t>(lanes));
    }
    Int direction(std::size_t set) const { return is_signed(dtype) && mix(seed + 1, set) % 2 == 0 ? -1 : 1; }
    // The true result that a lane is to have.
    Int goal(std::size_t set, std::int64_t lane) const {
      if (lane != hot_lane(set)) return direction(set) * (8 + (lane & 7));
      return (direction(set) > 0 ? max_int(dtype) : min_int(dtype)) + (crosses_in(set) ? direction(set) : 0);
    }

    std::pair<Int, Int> operands(std::string_view op, std::size_t set, std::int64_t lane) const {
      const bool hot = lane == hot_lane(set);
      const Int past = hot && crosses_in(set) ? 1 : 0;
      const Int some = 2 + mix(seed + 2, set) % 6;
      if (op == "neg") return {!is_signed(dtype) ? past : hot ? min_int(dtype) + 1 - past : goal(set, lane), 0};
      if (op == "sub" && !is_signed(dtype)) return {hot ? some - past : some + 9, some};
      const Int result = goal(set, lane);
      const Int toward = some * direction(set);
      if (op == "add") return {result - toward, toward};
      if (op == "sub") return {result - toward, -toward};
      return {(result - past * direction(set)) / some + past * direction(set), some};
    }
  };

  ValueId input(const std::function<Int(std::size_t, std::int64_t)>& value) {
    const DType dtype = plan_.dtype;
    const ValueId base = d_.buffer_parameter(
        dtype, [=](std::size_t set, std::int64_t i) { return i < 0 ? 0 : wrap(dtype, value(set, i)); });
    return d_.emit("load", {d_.emit("addptr", {base, distinct_index(d_, shape_, true)})});
  }

  ValueId checked(std::string_view op, const std::vector<ValueId>& operands) {
    const bool opts_out = op != "neg" && d_.choices.percent(10);
    d_.traps_allowed = true;
    return d_.emit(op, operands, opts_out ? Attrs{{"wrap", 1}} : Attrs{});
  }

  Draft& d_;
  Plan plan_;
  Shape shape_;
};

}  // namespace

ValueId approach_boundary(Draft& d) {
  using enum DType;
  // 64-bit types are never checked, which is tested too.
  const DType dtype = d.choices.percent(7) ? d.choices.pick({I64, U64}) : d.choices.pick({I32, I8, I16, U8, U16, U32});
  Aim aim(d, dtype, any_shape(d));
  const std::array forms{&Aim::arithmetic, &Aim::accumulate, &Aim::fold, &Aim::assertion};
  const ValueId result = (aim.*forms.at(d.choices.weighted({5, 2, 4, 1})))();
  d.traps_allowed = false;
  return result;
}

}  // namespace tridiff
