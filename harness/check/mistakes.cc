#include "harness/check/mistakes.h"

#include <algorithm>
#include <utility>

#include "harness/capture/assess.h"
#include "harness/check/comparison.h"
#include "kernel/edits/edit.h"
#include "kernel/ops/unprinted.h"

namespace tridiff {
namespace {

using Choice = Variation::Choice;
using StopKind = Expected::Stop::Kind;

// The first and the last few, which are enough to run again.
std::vector<std::int64_t> few_of(std::vector<std::int64_t> programs) {
  constexpr std::ptrdiff_t kFromEachEnd = 2;
  std::ranges::sort(programs);
  programs.erase(std::ranges::unique(programs).begin(), programs.end());
  if (std::ssize(programs) > 2 * kFromEachEnd)
    programs.erase(programs.begin() + kFromEachEnd, programs.end() - kFromEachEnd);
  return programs;
}

class Diagnoser {
 public:
  Diagnoser(LaunchModel& model, const Expected& expected)
      : model_(model), launch_(model.launch()), expected_(expected) {}

  Diagnosis run() {
    for (const auto step : {&Diagnoser::wrapped_offset, &Diagnoser::outside_read, &Diagnoser::unwritten_read,
                            &Diagnoser::undefined_behaviour, &Diagnoser::undefined_lane, &Diagnoser::weightless_nan,
                            &Diagnoser::conflicting_stores}) {
      if (found_.mistake.empty()) found_.mistake = (this->*step)();
    }
    found_.is_harmful = expected_.stop && expected_.stop->kind >= StopKind::FarOutOfBounds;
    found_.is_endless = expected_.stop && expected_.stop->kind == StopKind::Endless;
    return found_;
  }

 private:
  std::string place(int line) const { return launch_.kernel.place(line); }
  const Expected::Odd& odd(OddRead::Kind kind) const { return expected_.odd_reads.at(static_cast<std::size_t>(kind)); }
  std::string element(const OddRead& read) const { return launch_.element_text(read.address, read.type, read.param); }

  std::string wrapped_offset() {
    std::vector<std::int64_t> programs;
    programs.reserve(expected_.wrapped_offsets.size());
    for (const Sighting& each : expected_.wrapped_offsets) programs.push_back(each.program);
    if (programs.empty() || (expected_.stop && expected_.stop->kind <= StopKind::OpenValue)) return {};
    const std::optional<Expected::Stop> stop = model_.run(few_of(programs), {.spoils_wrapped_offsets = true}).stop;
    if (!stop || stop->kind != StopKind::OpenValue) return {};
    const auto wrap = std::ranges::find(expected_.wrapped_offsets, stop->program, &Sighting::program);
    if (wrap == expected_.wrapped_offsets.end()) return {};
    return fmt::format(
        "An offset overflows int32 and wraps in {}, at {}. The access at {} then goes to the wrong address. Cast the "
        "program id or the index with .to(tl.int64) before it is multiplied.",
        launch_.program_text(wrap->program), place(wrap->line), place(stop->line));
  }

  // What becomes of the output when such elements are replaced.
  struct Dependence {
    bool on_value = false;
    bool on_being_finite = false;
  };

  // A copy of what nothing wrote is just as unwritten, and is caught where it is used.
  static bool is_unwritten_copy(OddRead::Kind kind, const Write& write) {
    return kind == OddRead::Kind::Unwritten && write.value == Allowed::exact(kUnwritten & all_ones(write.type));
  }

  // A few of the programs that read such elements. Many may read them and only one use them, so that one is sought.
  std::vector<std::int64_t> suspects(OddRead::Kind kind) {
    const std::vector<std::int64_t>& readers = odd(kind).programs;
    std::vector<std::int64_t> few = few_of(readers);
    if (few.size() == readers.size() || kind == OddRead::Kind::Nan || expected_.stop || expected_.in_order) return few;
    const Expected other = model_.run(readers, {.substitute = Substitute{kind, false}});
    if (other.stop) return {other.stop->program};
    for (const Write& write : other.writes) {
      const auto real = std::ranges::lower_bound(expected_.writes, write.address, {}, &Write::address);
      const bool is_alike = real != expected_.writes.end() && real->address == write.address &&
                            (is_unwritten_copy(kind, *real) || overlap(write.type, real->value, write.value));
      if (write.kind == Write::Kind::Store && !is_alike) {
        few.push_back(write.program);
        std::ranges::sort(few);
        few.erase(std::ranges::unique(few).begin(), few.end());
        break;
      }
    }
    return few;
  }

