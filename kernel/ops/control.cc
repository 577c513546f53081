// Loops, branches, calls and assertions.
#include <algorithm>

#include "kernel/model/frame.h"
#include "kernel/ops/lists.h"
#include "kernel/ops/needs.h"
#include "kernel/printing/source.h"

namespace tridiff {
namespace {

Types infer_loop(const TypeQuery& s) {
  Types carried(s.operands.begin() + kLoopBounds, s.operands.end());
  require(s.yields[0] == carried, "its body must yield the types that it carries");
  require(!s.attrs.flag("guarded") || (!carried.empty() && carried[0] == Type{DType::I1}),
          "its first carried value is not an int1 scalar");
  for (const auto& [name, value] : s.attrs.items) s.within(name, 0, 8);
  return carried;
}

std::vector<Types> loop_params(const Types& operands) {
  require(operands.size() >= kLoopBounds && operands[0].is({DType::I32, DType::I64}) && operands[0].is_scalar() &&
              operands[1] == operands[0] && operands[2] == operands[0],
          "needs a start, a stop and a step, all int32 or all int64 scalars");
  return {Types(operands.begin() + kLoopBounds - 1, operands.end())};
}

void run_loop(Frame& frame, const Statement& s) {
  const DType dtype = frame.type(s.operands[0]).dtype;
  const Int start = frame.steering(s.operands[0], "a loop's start");
  const Int stop = frame.steering(s.operands[1], "a loop's stop");
  const Int step = frame.steering(s.operands[2], "a loop's step");
  if (step == 0 || (step < 0 && !frame.program().is_constant(s.operands[2]))) {
    throw ProvenUndefined("a loop's step is {}, and must be positive or a negative constant", step);
  }
  // Triton's own counter arithmetic, which also counts trips, must not overflow.
  for (const Int reached : {start - step, start + stop, stop - start + step, start - stop - step, stop + step}) {
    if (!fits(dtype, reached)) throw UndefinedBehaviour("a loop's bounds are too near the ends of their type");
  }
  std::vector<TileRef> carried;
  for (std::size_t i = kLoopBounds; i < s.operands.size(); ++i) carried.push_back(frame.get(s.operands[i]));
  const auto may_go_on = [&] {
    if (!s.attrs.flag("guarded")) return true;
    if (!carried[0]->is_exact(0)) throw UndefinedBehaviour("a loop's condition has no single defined value");
    return carried[0]->bits()[0] != 0;
  };
  for (Int i = start; may_go_on() && (step > 0 ? i < stop : i > stop); i += step) {
    carried.insert(carried.begin(), std::make_shared<const Tile>(std::vector{wrap(dtype, i)}));
    frame.loops.push_back(i);
    carried = frame.run(s.regions[0], carried);
    frame.loops.pop_back();
  }
  frame.set(s.results, carried);
}

// Gives each carried value a variable, and its first value.
std::vector<std::string> print_carried(Printer& p, const Statement& s) {
  std::vector<std::string> variables;
  for (std::size_t i = 0; i < s.results.size(); ++i) {
    variables.push_back(p.name(s.results[i], p.fresh_name(p.type(s.results[i]).pointer ? "ptr" : "acc")));
    p.name(s.regions[0].params[i + 1], variables.back());
    p.line(fmt::format("{} = {}", variables.back(), p.argument(s.operands[kLoopBounds + i])));
  }
  return variables;
}

// Triton counts down only by a step that it sees as a Python number.
std::string step_of(const Printer& p, const Statement& s) {
  return p.argument(s.operands[2], p.program().is_constant(s.operands[2]) ? Literals::Weak : Literals::Natural);
}

std::string range_of(const Printer& p, const Statement& s) {
  const std::span<const ValueId> bounds = std::span(s.operands).first(kLoopBounds);
  const std::string step = step_of(p, s);
  const std::string arguments = p.arguments(bounds.first(2), Literals::Natural) + (step == "1" ? "" : ", " + step);
  const auto is_literal = [&](ValueId id) { return p.program().is_constant(id) && p.type(id).dtype == DType::I32; };
  if (s.attrs.flag("static") && std::ranges::all_of(bounds, is_literal))
    return fmt::format("tl.static_range({})", arguments);
  std::string keywords = number_keyword(s, "num_stages") + number_keyword(s, "loop_unroll_factor");
  for (const std::string_view name : {"flatten", "disable_licm", "disallow_acc_multi_buffer", "warp_specialize"})
    keywords += flag_keyword(s, name);
  return fmt::format("{}range({}{})", keywords.empty() ? "" : "tl.", arguments, keywords);
}

// for(start, stop, step, initial values...). The step is positive, or a negative constant. No
// attribute changes the meaning; "static" unrolls a loop whose bounds are literals.
constexpr Op kFor{
    .name = "for",
    .requests = "static num_stages loop_unroll_factor flatten disable_licm disallow_acc_multi_buffer warp_specialize",
    .needs = {Need{"range.flatten", has_attr<"flatten">}, Need{"range.disable_licm", has_attr<"disable_licm">},
              Need{"range.warp_specialize", has_attr<"warp_specialize">},
              Need{"range.disallow_acc_multi_buffer", has_attr<"disallow_acc_multi_buffer">}},
    .infer = infer_loop,
    .region_params = loop_params,
    .run = run_loop,
    .print =
        [](Printer& p, const Statement& s) {
          const std::vector<std::string> variables = print_carried(p, s);
          const std::string counter = p.name_counter(s.regions[0].params[0]);
          p.block(fmt::format("for {} in {}:", counter, range_of(p, s)), s.regions[0], variables);
        },
    .is_loop = true,
    .takes_windows = true,
    .layouts = Layouts::Keeps,
};

// The same as a while loop. If it is "guarded", it also ends once its first carried value is false.
constexpr Op kWhile{
    .name = "while",
    .attrs = "guarded",
    .requests = "disable_licm",
    .needs = {Need{"condition", has_attr<"disable_licm">}},
    .infer = infer_loop,
    .region_params = loop_params,
    .run = run_loop,
    .print =
        [](Printer& p, const Statement& s) {
          const std::vector<std::string> variables = print_carried(p, s);
          const std::string counter = p.name(s.regions[0].params[0], p.fresh_name("i"));
          const std::string step = step_of(p, s);
          const Value& by = p.program().values[s.operands[2]];
          const bool down = by.constant && to_int(by.type.dtype, *by.constant) < 0;
          p.line(fmt::format("{} = {}", counter, p.argument(s.operands[0])));
          std::string condition =
              fmt::format("{} {} {}", counter, down ? '>' : '<', p.operand(s.operands[1], Literals::Natural));
          if (s.attrs.flag("guarded")) condition = fmt::format("({}) & {}", condition, variables[0]);
          if (s.attrs.flag("disable_licm")) condition = fmt::format("tl.condition({}, disable_licm=True)", condition);
          p.block(fmt::format("while {}:", condition), s.regions[0], variables, fmt::format("{} += {}", counter, step));
        },
    .is_loop = true,
    .takes_windows = true,
    .layouts = Layouts::Keeps,
};

// if(condition), with a region for each arm. Its results are what the arm that runs yields. With
// "returns", one that ends a function is spelled with an early return.
constexpr Op kIf{
    .name = "if",
    .requests = "returns",
    .infer =
        [](const TypeQuery& s) {
          s.expect(1);
          require(s.operands[0] == Type{DType::I1}, "its condition is not an int1 scalar");
          require(s.yields[0] == s.yields[1], "its arms yield different types");
          s.attrs.flag("returns");
          return s.yields[0];
        },
    .region_params = [](const Types&) { return std::vector<Types>(2); },
    .run =
        [](Frame& frame, const Statement& s) {
          frame.set(s.results, frame.run(s.regions[frame.steering(s.operands[0], "a condition") != 0 ? 0 : 1], {}));
        },
    .print =
        [](Printer& p, const Statement& s) {
          std::vector<std::string> variables;
          variables.reserve(s.results.size());
          for (const ValueId id : s.results) variables.push_back(p.name(id));
          p.block(fmt::format("if {}:", p.argument(s.operands[0])), s.regions[0], variables);
          if (!s.results.empty() || !s.regions[1].body.empty()) p.block("else:", s.regions[1], variables);
        },
    .layouts = Layouts::Keeps,
};

// Runs its region as a function of its own. "noinline" holds where only scalars go in and out.
constexpr Op kCall{
    .name = "call",
    .requests = "noinline",
    .infer =
        [](const TypeQuery& s) {
          s.expect(0);
          s.attrs.flag("noinline");
          return s.yields[0];
        },
    .region_params = [](const Types&) { return std::vector<Types>(1); },
    .run = [](Frame& frame, const Statement& s) { frame.set(s.results, frame.run(s.regions[0], {})); },
    .print = [](Printer& p, const Statement& s) { p.define(s, p.call(s.regions[0], s.attrs.flag("noinline"))); },
};

std::string assertion_message(const Statement& s) {
  return s.attrs.has("message") ? s.attrs.text("message") : fmt::format("check {} failed", s.attrs.number("id"));
}

// assert(condition): with `debug` on, the launch traps if any element is false.
constexpr Op kAssert{
    .name = "assert",
    .attrs = "id message",
    .infer = [](const TypeQuery& s) -> Types {
      s.expect(1);
      if (!s.attrs.has("message")) s.attrs.number("id");
      const auto is_plain = [](char c) { return c >= ' ' && c <= '~'; };
      require(!s.attrs.has("message") || std::ranges::all_of(s.attrs.text("message"), is_plain),
              "its message is not one line of ASCII");
      require(s.operands[0].is(kBool), "its condition is not an int1");
      return {};
    },
    .run =
        [](Frame& frame, const Statement& s) {
          const TileRef condition = frame.get(s.operands[0]);
          frame.count_work(condition->size());
          bool fails = false;
          bool may_fail = false;
          for (std::size_t i = 0; i < condition->size(); ++i) {
            if (frame.launch().options.debug && condition->allowed(i).kind == Allowed::Kind::Any) {
              throw UndefinedBehaviour("an assertion's condition is undefined");
            }
            fails |= condition->allowed(i) == Allowed::exact(0);
            may_fail |= condition->allowed(i) != Allowed::exact(1);
          }
          if (may_fail) frame.trap(assertion_message(s), fails);
        },
    .print =
        [](Printer& p, const Statement& s) {
          p.line(fmt::format("tl.device_assert({}, {:?})", p.argument(s.operands[0]), assertion_message(s)));
        },
    .has_effect = true,
    .may_trap = true,
    .layouts = Layouts::Keeps,
};

constexpr std::array kOps{kFor, kWhile, kIf, kCall, kAssert};

}  // namespace

std::span<const Op> control_ops() { return kOps; }

}  // namespace tridiff
