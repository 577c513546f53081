#include "harness/triage/axis_facts.h"

#include <algorithm>

#include "backends/core/image.h"
#include "harness/triage/definitions.h"
#include "harness/triage/module_check.h"
#include "kernel/ttir/events.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Property = FalseFact::Property;
using enum Property;

constexpr int kMostWithdrawn = 4;

// A load whose pointers have the value's facts, for the coalescing pass to log. The analysis passes facts unchanged
// through a cast and around a loop. The loop keeps the pass from comparing each probe with every other, which is slow.
// A scalar is splat to the type `some_tensor`, which keeps its divisibility.
std::string load_of(const Definition& definition, std::size_t number, std::string_view some_tensor) {
  const bool is_scalar = !definition.type.starts_with("tensor<");
  const std::string_view tensor = is_scalar ? some_tensor : definition.type;
  const auto tensor_of = [&](std::string_view element) {
    return fmt::format("tensor<{}x{}{}", fmt::join(ttir::read_type(tensor).shape, "x"), element,
                       tensor.substr(std::min(tensor.find(", #"), tensor.size() - 1)));
  };
  const std::string from = is_scalar ? tensor_of(definition.type) : std::string(tensor);
  const std::string splat =
      fmt::format(R"(%splat{} = "tt.splat"({}) : ({}) -> {})", number, definition.value, definition.type, from);
  return fmt::format(R"({0} %cast{1} = "builtin.unrealized_conversion_cast"({2}) : ({3}) -> {4})"
                     R"( %one{1} = arith.constant 1 : i32 %end{1} = arith.constant 3 : i32)"
                     R"( %loop{1} = scf.for %i = %one{1} to %end{1} step %one{1} iter_args(%p = %cast{1}) -> ({4}))"
                     R"( : i32 {{ %loaded = tt.load %p {{tridiff.probe = {1}}} : {4} scf.yield %p : {4} }})",
                     is_scalar ? splat : "", number, is_scalar ? fmt::format("%splat{}", number) : definition.value,
                     from, tensor_of("!tt.ptr<i8>"));
}

// One execution of an op, as the analysis counts: pointers are contiguous in elements, and divisible in bytes.
class Values {
 public:
  Values(const ImageLayout& layout, Type type, TileRef tile)
      : layout_(layout), type_(std::move(type)), tile_(std::move(tile)), strides_(strides_of(type_.shape)) {}

  // It has only its property, its axis and its evidence, which goes on from the op's name.
  std::optional<FalseFact> first_false(const AxisFacts& facts) const {
    if (type_.is_scalar()) return indivisible(0, 0, facts.divisibility.at(0));
    for (std::size_t axis = 0; axis < std::min(type_.shape.size(), facts.contiguity.size()); ++axis) {
      for (std::size_t i = 0; i < tile_->size(); ++i) {
        std::optional<FalseFact> found = out_of_step(i, axis, Constancy, facts.constancy.at(axis));
        if (!found) found = out_of_step(i, axis, Contiguity, facts.contiguity[axis]);
        if (!found && position(i, axis) % facts.contiguity[axis] == 0)
          found = indivisible(i, axis, facts.divisibility.at(axis));
        if (found) return found;
      }
    }
    return {};
  }

 private:
  bool is_number() const { return type_.pointer || !is_float(type_.dtype); }
  Bits mask() const { return type_.pointer ? ~Bits{0} : all_ones(type_.dtype); }
  std::int64_t position(std::size_t i, std::size_t axis) const {
    return static_cast<std::int64_t>(i) / strides_[axis] % type_.shape[axis];
  }

  // An image is aligned for any vector, so an offset in it stands for an address.
  Bits number(std::size_t i) const {
    if (!type_.pointer) return tile_->bits()[i];
    const Address address = Address::of(tile_->bits()[i]);
    return layout_.start(address.buffer) + static_cast<Bits>(address.index * size_of(type_.dtype));
  }

