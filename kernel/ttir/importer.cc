// Values, functions and control flow.
#include "kernel/ttir/importer.h"

#include <algorithm>
#include <utility>

#include "kernel/edits/edit.h"
#include "kernel/model/tile.h"
#include "kernel/ops/casts.h"
#include "kernel/ops/unprinted.h"
#include "kernel/program/host_descriptors.h"
#include "kernel/program/verify.h"

namespace tridiff::ttir {
namespace {

constexpr int kMaxCallDepth = 100;  // of calls, regions and jumps together
constexpr int kMaxSteps = 100'000;  // with the ops that turn out to be unused
constexpr Bits kMostTrips = 1 << 30;

std::vector<Imported> plain(const Ids& ids) {
  std::vector<Imported> values;
  values.reserve(ids.size());
  for (const ValueId id : ids) values.push_back({id});
  return values;
}

const Block& entry_of(const Operation& op, std::size_t region) { return item(item(op.regions, region), 0); }

// `sum += dot(a, b)` as `dot(a, b, sum)`, which is what Triton makes of it, and has the narrower range.
void accumulate_dots(const Program& program, Region& region, const std::vector<int>& uses) {
  for (Statement& statement : region.body) {
    for (Region& inner : statement.regions) accumulate_dots(program, inner, uses);
    for (std::size_t side = 0; is_op<"fadd">(statement.op) && side < 2; ++side) {
      const ValueId product = statement.operands[side];
      const ValueId sum = statement.operands[1 - side];
      const auto dot = std::ranges::find(region.body, Ids{product}, &Statement::results);
      if (dot == region.body.end() || !is_op<"dot">(dot->op) || dot->operands.size() != 2 || uses[product] != 1 ||
          std::ranges::count(region.params, sum) == 0 || program.type(sum) != program.type(product))
        continue;
      statement = {dot->op, {dot->operands[0], dot->operands[1], sum}, dot->attrs, statement.results, {}, dot->line};
    }
  }
}

// The parameters stay, since the kernel's own source has them.
void remove_unused_statements(Case& c) {
  c.program.kernel.yields = c.params();
  remove_unused(c);
  c.program.kernel.yields.clear();
}

}  // namespace

DType with_sign(DType integer, bool is_signed) {
  for (const DType type : (is_signed ? kSigned : kUnsigned).list()) {
    if (width_of(type) == width_of(integer)) return type;
  }
  return integer;
}

ValueId Importer::plain_id(const Imported& value) const {
  if (value.kind == Imported::Kind::Shuffled) {
    require(is_of_launch(), "it takes elements that are in no defined order");
    assume_order("the order of the elements that tl.cat, tl.view or a reshape with can_reorder gives");
  }
  require(value.kind != Imported::Kind::Address, "it computes with an address");
  require(value.kind != Imported::Kind::Poison, "it takes a value that is poison");
  return value.id;
}

const Statement* Importer::maker(ValueId id) const {
  const auto found = makers_.find(id);
  return found == makers_.end() ? nullptr : &found->second;
}

Ids Importer::emit(Statement statement) {
  const Types results = infer_results(program(), statement);
  return emit(std::move(statement), results);
}

Ids Importer::emit(Statement statement, const Types& results) {
  statement.line = line_;
  for (const Type& result : results) statement.results.push_back(case_.program.add_value(result));
  for (const ValueId id : statement.results) makers_[id] = {statement.op, statement.operands, statement.attrs};
  return body_->emplace_back(std::move(statement)).results;
}

ValueId Importer::emit(std::string_view op, Ids operands, Attrs attrs) {
  const Ids results = emit({&find_op(op), std::move(operands), std::move(attrs)});
  return results.empty() ? 0 : results[0];
}

ValueId Importer::as(ValueId id, DType to) {
  const Value value = program().values[id];
  if (value.type.dtype == to) return id;
  if (value.constant && width_of(value.type.dtype) == width_of(to) && !is_nan(value.type.dtype, *value.constant) &&
      !is_nan(to, *value.constant))
    return literal(to, *value.constant);
  if (value.type.pointer && is_of_launch()) return emit({&kRetype, {id}, cast_to(to == DType::I1 ? DType::I8 : to)})[0];
  return emit(value.type.pointer ? "cast_pointer" : "bitcast", {id}, cast_to(to));
}

ValueId Importer::converted(ValueId id, DType to) {
  const Value value = program().values[id];
  if (value.type.dtype == to) return id;
  if (value.constant && !is_float(value.type.dtype) && kIntegers.has(to))
    return literal(to, wrap(to, to_int(value.type.dtype, *value.constant)));
  return emit("cast", {id}, cast_to(to));
}

ValueId Importer::shaped(ValueId id, const Shape& shape) {
  if (shape.empty() && !each_element_of_.empty()) return shaped(id, each_element_of_);
  return type(id).shape == shape ? id : emit("broadcast", {id}, {{"shape", shape}});
}

ValueId Importer::in_type(ValueId id, const Type& wanted) {
  const bool fits = wanted.pointer || (!is_float(wanted.dtype) && !is_float(dtype(id)));
  return fits ? id : as(id, wanted.dtype);
}

const Imported& Importer::imported(const Operation& op, std::size_t i) const {
  const auto found = scope_.find(item(op.operands, i));
  require(found != scope_.end(), "it uses a value that is not defined");
  return found->second;
}

ValueId Importer::bits(const Operation& op, std::size_t i) const { return plain_id(imported(op, i)); }

ValueId Importer::operand(const Operation& op, std::size_t i) {
  const ValueId id = bits(op, i);
  return in_type(id, read_type(op.operand_types[i]));
}

ValueId Importer::whole(const Operation& op, std::size_t i) {
  const ValueId id = operand(op, i);
  return shaped(id, read_type(op.operand_types[i]).shape);
}

void Importer::bind(const Operation& op, std::size_t result, Imported value) {
  scope_[op.result_types.size() == 1 ? std::string(op.result) : fmt::format("{}#{}", op.result, result)] = value;
}

void Importer::bind(const Operation& op, const Ids& results) {
  for (std::size_t i = 0; i < results.size(); ++i) bind(op, i, Imported{results[i]});
}

// In their full shapes, as a region must yield them, and in the element types of `wanted` if there are any.
Ids Importer::settle(const Values& values, const Words& types, const Types& wanted) {
  Ids ids;
  for (std::size_t i = 0; i < values.size(); ++i) {
    const Type declared = read_type(item(types, i));
    const ValueId id = plain_id(values[i]);
    ids.push_back(shaped(wanted.empty() ? in_type(id, declared) : as(id, item(wanted, i).dtype), declared.shape));
  }
  return ids;
}

Region Importer::nested(const Types& params, const std::function<Ids(const Values&)>& fill) {
  Region region;
  for (const Type& param : params) region.params.push_back(case_.program.add_value(param));
  std::vector<Statement>* const outer = std::exchange(body_, &region.body);
  region.yields = fill(plain(region.params));
  body_ = outer;
  return region;
}

Region Importer::import_region(const Blocks& blocks, const Types& params) {
  return nested(params, [&](const Values& arguments) {
    Words types;
    const Values yields = run(blocks, item(blocks, 0), arguments, &types);
    return settle(yields, types);
  });
}

Ids Importer::for_each_element(const Blocks& blocks, const Ids& tiles, const Shape& shape) {
  each_element_of_ = shape;
  Words types;
  const Values yields = run(blocks, item(blocks, 0), plain(tiles), &types);
  Ids results = settle(yields, types);
  each_element_of_.clear();
  return results;
}

bool Importer::attempt(const std::function<void()>& import, std::string* error) {
  const auto before = std::tuple(body_, depth_, line_, each_element_of_);
  const std::size_t statements = body_->size();
  try {
    import();
    return true;
  } catch (const BadInput& refusal) {
    if (error != nullptr) *error = refusal.what();
    std::tie(body_, depth_, line_, each_element_of_) = before;
    body_->resize(statements);
    return false;
  }
}

// Runs on to the end of the region or the function, and returns what that yields. `types` gets their TTIR types.
Importer::Values Importer::run(const Blocks& blocks, const Block& block, const Values& arguments, Words* types) {
  require(++depth_ <= kMaxCallDepth, "calls and branches nest too deeply");
  require(arguments.size() == block.params.size() && !block.operations.empty(), "a block is malformed");
  for (std::size_t i = 0; i < arguments.size(); ++i) scope_[std::string(block.params[i])] = arguments[i];
  require((steps_ += static_cast<int>(block.operations.size())) <= kMaxSteps, "the kernel has too many ops");
  for (std::size_t i = 0; i + 1 < block.operations.size(); ++i) translate(block.operations[i]);
  Values values = leave(blocks, block.operations.back(), types);
  --depth_;
  return values;
}

// Jumps come from early returns. All that follows one is imported into each arm that reaches it.
Importer::Values Importer::leave(const Blocks& blocks, const Operation& terminator, Words* types) {
  Values values;
  for (std::size_t i = 0; i < terminator.operands.size(); ++i) values.push_back(imported(terminator, i));
  const auto jump = [&](std::size_t successor, const Values& arguments, Words* its_types) {
    const auto target = std::ranges::find(blocks, item(terminator.successors, successor), &Block::label);
    require(target != blocks.end(), "a jump has no target");
    return run(blocks, *target, arguments, its_types);
  };
  if (terminator.name == "cf.br") return jump(0, values, types);
  if (terminator.name == "cf.cond_br") {
    const Shape sizes = terminator.list("operandSegmentSizes");
    const std::int64_t of_first = sizes.size() == 3 ? sizes[1] : 0;
    require(of_first >= 0 && of_first < std::ssize(values), "a branch is malformed");
    const auto middle = values.begin() + 1 + of_first;
    return branch(operand(terminator, 0), types, [&](std::size_t arm, Words* its) {
      return jump(arm, arm == 0 ? Values(values.begin() + 1, middle) : Values(middle, values.end()), its);
    });
  }
  if (!terminator.name.ends_with("return") && !terminator.name.ends_with("yield") && terminator.name != "scf.condition")
    throw BadInput("a block ends with {:.60}", terminator.name);
  if (types != nullptr) *types = terminator.operand_types;
  return values;
}

Importer::Values Importer::branch(ValueId condition, Words* types,
                                  const std::function<Values(std::size_t arm, Words*)>& take) {
  if (program().is_constant(condition)) return take(is_literal(condition, 0) ? 1 : 0, types);
  if (!type(condition).is_scalar()) {
    Words own;
    const Values first = take(0, &own);
    Ids chosen = settle(first, own);
    const Ids others = settle(take(1, &own), own, program().types(chosen));
    for (std::size_t i = 0; i < chosen.size(); ++i) chosen[i] = emit("where", {condition, chosen[i], item(others, i)});
    if (types != nullptr) *types = own;
    return plain(chosen);
  }
  Statement statement{kOpNamed<"if">, {condition}};
  for (std::size_t arm = 0; arm < 2; ++arm) {
    const Types wanted = arm == 0 ? Types() : program().types(statement.regions[0].yields);
    statement.regions.push_back(nested({}, [&](const Values&) {
      Words own;
      const Values yields = take(arm, &own);
      if (types != nullptr) *types = own;
      return settle(yields, own, wanted);
    }));
  }
  return plain(emit(std::move(statement)));
}

void Importer::import_for(const Operation& op) {
  Statement loop{kOpNamed<"for">};
  require(!op.has("unsignedCmp"), "its bounds are unsigned");
  for (std::size_t i = 0; i < op.operands.size(); ++i) {
    const ValueId id = whole(op, i);
    loop.operands.push_back(i < kLoopBounds ? as(id, with_sign(dtype(id), true)) : id);
  }
  for (const std::string name : {"num_stages", "loop_unroll_factor"}) {
    if (op.has("tt." + name)) loop.attrs.items[name] = std::clamp<std::int64_t>(op.number("tt." + name), 0, 8);
  }
  for (const std::string name : {"flatten", "disallow_acc_multi_buffer", "warp_specialize"}) {
    if (op.has("tt." + name)) loop.attrs.items[name] = 1;
  }
  if (op.has("llvm.loop_annotation")) loop.attrs.items["disable_licm"] = 1;
  const Types params = loop.op->region_params(program().types(loop.operands))[0];
  loop.regions.push_back(nested(params, [&](const Values& arguments) {
    Words types;
    const Values yields = run(item(op.regions, 0), entry_of(op, 0), arguments, &types);
    return settle(yields, types, {params.begin() + 1, params.end()});
  }));
  bind(op, emit(std::move(loop)));
}

// A guarded loop that carries the condition. That is computed before the loop, and at the end of each trip.
void Importer::import_while(const Operation& op) {
  const auto test = [&](const Values& arguments, const Types& wanted) {
    Words types;
    const Values yields = run(item(op.regions, 0), entry_of(op, 0), arguments, &types);
    return settle(yields, types, wanted);
  };
  Values initial;
  for (std::size_t i = 0; i < op.operands.size(); ++i) initial.push_back(imported(op, i));
  const Ids carried = test(initial, {});
  require(!carried.empty(), "it has no condition");
  Statement loop{kOpNamed<"while">,
                 {literal(DType::I32, 0), literal(DType::I32, kMostTrips), literal(DType::I32, 1)},
                 {{"guarded", 1}}};
  loop.operands.insert(loop.operands.end(), carried.begin(), carried.end());
  loop.regions.push_back(nested(loop.op->region_params(program().types(loop.operands))[0], [&](const Values& params) {
    return test(run(item(op.regions, 1), entry_of(op, 1), {params.begin() + 2, params.end()}),
                program().types(carried));
  }));
  const Ids results = emit(std::move(loop));
  bind(op, {results.begin() + 1, results.end()});
}

void Importer::import_call(const Operation& op) {
  const std::string name = unquoted(op.text("callee"));
  const auto callee = std::ranges::find_if(
      module_.functions, [&](const Operation& function) { return unquoted(function.text("sym_name")) == name; });
  require(callee != module_.functions.end(), "its function is not defined");
  Values arguments;
  for (std::size_t i = 0; i < op.operands.size(); ++i) arguments.push_back(imported(op, i));
  Scope outer = std::exchange(scope_, {});
  const auto call = [&] {
    try {
      return run(item(callee->regions, 0), entry_of(*callee, 0), arguments);
    } catch (const BadInput&) {
      scope_ = std::move(outer);  // for attempt()
      throw;
    }
  };
  Values results;
  if (callee->text("noinline") == "true") {
    Region region = nested({}, [&](const Values&) { return settle(call(), op.result_types); });
    results = plain(emit({kOpNamed<"call">, {}, {{"noinline", 1}}, {}, {std::move(region)}}));
  } else {
    results = call();
  }
  scope_ = std::move(outer);
  for (std::size_t i = 0; i < results.size(); ++i) bind(op, i, results[i]);
}

ValueId Importer::allocate(DType type, const Shape& shape) {
  if (!own_buffers_.contains(type)) own_buffers_[type] = {case_.buffers.size(), case_.add_buffer({type, 0})};
  std::int64_t& size = case_.buffers[own_buffers_[type].first].size;
  const std::int64_t start = std::exchange(size, size + count_of(shape) * case_.programs()) / case_.programs();
  require(size < 1 << 24, "it allocates too much");
  ValueId offsets = literal(DType::I32, static_cast<Bits>(start));
  const Shape strides = strides_of(shape);
  for (std::size_t axis = 0; axis < shape.size(); ++axis) {
    Shape along(shape.size(), 1);
    along[axis] = shape[axis];
    const ValueId range = emit("arange", {}, {{"start", 0}, {"shape", Shape{shape[axis]}}});
    const ValueId steps = emit("mul", {range, literal(DType::I32, static_cast<Bits>(strides[axis]))});
    offsets = emit("add", {emit("reshape", {steps}, {{"shape", along}}), offsets});
  }
  return offsets;
}

// The programs' elements are interleaved, so that an offset does not depend on what is allocated later.
ValueId Importer::own_memory(DType type, ValueId offsets) {
  require(own_buffers_.contains(type), "it views memory as another type than was allocated");
  for (std::int64_t axis = 0; axis < 3; ++axis) {
    const ValueId scaled =
        emit("mul", {offsets, literal(DType::I32, static_cast<Bits>(case_.grid.at(static_cast<std::size_t>(axis))))});
    offsets = emit("add", {emit("program_id", {}, {{"axis", axis}}), scaled});
  }
  return emit("addptr", {own_buffers_[type].second, offsets});
}

void Importer::only_if(ValueId condition, const std::function<void()>& fill) {
  branch(condition, nullptr, [&](std::size_t arm, Words*) {
    if (arm == 0) fill();
    return Values();
  });
}

bool Importer::import_control(const Operation& op) {
  if (op.name == "scf.for") {
    import_for(op);
  } else if (op.name == "scf.while") {
    import_while(op);
  } else if (op.name == "tt.call") {
    import_call(op);
  } else if (op.name == "ttg.warp_specialize") {
    import_partitions(op);
  } else if (op.name == "scf.if") {
    const Values results = branch(operand(op, 0), nullptr, [&](std::size_t arm, Words* types) {
      const Blocks& blocks = item(op.regions, arm);
      return blocks.empty() ? Values() : run(blocks, blocks[0], {}, types);
    });
    for (std::size_t i = 0; i < results.size(); ++i) bind(op, i, results[i]);
  } else if (op.name == "tt.assert" && !each_element_of_.empty()) {
    assume_order("the elements that an assertion in a combiner or in map_elementwise meets");
  } else if (op.name == "tt.assert") {
    emit("assert", {operand(op, 0)}, {{"message", unquoted(op.text("message"))}});
  } else if (op.name == "llvm.intr.assume") {
    emit("assume", {operand(op, 0)});
  } else if (op.name == "ub.poison") {
    // Passes start a loop's variables with it, and no result may depend on those.
    const Type type = order_ || is_of_launch() ? read_type(item(op.result_types, 0)) : Type{.pointer = true};
    if (type.pointer && type.window == Window::None && is_of_launch()) {
      bind(op, emit({&kRetype, {literal(DType::I64, 0)}, cast_to(type.dtype)}));
    } else {
      bind(op, 0, Imported{literal(type.dtype, 0), type.pointer ? Imported::Kind::Poison : Imported::Kind::Plain});
    }
  } else {
    return op.name == "tt.print";
  }
  return true;
}

// Triton attaches a hint to the op that made the value. One that a program cannot hold is dropped.
void Importer::import_hints(const Operation& op) {
  if (op.result_types.size() != 1 || !(op.has("tt.divisibility") || op.has("tt.contiguity") || op.has("tt.constancy")))
    return;
  const auto found = scope_.find(op.result);
  if (found == scope_.end() || found->second.kind != Imported::Kind::Plain) return;
  const ValueId id = found->second.id;
  const Shape shape = read_type(op.result_types[0]).shape;
  if (!is_of_launch() && (!type(id).is(kIntegers) || type(id).shape != shape || !can_annotate(*body_, {id}))) return;
  Attrs hints;
  for (const auto& [theirs, ours] : {std::pair("tt.divisibility", "multiple_of"),
                                     {"tt.contiguity", "max_contiguous"},
                                     {"tt.constancy", "max_constancy"}}) {
    Shape sizes = op.list(theirs);
    if (sizes.size() == 1 && shape.size() > 1) sizes.resize(shape.size(), Shape::value_type{sizes[0]});
    if (!sizes.empty()) hints.items[ours] = sizes;
  }
  if (is_of_launch() && program().is_constant(id)) return;
  attempt(
      [&] { found->second.id = emit({is_of_launch() ? &kClaim : kOpNamed<"hint">, {shaped(id, shape)}, hints})[0]; });
}

// An op of Triton's library has none, and so counts as the line that called it.
int Importer::line_of(const Operation& op) {
  if (!is_of_launch()) return module_.line_of(op);
  const auto [file, number] = module_.place_of(op);
  if (number == 0 || file.find("/triton/language/") != std::string_view::npos) return 0;
  const LaunchedProgram::Line line{unquoted(file), number};
  std::vector<LaunchedProgram::Line>& lines = launched_->lines;
  const auto index = std::ranges::find(lines, line) - lines.begin();
  if (index == std::ssize(lines)) lines.push_back(line);
  return static_cast<int>(index) + 1;
}

void Importer::translate(const Operation& op) {
  const int outer = line_;
  if (const int line = line_of(op); line != 0) line_ = line;
  const int own = line_;
  const auto import = [&] {
    require((is_of_launch() && import_launch_op(*this, op)) || (order_ && import_gpu_op(*this, op)) ||
                import_arithmetic(*this, op) || import_control(op) || import_access(*this, op) ||
                import_tile_op(*this, op),
            "the model has no such op");
  };
  try {
    std::string why;
    if (!is_of_launch() || op.name.starts_with("scf.") || op.name == "tt.call" || op.name == "ttg.warp_specialize") {
      import();
    } else if (!attempt(import, &why)) {
      require(import_without_meaning(*this, op, fmt::format("{:.60}: {}", op.name, why)), why);
    }
    import_hints(op);
  } catch (const NotImportable&) {
    throw;
  } catch (const BadInput& error) {
    NotImportable named("{:.60}: {}", op.name, error.what());
    named.line = own;
    throw NotImportable(named);
  }
  line_ = outer;
}

// After a descriptor from the host come its sizes and strides. Where a pass has made it a pointer, flags that are off
// follow, and then those numbers again.
void Importer::pass_numbers(const Ids& numbers, const Block& entry, Values& arguments) {
  const bool is_pointer = read_type(entry.param_types[arguments.size() - 1]).window != Window::Descriptor;
  const auto next_type = [&] { return read_type(item(entry.param_types, arguments.size())).dtype; };
  for (int round = 0; round < (is_pointer ? 2 : 1); ++round) {
    while (next_type() == DType::I1) arguments.push_back({literal(DType::I1, 0)});
    for (const ValueId id : numbers) arguments.push_back({converted(id, next_type())});
  }
}

void Importer::import_kernel(const std::vector<std::size_t>& passed, const std::map<std::size_t, Ids>& from_host) {
  const auto kernel = std::ranges::find_if(
      module_.functions, [](const Operation& function) { return function.text("sym_visibility") != "\"private\""; });
  require(kernel != module_.functions.end(), "the TTIR has no kernel");
  const Block& entry = entry_of(*kernel, 0);
  body_ = &case_.program.kernel.body;
  Values arguments;
  for (const std::size_t i : passed) {
    const ValueId id = item(case_.params(), i);
    // The JIT picks an integer's width by its value.
    const Type declared = read_type(item(entry.param_types, arguments.size()));
    arguments.push_back({declared.pointer ? id : converted(id, declared.dtype)});
    if (const auto made = from_host.find(i); made != from_host.end()) pass_numbers(made->second, entry, arguments);
  }
  // A descriptor from the host is followed by its sizes and its strides.
  for (std::size_t i = 0; i < arguments.size(); ++i) {
    const Type declared = read_type(entry.param_types[i]);
    if (declared.window != Window::Descriptor) continue;
    Ids operands{arguments[i].id};
    for (std::size_t k = 1; k < 2 * declared.shape.size(); ++k)
      operands.push_back(converted(item(arguments, i + k).id, DType::I32));
    arguments[i].id = emit("make_descriptor", operands, {{"shape", declared.shape}});
  }
  run(kernel->regions[0], entry, arguments);
}

namespace {

Case import_module(std::string_view text, const Case& launch, const std::vector<std::size_t>& passed,
                   std::optional<OpenOrder> order, LaunchedProgram* launched = nullptr) {
  Case c = launch;
  c.program = {};
  for (const ValueId id : launch.params())
    c.program.kernel.params.push_back(c.program.add_value(launch.program.type(id)));
  std::map<std::size_t, Ids> from_host;
  for (const auto& [i, descriptor] : host_descriptors(launch.program)) {
    for (const ValueId id : std::span(descriptor->operands).subspan(1)) {
      const std::optional<Bits>& number = launch.program.values[id].constant;
      from_host[i].push_back(number ? c.program.add_constant(DType::I32, *number)
                                    : c.params()[position_of_param(launch.program, id)]);
    }
    from_host[i].push_back(c.program.add_constant(DType::I32, 1));
  }
  // TTIR's arithmetic wraps, and its overflow checks are assertions of their own.
  if (!c.options.debug) c.options.sanitize_overflow = false;
  const Module module = read_module(text);
  Importer(module, c, order, launched).import_kernel(passed, from_host);
  return c;
}

}  // namespace
}  // namespace tridiff::ttir

