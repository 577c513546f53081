#include "kernel/program/verify.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "kernel/program/gluon.h"
#include "kernel/program/op.h"
#include "support/text.h"

namespace tridiff {
namespace {

class Checker {
 public:
  explicit Checker(Program& program)
      : program_(program), visible_(program.values.size()), defined_(program.values.size()) {}

  void check(const Region& region, const Types& params, int depth) {
    if (depth > kMaxNesting) throw BadInput("regions nest deeper than {}", kMaxNesting);
    define(region.params, params);
    for (const Statement& statement : region.body) check(statement, region, depth);
    use(region.yields);
    for (const ValueId id : region.params) visible_[id] = false;
    for (const Statement& statement : region.body) {
      for (const ValueId id : statement.results) visible_[id] = false;
    }
  }

 private:
  void check(const Statement& statement, const Region& region, int depth) {
    const int number = ++statements_;
    if (number > kMaxStatements) throw BadInput("the kernel has more than {} statements", kMaxStatements);
    const Op& op = *statement.op;
    try {
      const std::vector<bool> outside = op.is_epilogue ? enter_epilogue(statement) : std::vector<bool>();
      use(statement.operands);
      require(!op.annotates || can_annotate(region.body, statement.operands),
              "its operand must be computed in the same region");
      const auto params =
          op.region_params != nullptr ? op.region_params(program_.types(statement.operands)) : std::vector<Types>();
      if (params.size() != statement.regions.size()) throw BadInput("takes {} regions", params.size());
      for (std::size_t i = 0; i < params.size(); ++i) check(statement.regions[i], params[i], depth + 1);
      if (op.is_epilogue) visible_ = outside;
      define(statement.results, infer_results(program_, statement));
    } catch (const BadInput& error) {
      throw BadInput("statement {} ({}): {}", number, op.name, error.what());
    }
  }

  // Hides all but the kernel's parameters, and returns what was visible.
  std::vector<bool> enter_epilogue(const Statement& statement) {
    require(&statement == &program_.kernel.body.back(), "must be the kernel's last statement");
    for (const Region& region : statement.regions) {
      walk(region,
           [](const Statement& inner) { require(!is_op<"program_id">(inner.op), "must not ask for program_id"); });
    }
    std::vector<bool> params(visible_.size());
    for (const ValueId id : program_.kernel.params) params[id] = true;
    return std::exchange(visible_, params);
  }

  void use(const std::vector<ValueId>& ids) const {
    for (const ValueId id : ids) {
      require(visible_[id] || program_.is_constant(id), "uses a value that is not defined here");
    }
  }

  void define(const std::vector<ValueId>& ids, const Types& types) {
    if (ids.size() != types.size()) throw BadInput("defines {} values, not {}", types.size(), ids.size());
    for (std::size_t i = 0; i < ids.size(); ++i) {
      require(!defined_[ids[i]] && !program_.is_constant(ids[i]), "defines a value twice");
      defined_[ids[i]] = visible_[ids[i]] = true;
      program_.values[ids[i]].type = types[i];
    }
  }