  std::string element(std::size_t i) const {
    Shape indices;
    for (std::size_t axis = 0; axis < type_.shape.size(); ++axis) indices.push_back(position(i, axis));
    return fmt::format("{} {}", indices.empty() ? "it" : fmt::format("element [{}]", fmt::join(indices, ", ")),
                       type_.pointer ? fmt::format("points to byte {} of its buffer",
                                                   Address::of(tile_->bits()[i]).index * size_of(type_.dtype))
                                     : "is " + describe(type_.dtype, number(i)));
  }

  // In each aligned group of `length` elements, each must equal the one before, or be one more.
  std::optional<FalseFact> out_of_step(std::size_t i, std::size_t axis, Property property, std::int64_t length) const {
    const Bits step = property == Contiguity ? 1 : 0;
    if (position(i, axis) % length == 0 || (step != 0 && !is_number())) return {};
    const std::size_t before = i - static_cast<std::size_t>(strides_[axis]);
    const Bits difference = step * static_cast<Bits>(type_.pointer ? size_of(type_.dtype) : 1);
    if (!tile_->is_exact(i) || !tile_->is_exact(before) || ((number(before) + difference - number(i)) & mask()) == 0)
      return {};
    return FalseFact{property, axis,
                     fmt::format("a {} of {} along axis {}, but {} and {}.", name_of(property), length, axis,
                                 element(before), element(i))};
  }

  std::optional<FalseFact> indivisible(std::size_t i, std::size_t axis, std::int64_t divisor) const {
    if (!is_number() || !tile_->is_exact(i) || (number(i) & mask()) % static_cast<Bits>(divisor) == 0) return {};
    const std::string along = type_.is_scalar() ? "" : fmt::format(" along axis {}", axis);
    return FalseFact{Divisibility, axis, fmt::format("a divisibility of {}{}, but {}.", divisor, along, element(i))};
  }

  const ImageLayout& layout_;
  Type type_;
  TileRef tile_;
  Shape strides_;
};

// The module with a hint on the op, which overrides what the analysis infers of that property.
std::string withdrawn(std::string_view original, const Definition& definition, Property property) {
  std::string module(original);
  const auto offset_of = [&](std::string_view part) { return static_cast<std::size_t>(part.data() - original.data()); };
  const std::size_t rank = std::max<std::size_t>(ttir::read_type(definition.type).shape.size(), 1);
  std::vector<std::string> hints;
  for (const Property each : {Contiguity, Divisibility, Constancy}) {
    // Divisibility is said of the first element of each contiguous group, so it goes with the contiguity.
    if (each != property && (each != Divisibility || property != Contiguity)) continue;
    const std::string_view name = name_of(each);
    hints.push_back(fmt::format("tt.{} = dense<1> : tensor<{}xi32>", name, rank));
    // A hint that is there gets a name that nothing reads.
    const auto old = definition.op->attrs.find(fmt::format("tt.{}", name));
    if (old != definition.op->attrs.end()) module[offset_of(old->first) + 2] = '_';
  }
  const std::size_t types = module.rfind(" : (", offset_of(definition.type));
  const bool has_attrs = module[types - 1] == '}';
  return module.insert(has_attrs ? types - 1 : types,
                       fmt::format(fmt::runtime(has_attrs ? ", {}" : " {{{}}}"), fmt::join(hints, ", ")));
}

bool has_facts(const Definition& definition) {
  return definition.type.find('!') == definition.type.find("!tt.ptr<") &&
         !definition.type.starts_with("!tt.ptr<tensor");
}

// The time of a check grows with the square of its probes, so ops that only pass facts on get none.
bool is_inferred_integer(const Definition& definition) {
  constexpr std::array<std::string_view, 4> kPassOn{"tt.splat", "tt.broadcast", "tt.make_range", "ttg.convert_layout"};
  if (!has_facts(definition) || contains(kPassOn, definition.op->name)) return false;
  const Type type = ttir::read_type(definition.type);
  return !type.pointer && !is_float(type.dtype);
}

// What one check of a module has shown.
struct Refutation {
  std::optional<FalseFact> fact = {};  // the first that is false
  std::string module = {};             // without that fact
  std::string_view obstacle = {};      // as in FactCheck
};

