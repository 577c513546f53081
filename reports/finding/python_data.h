// Buffers, and checks of their contents, as NumPy source.
#pragma once

#include <string>
#include <vector>

#include "kernel/model/model.h"
#include "oracles/failure.h"

namespace tridiff {

// Statements that make `name` an array with these patterns: of numbers where NumPy has the type and
// they read back exactly, else of bits.
std::string array_source(const std::string& name, DType type, const std::vector<Bits>& data);

// The unsigned NumPy type of the same size.
std::string bits_dtype(DType type);

// Statements that print what is wrong and return whether all is right. `fetch` gives the expression
// for a buffer's bits after the launch, and `padding` is the marker bytes on each side of them.
std::string check_source(const Case& c, const Expectation& expected, const Failure& failure, std::size_t padding,
                         const std::function<std::string(std::size_t buffer)>& fetch);

}  // namespace tridiff
