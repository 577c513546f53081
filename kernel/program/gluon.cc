#include "kernel/program/gluon.h"

#include "kernel/program/op.h"

namespace tridiff {

bool is_gluon(const Program& program) {
  bool chooses = false;
  walk(program.kernel, [&](const Statement& statement) { chooses |= statement.op->layouts == Layouts::Chooses; });
  return chooses;
}

bool is_dot_of_fmas(const Program& program, const Statement& dot) {
  return program.type(dot.operands[0]).dtype == DType::F64 ||
         (dot.attrs.has("input_precision") && dot.attrs.text("input_precision") == "ieee");
}

// A scalar has no layout to derive another from, nor has the reduction of a line one in which to keep its axis.
bool gluon_has(const Program& program, const Statement& statement) {
  const auto is_scalar = [&](ValueId id) { return program.type(id).is_scalar(); };
  if (statement.op->layouts == Layouts::Derives)
    return !statement.attrs.flag("keep_dims") && !std::ranges::all_of(statement.operands, is_scalar);
  if (statement.op->layouts == Layouts::Multiplies) {
    // Triton's passes split or widen the operands of the other dots.
    const Type& left = program.type(statement.operands[0]);
    const bool is_mma = !kFp8.has(left.dtype) && !statement.attrs.has("input_precision");
    return statement.operands.size() == 3 && left.shape.size() == 2 && (is_mma || is_dot_of_fmas(program, statement));
  }
  return statement.op->layouts != Layouts::NotInGluon;
}

void verify_gluon(const Case& c) {
  if (!is_gluon(c.program)) return;
  walk(c.program.kernel, [&](const Statement& statement) {
    if (!gluon_has(c.program, statement))
      throw BadInput("a kernel with convert_layout is written in Gluon, where it cannot have this {}",
                     statement.op->name);
    require(!statement.attrs.has("warps") || count_of(statement.attrs.list("warps")) == c.options.num_warps,
            "the warps of a layout must multiply to num_warps");
  });
}

}  // namespace tridiff
