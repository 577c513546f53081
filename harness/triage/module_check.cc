#include "harness/triage/module_check.h"

#include <algorithm>

#include "harness/triage/inline_ptx.h"
#include "kernel/model/checked_memory.h"
#include "kernel/ttir/events.h"
#include "oracles/judge.h"
#include "support/json.h"

namespace tridiff {
namespace {

Allowed element_of(const Case& c, const Expectation& expected, std::size_t buffer, std::size_t i) {
  const Expectation::Contents& contents = expected.buffers[buffer];
  if (i < contents.written.size() && contents.written[i]) return contents.allowed.allowed(i);
  return Allowed::exact(initial_bits(c, 0, {buffer, static_cast<std::int64_t>(i)}));
}

// Empty if some launch could satisfy both.
std::string first_difference(const Case& c, const Expectation& source, const Expectation& module) {
  if (source.traps.certain && module.traps.possible.empty())
    return "the launch does not trap, although the source must";
  if (module.traps.certain && source.traps.possible.empty())
    return fmt::format("the launch traps with \"{}\", although the source does not", *module.traps.possible.begin());
  for (std::size_t buffer = 0; buffer < c.buffers.size() && source.traps.possible.empty(); ++buffer) {
    const DType type = c.buffers[buffer].dtype;
    for (std::size_t i = 0; i < std::max(source.buffers[buffer].written.size(), module.buffers[buffer].written.size());
         ++i) {
      const Allowed wanted = element_of(c, source, buffer, i);
      const Allowed got = element_of(c, module, buffer, i);
      if (!overlap(type, wanted, got)) {
        return fmt::format("element {} of {} is {}, where the source gives {}", i, buffer_name(c, buffer),
                           describe(type, got), describe(type, wanted));
      }
    }
  }
  return {};
}

bool rules_out(const Case& c, const Expectation& source, const Expectation& module, const Failure& failure) {
  if (failure.kind == FailureKind::OverflowCheck) {
    return source.traps.certain == module.traps.certain &&
           std::ranges::includes(source.traps.possible, module.traps.possible);
  }
  if (!failure.mismatch || failure.mismatch->index < 0) return true;
  const Mismatch& mismatch = *failure.mismatch;
  if (mismatch.index >= c.buffers[mismatch.buffer].size) return true;
  return !allows(c.buffers[mismatch.buffer].dtype,
                 element_of(c, module, mismatch.buffer, static_cast<std::size_t>(mismatch.index)), mismatch.actual);
}

// A dot of what tensor cores keep of its operands: 10 of the 23 bits of each fraction.
void run_truncated_dot(Frame& frame, const Statement& s) {
  constexpr Bits kKept = 0xFFFFE000;
  const std::vector<ValueId> ids{s.operands[0], s.operands[1]};
  const std::vector<TileRef> whole{frame.get(ids[0]), frame.get(ids[1])};
  for (std::size_t side = 0; side < 2; ++side) {
    Tile tile(whole[side]->size());
    for (std::size_t i = 0; i < tile.size(); ++i) {
      const Bits bits = whole[side]->bits()[i];
      const bool is_number = whole[side]->is_exact(i) && !is_nan(DType::F32, bits);
      tile.set(i, {is_number ? Allowed::exact(bits & kKept) : Allowed::any()});
    }
    frame.set(ids[side], std::move(tile));
  }
  kOpNamed<"dot">->run(frame, s);
  frame.set(ids, whole);
}

// An int8 dot whose sum with its accumulator saturates.
void run_saturated_dot(Frame& frame, const Statement& s) {
  const TileRef start = frame.get(s.operands[2], frame.type(s.results[0]).shape);
  Statement alone = s;
  alone.operands.pop_back();
  kOpNamed<"dot">->run(frame, alone);
  const TileRef product = frame.get(s.results[0]);
  Tile sums(product->size());
  for (std::size_t i = 0; i < sums.size(); ++i) {
    const Int sum = to_int(DType::I32, start->bits()[i]) + to_int(DType::I32, product->bits()[i]);
    const Bits bits = wrap(DType::I32, std::clamp<Int>(sum, INT32_MIN, INT32_MAX));
    sums.set(i, {start->is_exact(i) && product->is_exact(i) ? Allowed::exact(bits) : Allowed::any()});
  }
  frame.set(s.results[0], std::move(sums));
}

constexpr Op kTruncatedDot{.name = "truncated_dot", .run = run_truncated_dot};
constexpr Op kSaturatedDot{.name = "saturated_dot", .run = run_saturated_dot};

Case with_lossy_dots(Case module) {
  walk(module.program.kernel, [&](Statement& s) {
    if (is_op<"dot">(s.op) && s.operands.size() == 3 && module.program.type(s.results[0]).dtype == DType::I32)
      s.op = &kSaturatedDot;
    if (!is_op<"dot">(s.op) || !s.attrs.has("input_precision") || s.attrs.text("input_precision") != "tf32") return;
    s.op = &kTruncatedDot;
    s.attrs.items["input_precision"] = "ieee";
  });
  return module;
}

// A pass may compute ahead what the hardware does not mind, so only undefined behaviour that fits the failure counts.
bool may_explain(const ProvenUndefined& error, const Case& c, const Failure& failure) {
  if (failure.kind == FailureKind::Fault || failure.kind == FailureKind::StrayWrite) return true;
  if (const auto* const access = dynamic_cast<const OutOfBounds*>(&error))
    return failure.mismatch && access->buffer < c.buffers.size();
  return dynamic_cast<const ProvenRace*>(&error) != nullptr && failure.signature == race_in("global memory").signature;
}

ModuleVerdict check(const Case& c, const Expectation& expected, const Failure& failure,
                    const std::function<Case()>& import) try {
  const Expectation module = expect(import(), 0);
  if (std::string difference = first_difference(c, expected, module); !difference.empty())
    return {ModuleVerdict::Kind::Wrong, std::move(difference)};
  if (rules_out(c, expected, module, failure)) return {ModuleVerdict::Kind::Right};
  return {ModuleVerdict::Kind::Unclear, "the model allows it both the right result and the wrong one"};
} catch (const ttir::Deadlock& error) {
  if (failure.kind != FailureKind::Hang) return {ModuleVerdict::Kind::Unclear, error.what()};
  return {ModuleVerdict::Kind::Wrong, error.what(), Flaw::Deadlock};
} catch (const ProvenUndefined& error) {
  if (!may_explain(error, c, failure)) return {ModuleVerdict::Kind::Unclear, error.what()};
  return {ModuleVerdict::Kind::Wrong,
          fmt::format("the kernel has undefined behaviour that the source has not: {}", error.what())};
} catch (const BadInput& error) {
  return {ModuleVerdict::Kind::Unclear, error.what()};
}

}  // namespace

std::vector<std::size_t> passed_params(const Compilation& compilation) {
  return Json::parse(compilation.launch).at("passed");
}

Case import_module(std::string_view generic, const Case& c, const std::vector<std::size_t>& passed, OpenOrder order) {
  Case module = import_optimized(generic, c, passed, order);
  simulate_inline_ptx(module.program);
  return module;
}

Flaw compare_accesses(const Case& c, const std::string& right, const std::string& wrong,
                      const std::vector<std::size_t>& passed) try {
  const Expectation before = expect(import_module(right, c, passed), 0);
  const Expectation after = expect(import_module(wrong, c, passed), 0);
  Flaw flaw = Flaw::WrongValue;
  for (std::size_t i = 0; i < c.buffers.size(); ++i) {
    const Expectation::Contents& old = before.buffers[i];
    if (old.written != after.buffers[i].written) return Flaw::WrongStore;
    if (old.first != after.buffers[i].first || old.last != after.buffers[i].last) flaw = Flaw::WrongLoad;
  }
  return flaw;
} catch (const OutOfBounds& error) {
  return error.is_load ? Flaw::WrongLoad : Flaw::WrongStore;
} catch (const BadInput&) {
  return Flaw::Unknown;
}

// IR that leaves a choice is wrong if one of the choices is.
ModuleVerdict check_module(const Case& c, const Expectation& expected, const Failure& failure,
                           const std::string& generic, const std::vector<std::size_t>& passed) {
  const auto has = [&](std::string_view text) { return generic.find(text) != std::string::npos; };
  ModuleVerdict usual = check(c, expected, failure, [&] { return import_module(generic, c, passed); });
  if (usual.kind == ModuleVerdict::Kind::Unclear && (has("tt.dot") || has("warp_group_dot") || has("tc_gen5_mma"))) {
    const ModuleVerdict lossy =
        check(c, expected, failure, [&] { return with_lossy_dots(import_module(generic, c, passed)); });
    if (lossy.kind == ModuleVerdict::Kind::Wrong) {
      return {
          ModuleVerdict::Kind::Wrong,
          "a tf32 dot may drop the low bits of its operands and an int8 dot may saturate, and then " + lossy.detail};
    }
  }
  if (usual.kind != ModuleVerdict::Kind::Right || !has("allow_reorder")) return usual;
  ModuleVerdict reversed =
      check(c, expected, failure, [&] { return import_module(generic, c, passed, OpenOrder::Reverse); });
  if (reversed.kind == ModuleVerdict::Kind::Wrong)
    reversed.detail = "a reshape may reorder its elements, and if it reverses them, " + reversed.detail;
  return reversed;
}

}  // namespace tridiff
