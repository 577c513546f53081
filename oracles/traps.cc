// The oracle for overflow checks and device assertions.
#include <algorithm>
#include <set>

#include "oracles/judge.h"
#include "support/text.h"

namespace tridiff {
namespace {

// Every thread that fails prints "... Assertion `message` failed."
std::set<std::string> messages_in(std::string_view log) {
  std::set<std::string> messages;
  for (const std::string_view line : split(log, "\n")) {
    const std::size_t open = line.find(kAssertionStart);
    const std::size_t close = line.rfind("` failed");
    if (open != std::string_view::npos && close != std::string_view::npos && close >= open + kAssertionStart.size()) {
      messages.emplace(line.substr(open + kAssertionStart.size(), close - open - kAssertionStart.size()));
    }
  }
  return messages;
}

}  // namespace

std::optional<Failure> judge_traps(const Traps& expected, const Outcome& outcome) {
  const auto failure = [](std::string signature, std::string rule) {
    return Failure{FailureKind::OverflowCheck, std::move(signature), std::move(rule)};
  };
  const std::string wanted = fmt::format("\"{}\"", fmt::join(expected.possible, "\" or \""));
  if (outcome.status != Outcome::Status::Trapped) {
    if (!expected.certain) return {};
    return failure("missed trap",
                   fmt::format("With debug=True the launch must trap with {}, but it finished.", wanted));
  }
  const std::set<std::string> messages = messages_in(outcome.log);
  const std::string got = fmt::format("\"{}\"", fmt::join(messages, "\" and \""));
  if (expected.possible.empty()) {
    return failure("false trap", fmt::format("No check fails in this launch, but it trapped with {}.", got));
  }
  if (!messages.empty() && std::ranges::includes(expected.possible, messages)) return {};
  return failure("wrong message",
                 fmt::format("The launch may trap only with {}, but it trapped with {}.", wanted, got));
}

}  // namespace tridiff
