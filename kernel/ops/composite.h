// For ops that Triton's library writes in Triton: the model runs the same steps with its own ops, and
// so gets their ranges and their fusion right.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

#include "kernel/model/frame.h"
#include "kernel/program/op.h"
#include "kernel/program/verify.h"

namespace tridiff {

// Its values are its own, and the launch's observer does not see its steps.
class Composite {
 public:
  explicit Composite(Frame& outer) : outer_(outer), frame_(program_, outer.launch(), outer.id()) {}
  Composite(const Composite&) = delete;
  Composite& operator=(const Composite&) = delete;

  ValueId value(const Type& type, TileRef tile) {
    const ValueId id = program_.add_value(type);
    frame_.set(id, std::move(tile));
    return id;
  }
  ValueId operand(ValueId outer_id) { return value(outer_.type(outer_id), outer_.get(outer_id)); }
  ValueId constant(DType type, Bits bits) { return program_.add_constant(type, bits); }
  ValueId fp32(double number) { return constant(DType::F32, encode(DType::F32, number)); }
  DType dtype(ValueId id) const { return program_.type(id).dtype; }

  ValueId run(std::string_view op, std::vector<ValueId> operands, Attrs attrs = {}) {
    Statement statement{&op_named(op), std::move(operands), std::move(attrs)};
    statement.results = {program_.add_value(infer_results(program_, statement).front())};
    // Not through the frame, whose memo is for the outer program's values.
    statement.op->run(frame_, statement);
    return statement.results.front();
  }

  // Gives the outer statement's results the first of these values.
  void finish(const Statement& statement, const std::vector<ValueId>& values) {
    for (std::size_t i = 0; i < statement.results.size(); ++i) outer_.set(statement.results[i], frame_.get(values[i]));
  }

 private:
  Frame& outer_;
  Program program_;
  Frame frame_;
};

}  // namespace tridiff
