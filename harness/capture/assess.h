// What the model can say about a user's kernel before anything runs.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>

#include "kernel/numbers/allowed.h"
#include "kernel/program/case.h"

namespace tridiff {

// How closely the written elements are held. A range's width is half its length, over 1 plus the size of its middle.
struct Precision {
  std::int64_t exact = 0;      // to one bit pattern or to NaN
  std::int64_t close = 0;      // to a range within the usual tolerance of their type, or to two neighbouring values
  std::int64_t loose = 0;      // to a wider range
  std::int64_t open = 0;       // not at all
  std::int64_t estimated = 0;  // of the first three, those that only an estimate holds so closely
  double median_width = 0;
  double largest_width = 0;

  std::int64_t written() const { return exact + close + loose + open; }
  bool holds_nothing() const { return open != 0 && open == written(); }
  std::string text() const;
};

// docs/capture.md says whose these are.
double usual_tolerance(DType type);

// Whether Precision counts it as exact or close.
bool is_held_closely(DType type, const Allowed& allowed);

class PrecisionCounter {
 public:
  void add(DType type, const Allowed& allowed);
  Precision result() &&;

 private:
  Precision precision_;
  std::vector<double> widths_;
};

// It is a load whose masked-off lanes are undefined.
bool lacks_other(const Statement& statement);

// How many elements are left open if these statements leave nothing undefined; none if the model cannot run then.
using OpenWith = std::function<std::optional<std::int64_t>(std::span<const Statement* const> filled)>;
// The model does not say why it knows nothing of an element. One of these statements is the cause if filling it helps.
const Statement* find_used_hole(std::span<const Statement* const> holes, const OpenWith& open_with);

struct Assessment {
  std::string undefined;  // the kernel's undefined behaviour, with its source line
  std::string unjudged;   // or else why the model cannot follow it
  Precision precision;    // if neither
};

Assessment assess(const Case& c);

// For people.
std::string assessment_text(const Assessment& assessment);

}  // namespace tridiff
