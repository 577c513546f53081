// What the model can say about a user's kernel before anything runs.
#pragma once

#include <cstdint>
#include <string>

#include "kernel/program/case.h"

namespace tridiff {

// How closely the written elements are held. A range's width is half its length, over 1 plus the size of its middle.
struct Precision {
  std::int64_t exact = 0;  // to one bit pattern or to NaN
  std::int64_t close = 0;  // to a range within the usual tolerance of their type, or to two neighbouring values
  std::int64_t loose = 0;  // to a wider range
  std::int64_t open = 0;   // not at all
  double median_width = 0;
  double largest_width = 0;

  std::int64_t written() const { return exact + close + loose + open; }
  bool holds_nothing() const { return open != 0 && open == written(); }
  std::string text() const;
};

struct Assessment {
  std::string undefined;  // the kernel's undefined behaviour, with its source line
  std::string unjudged;   // or else why the model cannot follow it
  Precision precision;    // if neither
};

Assessment assess(const Case& c);

// For people.
std::string assessment_text(const Assessment& assessment);

}  // namespace tridiff
