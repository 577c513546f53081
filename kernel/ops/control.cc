// Loops, branches and assertions.
#include "kernel/frame.h"
#include "kernel/ops/lists.h"
#include "kernel/source.h"

namespace tridiff {
namespace {

// for(start, stop, step, initial values...). The region takes the counter and the carried values,
// and yields the next ones. The step is positive, or a negative constant.
constexpr Op kFor{
    .name = "for",
    .infer =
        [](const Signature& s) {
          Types carried(s.operands.begin() + kLoopBounds, s.operands.end());
          require(s.yields[0] == carried, "its body must yield the types that it carries");
          return carried;
        },
    .region_params =
        [](const Types& operands) {
          require(operands.size() >= kLoopBounds && operands[0].is({DType::I32, DType::I64}) &&
                      operands[0].is_scalar() && operands[1] == operands[0] && operands[2] == operands[0],
                  "needs a start, a stop and a step, all int32 or all int64 scalars");
          return std::vector<Types>{Types(operands.begin() + kLoopBounds - 1, operands.end())};
        },
    .run =
        [](Frame& frame, const Statement& s) {
          const DType dtype = frame.type(s.operands[0]).dtype;
          const Int start = frame.steering(s.operands[0], "a loop's start");
          const Int stop = frame.steering(s.operands[1], "a loop's stop");
          const Int step = frame.steering(s.operands[2], "a loop's step");
          if (step == 0 || (step < 0 && !frame.program().is_constant(s.operands[2]))) {
            throw UndefinedBehaviour("a loop's step is {}, and must be positive or a negative constant", step);
          }
          // Triton's own counter arithmetic, which also counts trips, must not overflow.
          for (const Int reached :
               {start - step, start + stop, stop - start + step, start - stop - step, stop + step}) {
            if (!fits(dtype, reached)) throw UndefinedBehaviour("a loop's bounds are too near the ends of their type");
          }
          std::vector<TileRef> carried;
          for (std::size_t i = kLoopBounds; i < s.operands.size(); ++i) carried.push_back(frame.get(s.operands[i]));
          for (Int i = start; step > 0 ? i < stop : i > stop; i += step) {
            carried.insert(carried.begin(), std::make_shared<const Tile>(std::vector{wrap(dtype, i)}));
            frame.loops.push_back(i);
            carried = frame.run(s.regions[0], carried);
            frame.loops.pop_back();
          }
          frame.set(s.results, carried);
        },
    .print =
        [](Printer& p, const Statement& s) {
          const Region& body = s.regions[0];
          std::vector<std::string> variables;
          for (std::size_t i = 0; i < s.results.size(); ++i) {
            variables.push_back(p.name(s.results[i], p.fresh_name(p.type(s.results[i]).pointer ? "ptr" : "acc")));
            p.name(body.params[i + 1], variables.back());
            p.line(fmt::format("{} = {}", variables.back(), p.argument(s.operands[kLoopBounds + i])));
          }
          // Triton counts down only by a step that it sees as a Python number.
          const std::string step =
              p.argument(s.operands[2], p.program().is_constant(s.operands[2]) ? Literals::Weak : Literals::Natural);
          const std::string range =
              fmt::format("{}, {}{}", p.argument(s.operands[0], Literals::Natural),
                          p.argument(s.operands[1], Literals::Natural), step == "1" ? "" : ", " + step);
          p.block(fmt::format("for {} in range({}):", p.name_counter(body.params[0]), range), body, variables);
        },
    .is_loop = true,
    .takes_windows = true,
};

// if(condition), with a region for each arm. Its results are what the arm that runs yields.
constexpr Op kIf{
    .name = "if",
    .infer =
        [](const Signature& s) {
          s.expect(1);
          require(s.operands[0] == Type{DType::I1}, "its condition is not an int1 scalar");
          require(s.yields[0] == s.yields[1], "its arms yield different types");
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
};

std::string assertion_message(const Statement& s) { return fmt::format("check {} failed", s.attrs.number("id")); }

// assert(condition): with `debug` on, the launch traps if any element is false.
constexpr Op kAssert{
    .name = "assert",
    .attrs = "id",
    .infer = [](const Signature& s) -> Types {
      s.expect(1);
      s.attrs.number("id");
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
          p.line(fmt::format("tl.device_assert({}, \"{}\")", p.argument(s.operands[0]), assertion_message(s)));
        },
    .has_effect = true,
};

constexpr std::array kOps{kFor, kIf, kAssert};

}  // namespace

std::span<const Op> control_ops() { return kOps; }

}  // namespace tridiff