  // Where ranges leave an element unknown, it goes on with single values.
  Dependence dependence_on(OddRead::Kind kind, Choice choice = Choice::Range) {
    if (odd(kind).programs.empty()) return {};
    const std::vector<std::int64_t> programs = suspects(kind);
    const Expected real = model_.run(programs, {.choice = choice});
    const Expected first = model_.run(programs, {.choice = choice, .substitute = Substitute{kind, false}});
    const Expected second = model_.run(programs, {.choice = choice, .substitute = Substitute{kind, true}});
    if (real.stop && first.stop && second.stop) return {};
    const auto is_alike = [&](const Expected& other) {
      return !other.stop && std::ranges::equal(real.writes, other.writes, {}, &Write::address, &Write::address);
    };
    if (real.stop || !is_alike(first) || !is_alike(second)) return {true};
    Dependence found;
    bool has_unknown = false;
    for (std::size_t i = 0; i < real.writes.size(); ++i) {
      const Write& write = real.writes[i];
      const Allowed& a = first.writes[i].value;
      const Allowed& b = second.writes[i].value;
      if (is_unwritten_copy(kind, write)) continue;
      has_unknown |= a.is_unknown() || b.is_unknown();
      const bool is_rounding = choice != Choice::Range && b.is_exact() && is_within_tolerance(write.type, a, b.lo);
      found.on_value |= !overlap(write.type, a, b) && !is_rounding;
      const auto is_number = [&](const Allowed& value) {
        return !value.is_unknown() && !value.or_nan && !is_nan(write.type, value.lo);
      };
      found.on_being_finite |= !is_number(write.value) && is_number(a) && is_number(b);
    }
    const bool is_open = has_unknown && choice == Choice::Range && !found.on_value && !found.on_being_finite;
    return is_open && kind != OddRead::Kind::Nan ? dependence_on(kind, Choice::Middle) : found;
  }

  // Such elements may be read from several tensors, and matter in only some.
  const OddRead& culprit(OddRead::Kind kind) {
    const std::vector<std::int64_t> programs = suspects(kind);
    const Expected real = model_.run(programs, {.choice = Choice::Middle});
    for (const OddRead& read : odd(kind).firsts) {
      const Expected other =
          model_.run(programs, {.choice = Choice::Middle, .substitute = Substitute{kind, false, read.param}});
      if (!std::ranges::equal(real.writes, other.writes, {}, &Write::value, &Write::value)) return read;
    }
    return odd(kind).firsts.front();
  }

  std::string outside_read() {
    const auto [on_value, on_being_finite] = dependence_on(OddRead::Kind::Outside);
    if (!on_value && !on_being_finite) return {};
    const OddRead& read = culprit(OddRead::Kind::Outside);
    const Argument& tensor = launch_.arguments.at(read.param);
    return fmt::format(
        "The output depends on {}, which lies in the same allocation but is no part of the tensor: {} has {}. It is "
        "read at {}. Use the tensor's strides, pass {}.contiguous(), or mask the load.",
        element(read), tensor.name, tensor.layout, place(read.line), tensor.name);
  }

  // A launch that loads, and finds nothing else, is there to be compiled or timed.
  std::string unwritten_read() {
    const auto loads = [](const Statement* each) {
      return each->op->reads_memory && each->op->family != Family::Atomic;
    };
    if (!expected_.has_read_written && std::ranges::any_of(list_statements(model_.program()), loads)) return {};
    const auto [on_value, on_being_finite] = dependence_on(OddRead::Kind::Unwritten);
    if (!on_value && !on_being_finite) return {};
    const OddRead& read = culprit(OddRead::Kind::Unwritten);
    return fmt::format(
        "The output depends on {}, which nothing has written since torch.empty made it. It is read at {}. Mask the "
        "access, or make the tensor with torch.zeros.",
        element(read), place(read.line));
  }

  std::string weightless_nan() {
    if (expected_.stop) return {};
    const auto [on_value, on_being_finite] = dependence_on(OddRead::Kind::Nan);
    if (on_value || !on_being_finite) return {};
    const OddRead& read = culprit(OddRead::Kind::Nan);
    return fmt::format(
        "The output is NaN because {} is. It is read at {}. No finite value there would change the output, so it "
        "probably has a weight of zero; but 0 * NaN is NaN. Mask the load, with other=0.",
        element(read), place(read.line));
  }

