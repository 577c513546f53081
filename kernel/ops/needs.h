// The usual conditions under which a statement has one of its op's Needs.
#pragma once

#include <algorithm>

#include "kernel/program/op.h"
#include "support/text.h"

namespace tridiff {

template <StringLiteral kAttr>
bool has_attr(const Program& /*program*/, const Statement& statement) {
  return statement.attrs.has(kAttr.text());
}

// The attribute's text is this word, or a list with commas that has it.
template <StringLiteral kAttr, StringLiteral kWord>
bool attr_says(const Program& /*program*/, const Statement& statement) {
  return statement.attrs.has(kAttr.text()) &&
         std::ranges::count(split(statement.attrs.text(kAttr.text()), ","), kWord.text()) != 0;
}

// The first operand has this type, or points to it.
template <DType kType>
bool works_on(const Program& program, const Statement& statement) {
  return program.type(statement.operands[0]).dtype == kType;
}

}  // namespace tridiff