namespace tridiff {

Case import_ttir(std::string_view text, const Case& launch, const std::vector<std::size_t>& passed) {
  Case c = ttir::import_module(text, launch, passed, {});
  if (c.options.allow_common_idioms) ttir::accumulate_dots(c.program, c.program.kernel, count_uses(c.program));
  ttir::remove_unused_statements(c);
  verify(c);
  merge_equal(c.program);
  ttir::remove_unused_statements(c);
  verify(c);
  return c;
}

// It is never printed, so it need not keep to the limits of a case.
Case import_optimized(std::string_view text, const Case& launch, const std::vector<std::size_t>& passed,
                      OpenOrder order) {
  Case c = ttir::import_module(text, launch, passed, order);
  c.options.num_ctas = 1;  // or a barrier would not order the accesses to the importer's buffers
  return c;
}

LaunchedProgram import_launched(std::string_view text, const std::vector<Type>& params, const Options& options) {
  Case launch;
  launch.options = options;
  launch.inputs.resize(1);
  std::vector<std::size_t> passed;
  for (const Type& type : params) {
    passed.push_back(passed.size());
    type.pointer ? launch.add_buffer({type.dtype, 0}) : launch.add_scalar(type.dtype);
  }
  LaunchedProgram launched;
  const bool has_layouts = text.find("\"ttg.num-warps\"") != std::string_view::npos;
  try {
    Case c = ttir::import_module(text, launch, passed, has_layouts ? std::optional(OpenOrder::Keep) : std::nullopt,
                                 &launched);
    ttir::remove_unused_statements(c);
    ttir::accumulate_dots(c.program, c.program.kernel, count_uses(c.program));
    ttir::remove_unused_statements(c);
    launched.program = std::move(c.program);
  } catch (const NotImportable& error) {
    if (error.line == 0) throw;
    const auto& [file, number] = launched.lines.at(static_cast<std::size_t>(error.line) - 1);
    throw NotImportable("{}, at {}:{}", error.what(), file, number);
  }
  return launched;
}

}  // namespace tridiff
