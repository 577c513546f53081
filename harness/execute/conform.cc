#include "harness/execute/conform.h"

#include <algorithm>

#include "harness/execute/trial.h"
#include "kernel/case_file/case_file.h"
#include "support/process_table.h"

namespace tridiff {
namespace {

// Copies from a pointer that is not aligned, in each of two input sets.
constexpr std::string_view kCopy = R"({{"format": "tridiff-case", "version": 2,
  "buffers": [{{"type": "{0}", "size": 5}}, {{"type": "{0}", "size": 4}}],
  "params": [{{"name": "in", "type": "*{0}", "buffer": 0, "offset": 1}}, {{"name": "out", "type": "*{0}", "buffer": 1}}],
  "body": [
    {{"let": ["r: int32[4]"], "op": "arange", "shape": [4], "start": 0}},
    {{"let": ["from: *{0}[4]"], "op": "addptr", "args": ["in", "r"]}},
    {{"let": ["x: {0}[4]"], "op": "load", "args": ["from"]}},
    {{"let": ["to: *{0}[4]"], "op": "addptr", "args": ["out", "r"]}},
    {{"op": "store", "args": ["to", "x"]}}],
  "inputs": [{{"scalars": {{}}, "buffers": ["0 1 0 0 1", null]}}, {{"scalars": {{}}, "buffers": ["1 0 {1:x} 1 0", null]}}]}})";

// Each program of a grid of three axes stores its number, and every kind of scalar argument.
constexpr std::string_view kArguments = R"({"format": "tridiff-case", "version": 2, "grid": [2, 3, 2],
  "buffers": [{"type": "int64", "size": 12}, {"type": "fp32", "size": 12}],
  "params": [{"name": "one", "type": "int32"}, {"name": "sums", "type": "*int64", "buffer": 0},
             {"name": "negative", "type": "int32"}, {"name": "real", "type": "fp32"}, {"name": "wide", "type": "int64"},
             {"name": "reals", "type": "*fp32", "buffer": 1}],
  "body": [
    {"let": ["x: int32"], "op": "program_id", "axis": 0},
    {"let": ["y: int32"], "op": "program_id", "axis": 1},
    {"let": ["z: int32"], "op": "program_id", "axis": 2},
    {"let": ["row: int32"], "op": "mul", "args": ["y", "2: int32"]},
    {"let": ["plane: int32"], "op": "mul", "args": ["z", "6: int32"]},
    {"let": ["place: int32"], "op": "add", "args": ["row", "plane"]},
    {"let": ["n: int32"], "op": "add", "args": ["place", "x"]},
    {"let": ["a: int32"], "op": "add", "args": ["n", "one"]},
    {"let": ["b: int32"], "op": "mul", "args": ["a", "negative"]},
    {"let": ["c: int64"], "op": "cast", "args": ["b"], "to": "int64"},
    {"let": ["d: int64"], "op": "add", "args": ["c", "wide"]},
    {"let": ["to_sum: *int64"], "op": "addptr", "args": ["sums", "n"]},
    {"op": "store", "args": ["to_sum", "d"]},
    {"let": ["to_real: *fp32"], "op": "addptr", "args": ["reals", "n"]},
    {"op": "store", "args": ["to_real", "real"]}],
  "inputs": [{"scalars": {"one": "1", "negative": "-7", "real": "0.15625", "wide": "1099511627779"}, "buffers": [null, null]}]})";

// Each of its scalars can make it go wrong in one way. It stores what `spare` holds already, so that
// a store which goes elsewhere leaves nothing else amiss.
constexpr std::string_view kMisbehaving = R"({"format": "tridiff-case", "version": 2,
  "buffers": [{"type": "int32", "size": 8}, {"type": "int32", "size": 8}, {"type": "int32", "size": 1}],
  "params": [{"name": "bias", "type": "int32"}, {"name": "limit", "type": "int32"}, {"name": "shift", "type": "int64"},
             {"name": "turns", "type": "int32"}, {"name": "in", "type": "*int32", "buffer": 0},
             {"name": "out", "type": "*int32", "buffer": 1}, {"name": "spare", "type": "*int32", "buffer": 2}],
  "body": [
    {"let": ["r: int32[8]"], "op": "arange", "shape": [8], "start": 0},
    {"let": ["from: *int32[8]"], "op": "addptr", "args": ["in", "r"]},
    {"let": ["x: int32[8]"], "op": "load", "args": ["from"]},
    {"let": ["y: int32[8]"], "op": "for", "args": ["0: int32", "turns", "1: int32", "x"], "regions": [
      {"params": ["i: int32", "a: int32[8]"], "body": [
        {"let": ["e: int32[8]"], "op": "for", "args": ["0: int32", "turns", "1: int32", "a"], "regions": [
          {"params": ["j: int32", "b: int32[8]"], "body": [
            {"let": ["c: int32[8]"], "op": "add", "args": ["b", "x"]},
            {"let": ["d: int32[8]"], "op": "xor", "args": ["c", "r"]}], "yield": ["d"]}]}], "yield": ["e"]}]},
    {"let": ["z: int32[8]"], "op": "add", "args": ["y", "bias"]},
    {"let": ["mask: int1[8]"], "op": "lt", "args": ["r", "limit"]},
    {"let": ["to: *int32[8]"], "op": "addptr", "args": ["out", "r"]},
    {"op": "store", "args": ["to", "z", "mask"]},
    {"let": ["far: *int32"], "op": "addptr", "args": ["spare", "shift"]},
    {"op": "store", "args": ["far", "7: int32"]}],
  "inputs": [{"scalars": {"bias": "2", "limit": "8", "shift": "0", "turns": "3"}, "buffers": ["1 2 3 5 8 d 15 22", null, "7"]}]})";

