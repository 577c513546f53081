// Variants of a case that separate the statements that causes are about from the rest of the kernel.
#pragma once

#include <functional>
#include <set>
#include <string>
#include <vector>

#include "harness/triage/deviation.h"
#include "kernel/model/model.h"
#include "oracles/failure.h"

namespace tridiff {

// The part of a kernel that a cause's pattern matches.
struct Site {
  std::size_t statement = 0;
  std::string option = {};  // if set, only this option of a loop or a branch
  bool literals = false;    // only the statement's float literals and arguments

  auto operator<=>(const Site&) const = default;
};
using Sites = std::set<Site>;

// The case without the sites' own work, in which all else is still checked. Throws BadInput.
Case without_sites(const Case& c, const Sites& sites);

// The case in which the sites' statements stay, but run in one CTA, load their operands and only store their results.
// Throws BadInput.
Case in_plain_setting(const Case& c, const Sites& sites);

// Whether the site is a value that can be computed a second time and stored.
bool can_isolate(const Program& program, const Statement& statement, const Site& site);

// The case without any of the sites, in which each of the `kept` ones is also computed on the side and stored. So
// one launch shows which sites are wrong, how they are wrong, and whether anything else is.
class Isolation {
 public:
  // Throws BadInput.
  Isolation(Case c, const Sites& all, const Sites& kept);

  const Case& variant() const { return variant_; }
  // By input set. It allows anything for what the kept sites store.
  const std::vector<Expectation>& expected() const { return expected_; }
  // False if the model allows several values, other than NaNs, for a kept site, so that its users may have got another
  // than before.
  bool is_exact() const { return is_exact_; }

  // Whether the failure is a wrong value that a kept site has stored. The oracle for dots does not ask `expected()`.
  bool is_in_kept_site(const Failure& failure) const;

  // `image` is the memory after a launch of the variant.
  void each_wrong(const std::string& image, const std::function<void(const Site&, const WrongValue&)>& visit) const;

 private:
  // One execution of a kept site.
  struct Stored {
    Site site;
    DType type;
    TileRef pointers;
    TileRef values;
    std::vector<std::pair<DType, TileRef>> operands = {};
  };

  Case variant_;
  std::vector<Expectation> expected_;
  std::vector<Stored> stored_;
  bool is_exact_ = true;
};

}  // namespace tridiff
