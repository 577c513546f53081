// Checks what Triton's axis analysis infers of each value against the values that the model computes.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "backends/core/compiler.h"
#include "kernel/model/tile.h"

namespace tridiff {

struct FalseFact {
  enum class Property : std::uint8_t { Contiguity, Divisibility, Constancy };

  Property property;
  std::size_t axis;
  std::string evidence;  // a sentence
  std::string op = {};   // whose result it is about, as in "arith.divsi"
  // All that is inferred of that result, and the values that it has on this input set.
  AxisFacts claimed = {};
  Type type = {};
  TileRef tile = {};
  std::size_t set = 0;
};

inline std::string_view name_of(FalseFact::Property property) {
  constexpr std::array<std::string_view, 3> kNames{"contiguity", "divisibility", "constancy"};
  return kNames.at(static_cast<std::size_t>(property));
}

// The first false fact about an integer, whether or not any code relies on it.
std::optional<FalseFact> find_false_fact(Compiler& compiler, const Case& c);

// The false fact that a failure comes of: with hints that withdraw it, and the false facts before it, the module lowers
// to PTX of which `is_right` holds. `steps` are those of the case, which has one input set.
std::optional<FalseFact> find_fact_to_blame(Compiler& compiler, const Case& c, const Steps& steps,
                                            const std::function<bool(const std::string& ptx)>& is_right);

}  // namespace tridiff