  std::string undefined_behaviour() {
    if (expected_.traps.certain) {
      return fmt::format("An assertion of the kernel fails: {}.", fmt::join(expected_.traps.possible, "; or "));
    }
    if (!expected_.stop || expected_.stop->kind < StopKind::Undefined) return {};
    const Expected::Stop& stop = *expected_.stop;
    if (stop.kind == StopKind::Endless)
      return fmt::format("The loop at {} never ends in {}: {}.", place(stop.line), launch_.program_text(stop.program),
                         stop.text);
    if (stop.kind == StopKind::Undefined) {
      return fmt::format("It has undefined behaviour in {}, at {}: {}.", launch_.program_text(stop.program),
                         place(stop.line), stop.text);
    }
    return fmt::format("{}. That is in {}, at {}. Check the mask and the offsets there.", stop.text,
                       launch_.program_text(stop.program), place(stop.line));
  }

  std::string undefined_lane() {
    std::vector<std::int64_t> programs;
    if (expected_.stop && expected_.stop->kind == StopKind::OpenValue) programs.push_back(expected_.stop->program);
    for (const Write& write : expected_.writes) {
      if (expected_.stop || !write.value.is_unknown()) continue;
      if (write.kind != Write::Kind::Store) {
        programs = expected_.programs;  // any of them may have added what is undefined
        break;
      }
      if (programs.empty() || std::cmp_not_equal(programs.back(), write.program)) programs.push_back(write.program);
    }
    if (programs.empty()) return {};
    programs = few_of(programs);
    std::vector<const Statement*> opaque;
    std::vector<const Statement*> holes;
    for (const Statement* statement : list_statements(model_.program())) {
      if (statement->op == &kOpaque) opaque.push_back(statement);
      if (lacks_other(*statement) || statement->op == &kQuotient) holes.push_back(statement);
    }
    const auto open_with = [&](std::span<const Statement* const> filled) -> std::optional<std::int64_t> {
      const Expected again = model_.run(programs, {.choice = Choice::Middle, .filled = {filled.begin(), filled.end()}});
      if (again.stop && again.stop->kind <= StopKind::OpenValue) return {};
      return std::ranges::count_if(again.writes, [](const Write& write) { return write.value.is_unknown(); });
    };
    if (const Statement* const cause = find_used_hole(opaque, open_with))
      found_.opaque_op = fmt::format("{}, at {}", cause->attrs.text("why"), place(cause->line));
    const Statement* const hole = find_used_hole(holes, open_with);
    if (hole == nullptr) return {};
    const std::string_view what = expected_.stop ? "An address, a mask or a branch" : "The output";
    if (hole->op == &kQuotient)
      return fmt::format("{} depends on an integer division by zero, at {}.", what, place(hole->line));
    return fmt::format(
        "{} depends on lanes that the load at {} leaves out, and whose values are undefined. Give the load {}.", what,
        place(hole->line), is_op<"load">(hole->op) ? "other=" : "padding_option=");
  }

  std::string conflicting_stores() {
    if (!expected_.conflict || expected_.stop) return {};
    const auto& [first, second] = *expected_.conflict;
    const auto store = [&](const Write& write) {
      return fmt::format("{} stores {} at {}", launch_.program_text(write.program), describe(write.type, write.value),
                         place(write.line));
    };
    return fmt::format(
        "Two stores to {} race: {}, and {}. Give each element one writer, or use an atomic.",
        launch_.element_text(first.address, first.type, first.param), store(first),
        first.program == second.program ? "another lane stores " + describe(second.type, second.value) : store(second));
  }

  LaunchModel& model_;
  const ScriptLaunch& launch_;
  const Expected& expected_;
  Diagnosis found_;
};

}  // namespace

Diagnosis diagnose_launch(LaunchModel& model, const Expected& expected) { return Diagnoser(model, expected).run(); }

std::string false_hint_text(const ScriptLaunch& launch, const Sighting& hint) {
  return fmt::format(
      "A hint (tl.multiple_of, tl.max_contiguous or tl.max_constancy) is false in {}, about the value that is computed "
      "at {}.",
      launch.program_text(hint.program), launch.kernel.place(hint.line));
}

}  // namespace tridiff
