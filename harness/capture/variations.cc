#include "harness/capture/variations.h"

#include <algorithm>
#include <cmath>

#include "fuzzers/generator/choices.h"
#include "fuzzers/generator/values.h"
#include "harness/capture/assess.h"
#include "harness/capture/case_files.h"
#include "harness/reduce/passes.h"
#include "kernel/case_file/case_file.h"
#include "kernel/edits/edit.h"
#include "kernel/ops/elementwise.h"
#include "kernel/program/own_source.h"
#include "kernel/program/verify.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr int kVersion = 1;  // of what vary() gives
// A real kernel's programs are alike, and its tensors large. These keep a case quick.
constexpr std::int64_t kProgramsPerAxis = 4;
constexpr std::int64_t kElementsOfAllSets = 1 << 18;

void vary_options(Case& c, Choices& choices) {
  // Triton refuses to specialize warps that are no whole warp group.
  int least_warps = 1;
  walk(c.program.kernel, [&](const Statement& s) { least_warps = s.attrs.flag("warp_specialize") ? 4 : least_warps; });
  c.options.num_warps = std::max(least_warps, choices.pick({1, 2, 4, 8, 16}));
  c.options.num_stages = choices.pick({1, 2, 3, 4, 5});
  c.options.fp_fusion = choices.percent(70);
}

// Sizes and strides are among them, so smaller ones tend to stay in bounds.
void vary_scalar(Case& c, Choices& choices) {
  if (c.params().empty()) return;
  const std::size_t i = choices.below(c.params().size());
  const Type& type = c.program.type(c.params()[i]);
  Bits& bits = c.inputs[0].scalars[i];
  if (type.is(kFloats)) bits = draw_value(type.dtype, Fill::Ordinary, choices.bits());
  if (type.is(kIntegers) && to_int(type.dtype, bits) > 1)
    bits -= 1 + choices.below(choices.percent(50) ? bits : std::min<Bits>(bits, 17));
}

// Moves a buffer's pointers off their alignment.
void shift_buffer(Case& c, Choices& choices) {
  if (c.buffers.empty()) return;
  const std::size_t b = choices.below(c.buffers.size());
  const std::int64_t shift = choices.pick({1, 2, 4});
  c.buffers[b].size += shift;
  std::vector<Bits>& data = c.inputs[0].buffers[b];
  if (!data.empty()) data.insert(data.begin(), static_cast<std::size_t>(shift), 0);
  for (Binding& binding : c.bindings) binding.offset += binding.buffer == b ? shift : 0;
}

Statement* pick_statement(Case& c, Choices& choices, bool (*wanted)(const Statement&)) {
  std::vector<Statement*> statements;
  walk(c.program.kernel, [&](Statement& statement) {
    if (wanted(statement)) statements.push_back(&statement);
  });
  return statements.empty() ? nullptr : choices.pick(statements);
}

void swap_op(Case& c, Choices& choices) {
  Statement* const statement =
      pick_statement(c, choices, [](const Statement& s) { return s.op->family != Family::None; });
  if (statement == nullptr) return;
  const DType type = c.program.type(statement->operands[0]).dtype;
  std::vector<const Op*> siblings;
  for (const Op* op : all_ops()) {
    const bool same_arity = op->elementwise == nullptr || op->elementwise->arity == statement->operands.size();
    if (op->family == statement->op->family && op->types.has(type) && same_arity) siblings.push_back(op);
  }
  if (!siblings.empty()) statement->op = choices.pick(siblings);
}

void tune_loop(Case& c, Choices& choices) {
  Statement* const loop = pick_statement(c, choices, [](const Statement& s) { return is_op<"for">(s.op); });
  if (loop == nullptr) return;
  const std::string name = choices.pick({"num_stages", "loop_unroll_factor", "flatten", "disable_licm"});
  loop->attrs.items[name] = name == "flatten" || name == "disable_licm" ? 1 : choices.between(1, 4);
}

