// A case's arguments as a request carries them, and as its compiled kernel takes them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernel/program/case.h"
#include "support/json.h"

namespace tridiff {

// Each has a "type". A pointer also has its offset in the image, "at", and a descriptor from the host its "block".
Json describe_params(const Case& c);

// For each parameter, the bits of a scalar, or the "sizes" and "strides" of a descriptor from the host.
Json describe_scalars(const Case& c, std::size_t set);

// The 128 bytes of a tensor map. `map` has "sizes", "strides" in bytes and "box", each with the outermost axis first,
// and "element_type", "swizzle" and "fills_with_nan" as tensormap.replace takes them.
using MakeTensorMap = std::function<std::string(const Json& map, Bits address)>;

// The bytes of each parameter of the machine code, up to Triton's hidden ones. `facts` are a Compilation's `launch`.
// A number has eight, and is sign-extended, so that its low bytes are right whichever width the JIT chose for it.
std::vector<std::string> passed_arguments(const Json& facts, const Json& params, const Json& scalars,
                                          Bits image_address, const MakeTensorMap& make_map);

std::string passed_number(Bits value);

}  // namespace tridiff
