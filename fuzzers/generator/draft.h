// A case being generated. Every statement is run by the model as it is added, in every program of
// every input set, and is refused if it is undefined or would blunt the oracle.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "fuzzers/generator/elastic_memory.h"
#include "fuzzers/generator/policy.h"
#include "kernel/model/frame.h"
#include "kernel/model/memo.h"
#include "support/error.h"

namespace tridiff {

// What was tried does not fit here. Draft::attempt() takes it back.
[[noreturn]] void reject();

class Draft {
 public:
  // What is known of a value. Inside a loop that is from its first trip only.
  struct Facts {
    bool exact = true;
    bool wrapped = false;  // it may depend on a signed overflow, which is kept out of addresses and masks
    Int lo = 0;            // for integers
    Int hi = 0;
    int uses = 0;
    // It comes from a buffer whose stores the draft's memory forgets, so the launch may give it other values.
    bool stale = false;
    bool is_steady() const { return exact && !wrapped && !stale; }
  };

  // A scalar that tells one execution of a statement from another, and how many values it spans.
  struct Coordinate {
    std::function<ValueId()> make;
    std::int64_t count;
  };

  Draft(const GeneratorSettings& settings, Choices& source);
  Draft(const Draft&) = delete;
  Draft& operator=(const Draft&) = delete;

  Choices& choices;
  const Target& target;
  const Policy policy;
  std::vector<ValueId> pool;            // what later steps may build on
  std::vector<Coordinate> coordinates;  // the grid's axes and the enclosing loops
  std::vector<ValueId> counters;        // of the enclosing loops
  int depth = 0;                        // of regions
  bool traps_allowed = false;

  const Program& program() const { return case_.program; }
  Type type(ValueId id) const { return case_.program.type(id); }
  std::optional<Bits> literal(ValueId id) const { return case_.program.values[id].constant; }
  Facts facts(ValueId id) const { return facts_[id]; }
  std::size_t input_sets() const { return case_.inputs.size(); }
  // Those of the innermost open region, so far.
  const std::vector<Statement>& statements() const { return body_; }
  bool has_effect() const;
  // The kernel's arguments, and what the open region has computed.
  std::vector<ValueId> scalar_integers() const;

  ValueId constant(DType dtype, Bits bits);
  ValueId integer(Int value, DType dtype = DType::I32) { return constant(dtype, wrap(dtype, value)); }
  ValueId scalar_parameter(DType dtype, const std::function<Bits(std::size_t set)>& value);
  ValueId buffer_parameter(DType dtype, Formula formula, const Placement& placement = {});

  // Adds a statement and returns its result, or an earlier equal one's.
  ValueId emit(std::string_view op, std::vector<ValueId> operands, Attrs attrs = {});
  std::vector<ValueId> emit(Statement statement);

  // Builds a region by calling `body`, which returns what it yields. Its parameters, passed to
  // `body`, start out as the values `first`.
  Region region(const std::vector<ValueId>& first,
                const std::function<std::vector<ValueId>(const std::vector<ValueId>&)>& body);
  // Hides every value made so far.
  void forget_values();
  void set_facts(ValueId id, const Facts& facts) { facts_[id] = facts; }

  // Runs `step`, and undoes all that it did if it is rejected.
  bool attempt(const std::function<void()>& step);
  // The first of `tries` calls that is not rejected; the call's number is passed.
  ValueId first_of(int tries, const std::function<ValueId(int)>& make);

  Case finish();

 private:
  ValueId add_value(Type type);
  void define(ValueId id, const std::function<Allowed(std::size_t set)>& value);
  // Now and then it converts one operand to a new layout.
  void choose_layout(Statement& statement);
  void avoid_known_issues(const Statement& statement);
  void run(const Statement& statement);
  void learn(const Statement& statement, ValueId result);

  Case case_;
  ElasticMemory memory_;
  Memo memo_;
  Launch launch_;
  std::vector<Frame> frames_;  // by input set, then by program
  std::vector<Facts> facts_;
  std::vector<const Op*> makers_;
  std::vector<Statement> body_;                        // of the innermost open region
  std::vector<std::pair<std::string, ValueId>> made_;  // pure statements in scope
  std::map<ValueId, Traits> watched_;                  // by result: may match a pattern, given its values
  bool has_host_descriptor_ = false;                   // so far
};

}  // namespace tridiff