Refutation refute(Compiler& compiler, const Job& job, const Compilation& compilation, const std::string& module,
                  bool (*is_probed)(const Definition&)) try {
  const Case& c = job.c;
  const ttir::Module parsed = ttir::read_module(module);
  std::vector<Definition> definitions = list_definitions(parsed, module);
  std::erase_if(definitions, std::not_fn(is_probed));
  const auto tensor =
      std::ranges::find_if(definitions, [](const Definition& each) { return each.type.starts_with("tensor<"); });
  if (tensor == definitions.end()) return {.obstacle = "the last IR computes no tile of integers"};
  std::vector<std::string> loads;
  std::vector<std::string> prints;
  for (const Definition& definition : definitions) {
    loads.push_back(load_of(definition, loads.size(), tensor->type));
    prints.push_back(print_of(definition, prints.size()));
  }
  const std::map<std::size_t, AxisFacts> facts = compiler.axis_facts(job, with_probes(module, definitions, loads));
  if (facts.empty()) return {.obstacle = "Triton logged no facts, as happens when it is built without assertions"};

  const Case printing = import_module(with_probes(module, definitions, prints), c, passed_params(compilation));
  const ImageLayout layout(c);
  Refutation refuted;
  for (std::size_t set = 0; set < c.inputs.size() && !refuted.fact; ++set) {
    expect(printing, set, [&](const Frame& frame, const Statement& s) {
      const std::optional<ttir::Event> event = ttir::event_of(s);
      if (refuted.fact || !event || event->kind != ttir::Event::Kind::Print) return;
      const auto claimed = facts.find(static_cast<std::size_t>(event->number));
      if (claimed == facts.end()) return;
      const Type& type = frame.type(s.operands[0]);
      const TileRef tile = frame.get(s.operands[0]);
      std::optional<FalseFact> fact = Values(layout, type, tile).first_false(claimed->second);
      if (!fact) return;
      std::tie(fact->claimed, fact->type, fact->tile, fact->set) = std::tie(claimed->second, type, tile, set);
      const Definition& definition = definitions.at(claimed->first);
      fact->op = definition.op->name;
      fact->evidence = fmt::format("Triton's axis analysis gives the result of {} {}", fact->op, fact->evidence);
      refuted = {fact, withdrawn(module, definition, fact->property)};
    });
  }
  return refuted;
} catch (const BadInput&) {
  return {.obstacle = "the model cannot run the last IR"};
}

}  // namespace

FactCheck check_facts(Compiler& compiler, const Case& c) {
  const Job job{.c = c, .sets = {0}, .can_wait = true};
  const std::optional<Steps> steps = compiler.compile_in_steps(job, false);
  if (!steps || steps->modules.empty() || steps->compilation.outcome.status != Outcome::Status::Compiled)
    return {.obstacle = "Triton could not be run one pass at a time"};
  FactCheck check;
  std::string module = steps->modules.back().generic;
  for (int round = 0; round < kMostWithdrawn; ++round) {
    Refutation refuted = refute(compiler, job, steps->compilation, module, is_inferred_integer);
    if (round == 0) check.obstacle = refuted.obstacle;
    // A fact comes again if the analysis ignores hints on its op.
    if (!refuted.fact || (round != 0 && refuted.fact->evidence == check.false_facts.back().evidence)) break;
    check.false_facts.push_back(std::move(*refuted.fact));
    module = std::move(refuted.module);
  }
  return check;
}

std::optional<FalseFact> find_fact_to_blame(Compiler& compiler, const Job& job, const Steps& steps,
                                            const std::function<bool(const std::string& ptx)>& is_right) {
  std::string module = steps.modules.back().generic;
  for (int round = 0; round < kMostWithdrawn; ++round) {
    Refutation refuted = refute(compiler, job, steps.compilation, module, has_facts);
    if (!refuted.fact) break;
    module = std::move(refuted.module);
    if (is_right(compiler.lower(job, module))) return std::move(refuted.fact);
  }
  return {};
}

}  // namespace tridiff
