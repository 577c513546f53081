// Static checks of programs and cases. What depends on the inputs' values is the model's to check.
#pragma once

#include <cstdint>

#include "kernel/program/case.h"

namespace tridiff {

inline constexpr int kMaxStatements = 10'000;
inline constexpr int kMaxNesting = 16;
inline constexpr std::size_t kMaxParams = 256;
inline constexpr std::size_t kMaxInputSets = 1024;
inline constexpr std::int64_t kMaxPrograms = 65'535;
inline constexpr std::int64_t kMaxGapBytes = std::int64_t{1} << 34;  // before the far end of a sparse buffer
inline constexpr std::int64_t kMaxCaseElements = 1 << 24;            // all buffers, times the input sets

// The types of the statement's results, by its op's rule. Throws BadInput.
std::vector<Type> infer_results(const Program& program, const Statement& statement);

// Whether an op that annotates may take these operands in this body.
bool can_annotate(const std::vector<Statement>& body, const std::vector<ValueId>& operands);

// Checks scopes and type rules, and sets the type of every value from the kernel's parameters on.
// Throws BadInput.
void infer_types(Program& program);

// Throws BadInput, naming the first thing that is wrong.
void verify(const Case& c);

}  // namespace tridiff
