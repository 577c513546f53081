#include "harness/triage/wrong_op.h"

#include <algorithm>
#include <map>
#include <set>

#include "backends/simulator/cuda_sim.h"
#include "harness/triage/module_check.h"
#include "kernel/program/op.h"
#include "kernel/ttir/import.h"
#include "kernel/ttir/syntax.h"
#include "oracles/judge.h"
#include "support/text.h"

namespace tridiff {
namespace {

// Each element that a thread holds becomes a call of its own, so large tiles take long to compile.
constexpr std::int64_t kMostElementsOfThread = 2048;
constexpr std::size_t kMostPrints = 1 << 20;

struct Probe {
  std::string_view op;
  Type type;
};

// The module with a tt.print after each op. Each print shares the op's last line, so the lines keep their numbers.
class Probed {
 public:
  Probed(const std::string& module, std::int64_t threads) : module_(module), threads_(threads) {
    const ttir::Module parsed = ttir::read_module(module);
    for (const ttir::Operation& function : parsed.functions) visit(function);
    text += module_.substr(copied_);
  }

  std::string text;
  std::vector<Probe> probes{{}};                // by their numbers, from 1
  std::map<std::size_t, std::string_view> ops;  // by line; a combiner's ops have the name of their reduction
  bool is_complete = true;                      // the probes go on to the end

 private:
  std::size_t line_of(std::string_view part) const {
    return 1 + static_cast<std::size_t>(
                   std::ranges::count(std::string_view(module_).substr(0, part.data() - module_.data()), '\n'));
  }

  void visit(const ttir::Operation& op) {
    ops[line_of(op.name)] = op.name;
    const bool has_body = op.name.starts_with("scf.") || op.name == "tt.func";
    for (const ttir::Blocks& blocks : has_body ? op.regions : std::vector<ttir::Blocks>()) {
      for (const ttir::Block& block : blocks) {
        for (const ttir::Operation& inner : block.operations) visit(inner);
      }
    }
    // The model has one order of the elements, and the lowering may take another.
    is_complete &= !op.has("allow_reorder") && op.name != "tt.cat";
    // The result of an asynchronous dot is not there before its wait.
    if (op.name == "arith.constant" || op.name == "ub.poison" || op.name == "ttng.warp_group_dot") return;
    for (std::size_t i = 0; i < op.result_types.size(); ++i) add_probe(op, i);
  }

  void add_probe(const ttir::Operation& op, std::size_t result) {
    const std::string_view type = op.result_types[result];
    if (type.find('!') != std::string_view::npos) return;
    const Type read = ttir::read_type(type);
    elements_ += (count_of(read.shape) + threads_ - 1) / threads_;
    is_complete &= elements_ <= kMostElementsOfThread;
    if (!is_complete) return;
    const std::size_t end =
        module_.find('\n', static_cast<std::size_t>(op.result_types.back().data() - module_.data()));
    text += module_.substr(copied_, end - copied_);
    copied_ = end;
    const std::string value =
        op.result_types.size() == 1 ? std::string(op.result) : fmt::format("{}#{}", op.result, result);
    text += fmt::format(R"( "tt.print"({}) <{{hex = false, isSigned = array<i32: 0>, prefix = "#{}#"}}> : ({}) -> ())",
                        value, probes.size(), type);
    probes.push_back({op.name == "ttng.warp_group_dot_wait" ? "ttng.warp_group_dot" : op.name, read});
  }

  std::string_view module_;
  std::int64_t threads_;
  std::size_t copied_ = 0;
  std::int64_t elements_ = 0;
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
  expect(import_optimized(text, c, passed_params(compilation), OpenOrder::Keep), 0,
         [&](const Frame& frame, const Statement& s) {
           if (s.line != 0 && is_op<"store">(s.op))
             values[{s.line, frame.id()}].push_back({order++, frame.get(s.operands[1])});
         });
  return values;
}

// A print has the program's id, the element's indices, perhaps the prefix, and the value.
std::optional<WrongOp> first_wrong_print(const std::vector<ptx::Print>& prints, const Probed& probed,
                                         const std::map<Place, std::vector<Expected>>& values) {
  std::optional<WrongOp> found;
  std::size_t earliest = SIZE_MAX;
  std::map<std::tuple<ptx::Dimensions, ptx::Word, ptx::Word>, std::size_t> executions;
  for (const ptx::Print& print : prints) {
    const std::vector<std::string_view> parts = split(print.format, "#");
    if (parts.size() != 3) continue;
    const auto number = parse_number<std::size_t>(parts[1]);
    const auto [dtype, shape, pointer, window] = probed.probes.at(number).type;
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
    const std::string name(probed.probes[number].op);
    found = {name, fmt::format("The first wrong value is {}the result of {}: it is {}, and must be {}.",
                               shape.empty() ? "" : fmt::format("element [{}] of ", fmt::join(indices, ", ")), name,
                               describe(dtype, bits), describe(dtype, allowed))};
  }
  return found;
}

// All values are right. If memory is still wrong, that leaves the ops that write it.
std::optional<WrongOp> wrong_store(const Case& c, const Compilation& printing, const Probed& probed) {
  const std::optional<Failure> failure = judge(c, 0, expect(c, 0), simulate({c, {0}}, printing).front());
  std::set<std::string_view> writers;
  for (const auto& [line, name] : probed.ops) {
    if (name == "tt.store" || name.starts_with("tt.atomic") || name.ends_with("local_to_global")) writers.insert(name);
  }
  if (!failure || !failure->mismatch || writers.size() != 1) return {};
  return WrongOp{std::string(*writers.begin()), "Each op's result is right, and yet memory is wrong."};
}

}  // namespace

std::optional<WrongOp> find_wrong_op(Compiler& compiler, const Case& c, const Compilation& compilation,
                                     const std::string& module) try {
  const Job job{c, {0}};
  const Probed probed(module, std::int64_t{32} * c.options.num_warps);
  Compilation printing = compilation;
  printing.ptx = compiler.lower(job, probed.text);
  if (printing.ptx.empty()) return {};
  const ptx::Result result = trace_launch(job, printing, kMostPrints);
  if (auto wrong = first_wrong_print(result.prints, probed, model_values(c, compilation, probed.text))) return wrong;
  if (!probed.is_complete) return {};
  if (result.end == ptx::Result::End::Finished) return wrong_store(c, printing, probed);
  const auto stopped = probed.ops.upper_bound(result.source_line);
  if (stopped == probed.ops.begin()) return {};
  const std::string name(std::prev(stopped)->second);
  return WrongOp{name, fmt::format("The launch ends in the PTX of {}, and no value before that is wrong.", name)};
} catch (const Error& error) {
  if (dynamic_cast<const BadInput*>(&error) == nullptr && dynamic_cast<const ptx::Refusal*>(&error) == nullptr) throw;
  return {};
}

}  // namespace tridiff