struct Sabotage {
  std::string_view name;
  std::size_t scalar;  // of kMisbehaving's parameters
  Bits value;
  FailureKind shows_as;
};

constexpr std::array kSabotages{
    Sabotage{"a wrong value", 0, 3, FailureKind::WrongResult},
    Sabotage{"a missing write", 1, 7, FailureKind::WrongResult},
    Sabotage{"a launch that writes nothing", 1, 0, FailureKind::WrongResult},
    Sabotage{"a stray write", 2, 2, FailureKind::StrayWrite},
    Sabotage{"a fault", 2, Bits{1} << 46, FailureKind::Fault},
    Sabotage{"a hang", 3, Bits{1} << 30, FailureKind::Hang},
};

std::string what_happened(const Trial& trial) {
  if (!trial.failure)
    return trial.passed() ? "it passes" : "skipped: " + trial.outcomes.back().skip.text(trial.backend->name());
  const Failure& failure = *trial.failure;
  return fmt::format("{}: {}", name_of(failure.kind), failure.signature.empty() ? failure.rule : failure.signature);
}

Check check_right(Backend& backend, std::string name, const Case& c) {
  const std::vector<std::size_t> sets = c.all_sets();
  const Trial trial = try_case(backend, {c, sets}, expect_all(c));
  return {std::move(name), trial.passed(), trial.passed() ? "" : what_happened(trial)};
}

}  // namespace

void check_conformance(Backend& backend, const Target& target, const std::function<void(const Check&)>& report) {
  for (const DType type : target.types.list()) {
    // A pattern with its top and bottom bits set is a number in every type.
    const Case copy = parse_case(fmt::format(kCopy, name_of(type), sign_bit(type) | 1));
    if (target.offers(copy)) report(check_right(backend, fmt::format("copies {}", name_of(type)), copy));
  }
  report(check_right(backend, "passes scalars and a grid of three axes", parse_case(kArguments)));

  const Case honest = parse_case(kMisbehaving);
  report(check_right(backend, "runs the kernel that is made to go wrong next", honest));
  for (const Sabotage& sabotage : kSabotages) {
    Case wrong = honest;
    wrong.inputs[0].scalars[sabotage.scalar] = sabotage.value;
    const std::set<int> before = descendants();
    const Trial trial = try_case(backend, {wrong, {0}, {}, time_limit_for({sabotage.shows_as})}, expect_all(honest));
    // The interpreter is slow by design, so there a kernel that does not end is a counted skip.
    const bool noticed = backend.is_interpreter() && sabotage.shows_as == FailureKind::Hang
                             ? trial.outcomes.back().ran_out_of_time()
                             : trial.failure && trial.failure->kind == sabotage.shows_as;
    report({fmt::format("notices {}", sabotage.name), noticed, what_happened(trial)});
    if (sabotage.shows_as != FailureKind::Fault && sabotage.shows_as != FailureKind::Hang) continue;
    report(check_right(backend, fmt::format("works again after {}", sabotage.name), honest));
    if (backend.info().simulates()) continue;  // which has no process to lose
    const std::set<int> after = descendants();
    const bool replaced = !std::ranges::includes(after, before) && !std::ranges::includes(before, after);
    report({fmt::format("replaces the process after {}", sabotage.name), replaced,
            fmt::format("processes {} before, {} after", fmt::join(before, " "), fmt::join(after, " "))});
  }
}

}  // namespace tridiff
