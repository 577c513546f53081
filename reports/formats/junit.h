// JUnit XML, which CI systems show as a list of tests.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace tridiff {

class TestSuite {
 public:
  enum class Result : std::uint8_t { Passed, Failed, Errored, Skipped };

  // `name` starts every test's class name.
  explicit TestSuite(std::string name) : name_(std::move(name)) {}

  // GitLab shows only the first test of a name, and ignores the attribute `message`. So a name that is taken gets a
  // number, and the body has the message too.
  void add(std::string_view group, std::string_view name, Result result, std::string_view message,
           std::string_view text = {});
  std::string text(double seconds) const;

 private:
  struct Test {
    std::string group, name;
    Result result;
    std::string message, text;
  };

  std::string name_;
  std::vector<Test> tests_;
};

}  // namespace tridiff