void simplify(Case& c, Choices& choices) {
  const std::vector<Edit> edits =
      choices.pick<Pass>({shrink_shapes, drop_extras, bypass_values, use_ordinary_types})(c);
  if (!edits.empty()) choices.pick(edits)(c);
}

// Integers are often indices, so they only change places.
InputSet vary_data(const Case& c, Choices& choices) {
  InputSet input = c.inputs[0];
  const Fill fill = choices.pick({Fill::Small, Fill::Small, Fill::Ordinary, Fill::Edges});
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const DType type = c.buffers[b].dtype;
    if (!is_float(type) || fill == Fill::Edges) choices.shuffle(input.buffers[b]);
    if (!is_float(type)) continue;
    for (Bits& bits : input.buffers[b]) {
      if (fill != Fill::Edges || choices.below(256) == 0) bits = draw_value(type, fill, choices.bits());
    }
  }
  return input;
}

// Keeps the change only if the case stays valid, and still writes something.
void attempt(Case& c, const Edit& change) {
  try {
    Case changed = c;
    change(changed);
    infer_types(changed.program);
    verify(changed);
    if (expect(changed, 0).written != 0) c = std::move(changed);
  } catch (const BadInput&) {
    return;
  }
}

}  // namespace

Case vary(const Case& from, std::uint64_t seed, std::size_t input_sets) {
  Choices choices(seed);
  Case c = without_source(from.with_input(choices.below(from.inputs.size())));
  if (choices.percent(90)) {
    attempt(c, [](Case& changed) {
      for (std::int64_t& size : changed.grid) size = std::min(size, kProgramsPerAxis);
    });
  }
  if (choices.percent(75)) vary_options(c, choices);
  for (std::int64_t changes = choices.between(0, 3); changes > 0; --changes) {
    const auto change = choices.pick({vary_scalar, shift_buffer, swap_op, tune_loop, simplify});
    attempt(c, [&](Case& changed) { change(changed, choices); });
  }
  std::int64_t elements = 1;
  for (const Buffer& buffer : c.buffers) elements += buffer.size;
  std::vector<InputSet> sets;
  for (std::size_t n = 0; n < std::clamp<std::size_t>(kElementsOfAllSets / elements, 1, input_sets); ++n) {
    Case one = c;
    attempt(one, [&](Case& changed) { changed.inputs[0] = vary_data(c, choices); });
    sets.push_back(std::move(one.inputs[0]));
  }
  c.inputs = std::move(sets);
  return c;
}

CaseSource variations_of(const std::vector<std::string>& paths, std::size_t input_sets,
                         const std::function<void(std::string_view)>& say) {
  std::vector<std::filesystem::path> files;
  std::vector<bool> captured;
  std::string identity = fmt::format("variations {}", kVersion);
  for (const std::filesystem::path& file : find_cases(paths)) {
    const Case c = load_case(file);
    const Assessment assessment = assess(c);
    if (!assessment.undefined.empty()) say(fmt::format("Leaving out {}: {}.", file.string(), assessment.undefined));
    if (!assessment.unjudged.empty()) say(fmt::format("Leaving out {}: {}.", file.string(), assessment.unjudged));
    if (!assessment.undefined.empty() || !assessment.unjudged.empty()) continue;
    files.push_back(file);
    captured.push_back(c.source != nullptr);
    identity = stable_hash(case_text(c).append(identity));
  }
  if (files.empty()) throw BadInput("--from has no case that the model can judge");
  return {identity,
          [=](std::uint64_t seed, std::uint64_t index) {
            const std::filesystem::path& file = files[index % files.size()];
            Case c = vary(load_case(file), mix(seed, index), input_sets);
            // A report tells the variations of captured kernels by these first words.
            c.note = fmt::format("{} {}, seed {}, index {}",
                                 captured[index % files.size()] ? "a variation of" : "varied from",
                                 file.filename().string(), seed, index);
            return c;
          },
          [=](std::uint64_t index) { return captured[index % captured.size()]; }};
}

}  // namespace tridiff
