// JUnit XML, which CI systems show as a list of tests.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include "reports/formats/markup.h"

namespace tridiff {

class TestSuite {
 public:
  enum class Result : std::uint8_t { Passed, Failed, Errored, Skipped };

  // `name` starts every test's class name.
  explicit TestSuite(std::string name) : name_(std::move(name)) {}

  void add(std::string_view group, std::string_view name, Result result, std::string_view message,
           std::string_view text = {});
  std::string text(double seconds) const;

 private:
  std::string name_;
  std::array<int, 4> counts_{};  // by result
  Markup body_;
};

}  // namespace tridiff
