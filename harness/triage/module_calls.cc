#include "harness/triage/module_calls.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "kernel/ttir/syntax.h"
#include "support/error.h"

namespace tridiff {
namespace {

using ttir::Operation;
using Test = std::function<bool(const Operation&)>;

// Whether an op in the region passes the test, at any depth.
bool holds(const ttir::Blocks& region, const Test& test) {
  const auto passes = [&](const Operation& op) {
    return test(op) || std::ranges::any_of(op.regions, [&](const ttir::Blocks& inner) { return holds(inner, test); });
  };
  return std::ranges::any_of(region,
                             [&](const ttir::Block& block) { return std::ranges::any_of(block.operations, passes); });
}

bool makes_tile(const Operation& op) {
  return std::ranges::any_of(op.result_types, [](std::string_view type) { return type.starts_with("tensor<"); });
}

}  // namespace

std::string call_by_other_warps(const std::string& generic, int kernel_warps) try {
  const ttir::Module module = ttir::read_module(generic);
  const auto any_function = [&](const Test& is_wanted, const Test& test) {
    return std::ranges::any_of(module.functions, [&](const Operation& function) {
      return is_wanted(function) && !function.regions.empty() && holds(function.regions.front(), test);
    });
  };
  const auto calls_with_tiles = [&](const Operation& op) {
    const auto is_callee = [&](const Operation& function) {
      return ttir::unquoted(function.text("sym_name")) == ttir::unquoted(op.text("callee"));
    };
    return op.name == "tt.call" && any_function(is_callee, makes_tile);
  };
  // An op that lists the partitions' warps comes just before the one that holds their regions.
  Shape warps;
  std::string found;
  any_function([](const Operation&) { return true; },
               [&](const Operation& op) {
                 if (op.name == "ttg.warp_specialize") warps = op.list("partitionNumWarps");
                 if (op.name != "ttg.warp_specialize.partitions") return false;
                 for (std::size_t i = 0; i < std::min(warps.size(), op.regions.size()); ++i) {
                   if (warps[i] == kernel_warps || !holds(op.regions[i], calls_with_tiles)) continue;
                   found = fmt::format("a partition of {} warps calls a function whose tiles are laid out for {}",
                                       warps[i], kernel_warps);
                 }
                 return !found.empty();
               });
  return found;
} catch (const BadInput&) {
  return {};
}

}  // namespace tridiff
