// Checks what Triton's axis analysis infers of each value against the values that the model computes.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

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

struct FactCheck {
  // Whether or not any code relies on them. Each is withdrawn before the search goes on, so none follows from an
  // earlier one. The search ends with the fourth.
  std::vector<FalseFact> false_facts = {};
  std::string_view obstacle = {};  // why nothing could be checked, as the end of a sentence; empty if it could
};

// Checks the facts about every integer of the case, on all of its input sets.
FactCheck check_facts(Compiler& compiler, const Case& c);

// The false fact that a failure comes of: with hints that withdraw it, and the false facts before it, the module lowers
// to PTX of which `is_right` holds. `steps` are those of the job, whose case has one input set.
std::optional<FalseFact> find_fact_to_blame(Compiler& compiler, const Job& job, const Steps& steps,
                                            const std::function<bool(const std::string& ptx)>& is_right);

}  // namespace tridiff
