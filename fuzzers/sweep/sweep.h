// The operations that a sweep tests, their inputs, and the cases that apply one to the other.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "kernel/program/case.h"
#include "oracles/operation.h"

namespace tridiff {

inline constexpr std::size_t kWarpSize = 32;

// Every conversion of the language, and every elementwise op on every type that it declares.
std::vector<Operation> sweep_operations();

// Distinct inputs on which the operation is defined: all of them where they have up to 16 bits, else
// boundaries and ties. Their order is fixed but mixed, so that neighbours have unlike results.
std::vector<Input> sweep_inputs(const Operation& operation);

// Not every op takes the smallest tiles: packed assembly needs a whole pack.
bool takes_tile(const Operation& operation, std::size_t tile);

// Loads each operand from a buffer of its own, and stores the results to the last buffer. One warp
// works on each tile, whose size is a power of two that divides the number of inputs. A tile of 1
// is a scalar.
Case sweep_case(const Operation& operation, std::span<const Input> inputs, std::size_t tile);

// Appends a statement to the kernel, and returns its result if it has one.
ValueId append(Program& program, std::string_view op, std::vector<ValueId> operands, Attrs attrs = {});
ValueId append(Program& program, const Operation& operation, std::vector<ValueId> operands);

}  // namespace tridiff
