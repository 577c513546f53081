// The options that `gate` and `bundle` share.
#pragma once

#include "harness/cli/commands.h"
#include "harness/gate/work.h"
#include "support/parallel.h"

namespace tridiff {

struct SidesOptions {
  BySide<std::string> pythons;
  BySide<Environment> environments;
  bool allow_same = false;

  void declare(Arguments arguments);
  bool any_given() const;
  // Throws BadInput, as for a setting without effect, or CannotTest.
  BySide<std::unique_ptr<Testbed>> start(const TestbedSettings& settings) const;
};

struct WorkOptions {
  std::vector<std::string> paths;
  std::vector<std::string> suites;
  std::vector<std::string> known;
  std::string profile = "default";
  double seconds = std::numeric_limits<double>::infinity();
  WorkSettings settings;
  bool has_other_work = false;   // than cases
  std::int64_t as_imported = 0;  // captured cases whose own source will not run

  void declare(Arguments arguments);
  // Fills in `settings` and `seconds`. Throws BadInput.
  void resolve(Arguments arguments, const Installation& installation, std::vector<Suite> by_default);
};

}  // namespace tridiff
