#include "harness/triage/wrong_op.h"

#include <algorithm>
#include <map>
#include <set>

#include "backends/simulator/cuda_sim.h"
#include "harness/triage/definitions.h"
#include "harness/triage/module_check.h"
#include "kernel/ttir/events.h"
#include "oracles/judge.h"
#include "support/text.h"

namespace tridiff {
namespace {

// Each element that a thread holds becomes a call of its own, so large tiles take long to compile.
constexpr std::int64_t kMostElementsOfThread = 2048;
constexpr std::size_t kMostPrints = 1 << 20;

// The module with a tt.print after each op, as far as that is possible.
struct Instrumented {
  Instrumented(const std::string& module, std::int64_t threads) : parsed(ttir::read_module(module)) {
    const char* end = std::to_address(module.end());
    for (const ttir::Operation* op : list_operations(parsed)) {
      ops[1 + static_cast<std::size_t>(std::count(module.data(), std::to_address(op->name.begin()), '\n'))] = op->name;
      // The model has one order of the elements, and the lowering may take another.
      if (op->has("allow_reorder") || op->name == "tt.cat") end = std::min(end, op->name.data());
    }
    is_complete = end == std::to_address(module.end());
    std::vector<std::string> prints;
    std::int64_t elements = 0;
    for (const Definition& definition : list_definitions(parsed, module)) {
      // The result of an asynchronous dot is not there before its wait.
      if (definition.op->name == "ttng.warp_group_dot" || definition.type.find('!') != std::string_view::npos) continue;
      const Type type = ttir::read_type(definition.type);
      elements += (count_of(type.shape) + threads - 1) / threads;
      is_complete &= elements <= kMostElementsOfThread;
      if (elements > kMostElementsOfThread || definition.type.data() >= end) break;
      prints.push_back(print_of(definition, prints.size()));
      definitions.push_back(definition);
      types.push_back(type);
    }
    text = with_probes(module, definitions, prints);
  }

  std::string op_of(std::size_t probe) const {
    const std::string_view name = definitions[probe].op->name;
    return std::string(name == "ttng.warp_group_dot_wait" ? "ttng.warp_group_dot" : name);
  }

  ttir::Module parsed;
  std::string text;
  std::vector<Definition> definitions;          // by the numbers of their probes
  Types types;                                  // likewise
  std::map<std::size_t, std::string_view> ops;  // by line; a combiner's ops have the name of their reduction
  bool is_complete;                             // the probes go on to the end
};

// What the model has for one execution of a probe in one program.
struct Expected {
  std::size_t order;  // among all
  TileRef tile;
};
using Place = std::pair<std::size_t, Grid>;  // a probe and a program

std::map<Place, std::vector<Expected>> model_values(const Case& c, const Compilation& compilation,
                                                    const std::string& text) {
  std::map<Place, std::vector<Expected>> values;
  std::size_t order = 0;
  expect(import_module(text, c, passed_params(compilation)), 0, [&](const Frame& frame, const Statement& s) {
    if (const std::optional<ttir::Event> event = ttir::event_of(s); event && event->kind == ttir::Event::Kind::Print)
      values[{event->number, frame.id()}].push_back({order++, frame.get(s.operands[0])});
  });
  return values;
}

// A print has the program's id, the element's indices, perhaps the prefix, and the value.
std::optional<WrongOp> first_wrong_print(const std::vector<ptx::Print>& prints, const Instrumented& probed,
                                         const std::map<Place, std::vector<Expected>>& values) {
  std::optional<WrongOp> found;
  std::size_t earliest = SIZE_MAX;
  std::map<std::tuple<ptx::Dimensions, ptx::Word, ptx::Word>, std::size_t> executions;
  for (const ptx::Print& print : prints) {
    const std::vector<std::string_view> parts = split(print.format, "#");
    if (parts.size() != 3) continue;
    const auto number = parse_number<std::size_t>(parts[1]);
    const auto [dtype, shape, pointer, window] = probed.types.at(number);
    if (print.arguments.size() != 4 + shape.size()) continue;
    const Grid program{static_cast<std::int64_t>(print.arguments[0]), static_cast<std::int64_t>(print.arguments[1]),
                       static_cast<std::int64_t>(print.arguments[2])};
    const std::size_t execution = executions[{print.block, print.thread, print.statement}]++;
    const auto tiles = values.find({number, program});
    if (tiles == values.end() || execution >= tiles->second.size() || tiles->second[execution].order >= earliest)
      continue;
    const auto& [order, tile] = tiles->second[execution];
    const std::span indices(print.arguments.begin() + 3, shape.size());
    std::size_t index = 0;
    for (std::size_t axis = 0; axis < shape.size(); ++axis)
      index = index * static_cast<std::size_t>(shape[axis]) + indices[axis];
    // printf widens a float, which does not keep the bits of a NaN.
    const bool is_widened = kStandardFloats.has(dtype);
    const Bits bits = is_widened ? encode(dtype, std::bit_cast<double>(print.arguments.back()))
                                 : print.arguments.back() & all_ones(dtype);
    if (index >= tile->size()) continue;
    const Allowed allowed = tile->allowed(index);
    if (allows(dtype, allowed, bits) || (is_widened && is_nan(dtype, bits) && is_nan(dtype, allowed.lo))) continue;
    earliest = order;
    const std::string name = probed.op_of(number);
    found = {name, fmt::format("The first wrong value is {}the result of {}: it is {}, and must be {}.",
                               shape.empty() ? "" : fmt::format("element [{}] of ", fmt::join(indices, ", ")), name,
                               describe(dtype, bits), describe(dtype, allowed))};
  }
  return found;
}

// All values are right. If memory is still wrong, that leaves the ops that write it.
std::optional<WrongOp> wrong_store(const Job& job, const Compilation& printing, const Instrumented& probed) {
  const std::optional<Failure> failure = judge(job.c, 0, expect(job.c, 0), simulate(job, printing).front());
  std::set<std::string_view> writers;
  for (const auto& [line, name] : probed.ops) {
    if (name == "tt.store" || name.starts_with("tt.atomic") || name.ends_with("local_to_global")) writers.insert(name);
  }
  if (!failure || !failure->mismatch || writers.size() != 1) return {};
  return WrongOp{std::string(*writers.begin()), "Each op's result is right, and yet memory is wrong."};
}

}  // namespace

std::optional<WrongOp> find_wrong_op(Compiler& compiler, const Job& job, const Compilation& compilation,
                                     const std::string& module) try {
  const Case& c = job.c;
  const Instrumented probed(module, std::int64_t{32} * c.options.num_warps);
  Compilation printing = compilation;
  printing.ptx = compiler.lower(job, probed.text);
  if (printing.ptx.empty()) return {};
  const ptx::Result result = trace_launch(job, printing, kMostPrints);
  if (auto wrong = first_wrong_print(result.prints, probed, model_values(c, compilation, probed.text))) return wrong;
  if (!probed.is_complete) return {};
  if (result.end == ptx::Result::End::Finished) return wrong_store(job, printing, probed);
  const auto stopped = probed.ops.upper_bound(result.source_line);
  if (stopped == probed.ops.begin()) return {};
  const std::string name(std::prev(stopped)->second);
  return WrongOp{name, fmt::format("The launch ends in the PTX of {}, and no value before that is wrong.", name)};
} catch (const Error& error) {
  if (dynamic_cast<const BadInput*>(&error) == nullptr && dynamic_cast<const ptx::Refusal*>(&error) == nullptr) throw;
  return {};
}

}  // namespace tridiff
