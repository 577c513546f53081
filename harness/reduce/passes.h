// The reducer's passes.
#pragma once

#include "harness/reduce/reducer.h"

namespace tridiff {

// statements.cc

// Keeps one statement with an effect, or drops one.
std::vector<Edit> drop_effects(const Case& c);
// Stores an intermediate value and nothing else, which finds the first one that is wrong.
std::vector<Edit> expose_values(const Case& c);
// Replaces a value by a load of what the model says it is.
std::vector<Edit> load_values(const Case& c);
// Replaces a value by one of its operands, or by an earlier value.
std::vector<Edit> bypass_values(const Case& c);
// Replaces a value or an argument by a literal.
std::vector<Edit> use_literals(const Case& c);
// Drops masks and optional attributes.
std::vector<Edit> drop_extras(const Case& c);

// control.cc

// Replaces a branch by an arm or a loop by one trip, and drops the values that they hand on.
std::vector<Edit> open_regions(const Case& c);

// sizes.cc

// Shrinks the grid, tiles and their ranks.
std::vector<Edit> shrink_shapes(const Case& c);
// Those that few kernels have.
std::vector<Edit> drop_rare_options(const Case& c);
std::vector<Edit> reset_options(const Case& c);
// Cuts buffers to what is accessed, aligns pointers, and zeroes inputs.
std::vector<Edit> shrink_inputs(const Case& c);

// normal_form.cc: so that the symptoms of one cause end up alike.

// Replaces a type everywhere by a more ordinary one.
std::vector<Edit> use_ordinary_types(const Case& c);
// Replaces a float argument by a literal, and stores a result that nothing uses.
std::vector<Edit> use_ordinary_values(const Case& c);
// Replaces an op by a simpler one of its family.
std::vector<Edit> use_simpler_ops(const Case& c);
// 0 for int32, and more for types that are further from the ordinary.
int oddness(DType type);

}  // namespace tridiff
