// For tests: what the model says of a sketch, as text.
#pragma once

#include <gmock/gmock.h>

#include "kernel/testing.h"

namespace tridiff {

struct Claim {
  std::string text;
  std::string_view outcome;
};

inline std::string element_text(DType type, const Allowed& allowed) {
  if (allowed.is_unknown()) return allowed.kind == Allowed::Kind::Old ? "old" : "any";
  if (allowed.kind == Allowed::Kind::Nan) return "nan";
  std::string text = number_text(type, allowed.lo);
  if (allowed.hi != allowed.lo)
    text += (allowed.kind == Allowed::Kind::Pair ? "|" : "..") + number_text(type, allowed.hi);
  return allowed.or_nan ? text + "|nan" : text;
}

// The traps, and then each buffer that is written, with '_' for the elements that are not.
inline std::string model_text(const std::string& text) {
  const Case c = sketch(text);
  const Expectation expected = expect(c, 0);
  std::vector<std::string> parts;
  parts.reserve(expected.traps.possible.size());
  for (const std::string& message : expected.traps.possible) {
    parts.push_back(fmt::format("{} trap: {}", expected.traps.certain ? "must" : "may", message));
  }
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const Expectation::Contents& contents = expected.buffers[b];
    std::vector<std::string> elements;
    elements.reserve(contents.written.size());
    for (std::size_t i = 0; i < contents.written.size(); ++i) {
      elements.push_back(contents.written[i] ? element_text(c.buffers[b].dtype, contents.allowed.allowed(i)) : "_");
    }
    if (!elements.empty()) parts.push_back(fmt::format("{}", fmt::join(elements, " ")));
  }
  return fmt::format("{}", fmt::join(parts, "; "));
}

inline void expect_verdicts(std::initializer_list<Claim> claims) {
  for (const Claim& claim : claims) {
    SCOPED_TRACE(claim.text);
    EXPECT_EQ(error_of([&] { EXPECT_EQ(model_text(claim.text), claim.outcome); }), "no error");
  }
}

inline void expect_undefined(std::initializer_list<Claim> claims) {
  for (const Claim& claim : claims) {
    EXPECT_THAT(error_of<UndefinedBehaviour>([&] { model_text(claim.text); }), testing::HasSubstr(claim.outcome))
        << claim.text;
  }
}

inline Allowed last_result(const std::string& text) {
  return expect(sketch(text), 0).buffers.back().allowed.allowed(0);
}

}  // namespace tridiff
