// Patterns pick out the statements that a bug is about, by their traits.
#pragma once

#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/model/frame.h"
#include "kernel/program/case.h"

namespace tridiff {

// Facts about one statement, such as "op:div", "type:int32" and "negative:0". docs/known-issues.md
// lists them.
using Traits = std::set<std::string, std::less<>>;

// Holds if every clause does. A clause lists traits of which one must be present, as in
// "op:div|op:rem", or starts with "!" and lists traits that must all be absent.
struct Pattern {
  std::vector<std::string> clauses;

  bool matches(const Traits& traits) const;
  // Whether it can match once the traits that depend on values are known too.
  bool may_match(const Traits& static_traits) const;
  // Throws BadInput for a trait that no statement can have.
  void check() const;
  bool operator==(const Pattern&) const = default;
};

// "bool", "signed", "unsigned", "fp8" or "float".
std::string_view class_name(DType type);

// Those that the program's text gives. `makers` is by value, as from find_makers(), and `in_loop`
// says where the statement stands.
Traits static_traits(const Program& program, const Statement& statement, const std::vector<const Op*>& makers,
                     bool in_loop);

void add_option_traits(const Options& options, Traits& traits);

// Adds those of the values with which the statement has just run.
void add_value_traits(const Frame& frame, const Statement& statement, Traits& traits);

// The traits of every statement of a valid case, in walk() order, over all its input sets.
std::vector<Traits> traits_of(const Case& c);

// The same for a program that no case holds. `run` runs it under the observer.
std::vector<Traits> traits_of(const Program& program, const Options& options,
                              const std::function<void(const Observer&)>& run);

}  // namespace tridiff