  Program& program_;
  std::vector<bool> visible_;
  std::vector<bool> defined_;
  int statements_ = 0;
};

void verify_launch(const Case& c) {
  const bool small = std::ranges::all_of(c.grid, [](auto size) { return size >= 1 && size <= kMaxPrograms; });
  if (!small || c.programs() > kMaxPrograms) throw BadInput("the grid must have 1 to {} programs", kMaxPrograms);
  const int warps = c.options.num_warps;
  require(warps <= 32 && warps >= 1 && std::has_single_bit(static_cast<unsigned>(warps)),
          "num_warps must be a power of two up to 32");
  require(c.options.num_stages >= 0 && c.options.num_stages <= 16, "num_stages must be 0 to 16");
  const int ctas = c.options.num_ctas;
  require(ctas == 1 || ctas == 2 || ctas == 4 || ctas == 8, "num_ctas must be 1, 2, 4 or 8");
  const int registers = c.options.maxnreg;
  require(registers == 0 || (registers >= 24 && registers <= 256), "maxnreg must be 24 to 256, or 0 for no limit");
}

void verify_buffers(const Case& c) {
  if (c.inputs.empty() || c.inputs.size() > kMaxInputSets) {
    throw BadInput("a case has 1 to {} input sets", kMaxInputSets);
  }
  if (c.buffers.size() > kMaxParams) throw BadInput("a case has at most {} buffers", kMaxParams);
  std::int64_t room = kMaxCaseElements / std::ssize(c.inputs);
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const Buffer& buffer = c.buffers[b];
    if (buffer.size < 1) throw BadInput("buffer {} has no elements", b);
    if (buffer.size > room) {
      throw BadInput("the buffers of all input sets have more than {} elements", kMaxCaseElements);
    }
    room -= buffer.size;
    for (const InputSet& input : c.inputs) {
      const std::vector<Bits>& data = input.buffers[b];
      if (data.empty() != c.inputs.front().buffers[b].empty()) {
        throw BadInput("buffer {} has data in only some input sets", b);
      }
      if (!data.empty() && std::ssize(data) != buffer.size) {
        throw BadInput("buffer {} has {} elements, but an input set gives {}", b, buffer.size, data.size());
      }
      if (std::ranges::any_of(data, [&](Bits bits) { return bits > all_ones(buffer.dtype); })) {
        throw BadInput("buffer {} holds a pattern too wide for {}", b, name_of(buffer.dtype));
      }
    }
  }
}

void verify_param(const Case& c, std::size_t i) {
  const Type& type = c.program.type(c.params()[i]);
  if (!type.is_scalar() || type.window != Window::None) throw BadInput("parameter {} is a tile", i);
  if (type.pointer) {
    const Binding& binding = c.bindings[i];
    if (binding.buffer >= c.buffers.size() || c.buffers[binding.buffer].dtype != type.dtype) {
      throw BadInput("parameter {} needs a buffer of {}", i, name_of(type.dtype));
    }
    if (binding.offset < -kMaxGapBytes / size_of(type.dtype) || binding.offset >= c.buffers[binding.buffer].size) {
      throw BadInput("parameter {} points outside its buffer", i);
    }
    return;
  }
  if (!type.is({DType::I32, DType::I64, DType::F32})) throw BadInput("parameter {} must be int32, int64 or fp32", i);
  const auto class_in = [&](const InputSet& input) { return class_of(to_int(type.dtype, input.scalars[i])); };
  for (const InputSet& input : c.inputs) {
    if (!is_float(type.dtype) && class_in(input) != class_in(c.inputs.front())) {
      throw BadInput("parameter {} must be 1, a multiple of 16, or neither, and of one width, in all input sets", i);
    }
  }
}

}  // namespace

std::vector<Type> infer_results(const Program& program, const Statement& statement) {
  for (const auto& [name, value] : statement.attrs.items) {
    if (!statement.op->takes(name)) throw BadInput("takes no \"{:.40}\"", name);
  }
  TypeQuery query{program.types(statement.operands), statement.attrs, {}};
  for (const Region& region : statement.regions) query.yields.push_back(program.types(region.yields));
  for (const Type& type : query.operands) {
    if (type.window != Window::None && !statement.op->takes_windows)
      throw BadInput("does not take {}", type_text(type));
  }
  Types results = statement.op->infer(query);
  if (statement.op->has_effect && !statement.op->types.empty() && !statement.op->types.has(query.operands[0].dtype)) {
    throw BadInput("does not take {}", type_text(query.operands[0]));
  }
  for (const Type& type : results) check_shape(type.shape);
  return results;
}

// Arithmetic and loads, unlike most other ops, always make a new value in Triton's IR.
bool can_annotate(const std::vector<Statement>& body, const std::vector<ValueId>& operands) {
  return std::ranges::any_of(body, [&](const Statement& maker) {
    return maker.results == operands && (maker.op->family == Family::Arithmetic || maker.op->reads_memory);
  });
}

void infer_types(Program& program) {
  require(program.kernel.yields.empty(), "a kernel yields nothing");
  Checker(program).check(program.kernel, program.types(program.kernel.params), 0);
}

void verify(const Case& c) {
  verify_launch(c);
  verify_buffers(c);
  if (c.params().size() > kMaxParams) throw BadInput("a kernel has at most {} parameters", kMaxParams);
  for (std::size_t i = 0; i < c.params().size(); ++i) verify_param(c, i);

  Program inferred = c.program;
  infer_types(inferred);
  int number = 0;
  walk(c.program.kernel, [&](const Statement& statement) {
    ++number;
    std::vector<ValueId> made = statement.results;
    for (const Region& region : statement.regions) made.insert(made.end(), region.params.begin(), region.params.end());
    for (const ValueId id : made) {
      if (inferred.type(id) == c.program.type(id)) continue;
      throw BadInput("statement {} ({}): gives {}, not {}", number, statement.op->name, type_text(inferred.type(id)),
                     type_text(c.program.type(id)));
    }
  });
  verify_gluon(c);
}

}  // namespace tridiff
