// Runs the IR after a pass in the model, and compares it with what the source means.
#pragma once

#include <string>
#include <vector>

#include "backends/core/compiler.h"
#include "kernel/model/model.h"
#include "kernel/ttir/import.h"
#include "reports/finding/folder.h"

namespace tridiff {

struct ModuleVerdict {
  enum class Kind : std::uint8_t {
    Right,    // it agrees with the source, and rules the failure out
    Wrong,    // it cannot do what the source does
    Unclear,  // the model cannot run it, or it allows both the failure and the right result
  };

  Kind kind;
  std::string detail = {};  // unless it is right: the first difference, or why there is no verdict
  Flaw flaw = Flaw::Unknown;
};

// The kernel's parameters that the compiled kernel still has.
std::vector<std::size_t> passed_params(const Compilation& compilation);

// As import_optimized(), and with inline PTX that runs.
Case import_module(std::string_view generic, const Case& c, const std::vector<std::size_t>& passed,
                   OpenOrder order = OpenOrder::Keep);

// How a module with wrong results differs from the right one before it.
Flaw compare_accesses(const Case& c, const std::string& right, const std::string& wrong,
                      const std::vector<std::size_t>& passed);

// `generic` is a module of the case's compilation. The case has one input set, of which `expected` is the model's.
ModuleVerdict check_module(const Case& c, const Expectation& expected, const Failure& failure,
                           const std::string& generic, const std::vector<std::size_t>& passed);

}  // namespace tridiff
