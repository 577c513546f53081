// Buffers, and what they must hold after a launch, as NumPy source for repro.py.
#pragma once

#include <string>
#include <vector>

#include "kernel/model/model.h"
#include "oracles/failure.h"
#include "reports/formats/template.h"

namespace tridiff {

// An array with these patterns: of numbers where NumPy has the type and they read back exactly, else of bits. It may
// end in a comment.
std::string array_source(DType type, const std::vector<Bits>& data);

// The unsigned NumPy type of the same size.
std::string bits_dtype(DType type);

// The values for the sections of repro.py that compare memory. `after` has, by buffer, an expression for its bits after
// the launch, which have `padding` marker bytes on each side.
Values memory_check(const Case& c, const Expectation& expected, const Failure& failure, std::size_t padding,
                    const std::vector<std::string>& after);

}  // namespace tridiff
