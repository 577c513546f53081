// Changes to cases. They may leave a case invalid, or throw BadInput; callers verify afterwards.
#pragma once

#include <string_view>
#include <vector>

#include "kernel/program/case.h"

namespace tridiff {

// A position in a program, before the statement at `index`.
struct InsertionPoint {
  Program* program;
  Region* region;
  std::size_t index;
  std::vector<ValueId> counters;  // of the loops around it, outermost first

  Statement& statement() const { return region->body[index]; }
  void erase() const;
  // Inserts a statement here, steps past it, and returns its result if it has one.
  ValueId insert(std::string_view op, std::vector<ValueId> operands, Attrs attrs = {});
  ValueId integer(std::int64_t value) const { return program->add_constant(DType::I32, wrap(DType::I32, value)); }
  // Inserts the numbers from 0 to `size - 1`, along one axis of a tile of that rank. The other axes have size 1.
  ValueId arange(std::int64_t size, std::size_t rank = 1, std::size_t axis = 0);
};

// Statements are numbered from 0 in walk() order.
InsertionPoint locate(Program& program, std::size_t number);
std::vector<const Statement*> list_statements(const Program& program);

// Of statements without an effect of their own.
std::vector<ValueId> unused_results(const Program& program);

void replace_uses(Program& program, ValueId from, ValueId to);

// Whether it, or anything in its regions, writes memory or asserts.
bool has_effect(const Statement& statement);

// Makes the uses of a statement's results use those of an earlier one that is equal.
void merge_equal(Program& program);

// Removes the statements, parameters and buffers that nothing needs. The values in `kept` count as needed.
void remove_unused(Case& c, const std::vector<ValueId>& kept = {});

}  // namespace tridiff
