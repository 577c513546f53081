// What a toolchain and its device offer, and what the generator should steer around.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "kernel/case.h"
#include "kernel/number.h"
#include "kernel/pattern.h"

namespace tridiff {

struct Conversion {
  DType from;
  DType to;
  Rounding rounding = Rounding::NearestEven;

  bool operator==(const Conversion&) const = default;
};

struct Target {
  std::string name;
  DTypeSet types;       // in memory, and through casts, bitcasts and shape ops
  DTypeSet arithmetic;  // also in every other op
  // Those to or from fp8, and those toward zero. All others in the language are offered.
  std::vector<Conversion> special_conversions;
  std::vector<Pattern> avoid = {};
  // Of the names in Op::needs, and of "option.num_ctas" and "option.enable_reflect_ftz".
  std::set<std::string, std::less<>> missing = {};

  bool offers(const Conversion& conversion) const;
  bool offers(const Program& program, const Statement& statement) const;
  bool offers(const Program& program) const;
  bool offers(const Options& options) const;
  bool offers(const Case& c) const { return offers(c.program) && offers(c.options); }
};

// "sm_90" as 90. Throws BadInput.
int parse_arch(std::string_view arch);

// An NVIDIA GPU of this compute capability.
Target cuda_target(int capability);

// Triton's interpreter alone, which accepts more than any device.
Target interpreter_target();

}  // namespace tridiff
