#include "reports/finding/failing_case.h"

#include <algorithm>

#include "kernel/program/own_source.h"
#include "support/text.h"

namespace tridiff {
namespace {

// The lines of a log that are messages, and not dumps of IR or Python's call stack.
std::string log_excerpt(std::string_view log) {
  constexpr std::size_t kLines = 6;
  constexpr std::size_t kWidth = 400;
  std::vector<std::string_view> lines = split(log, "\n");
  std::erase_if(lines, [](std::string_view line) {
    return line.find_first_of(" #\"{}^") == 0 || line.starts_with("module") || line.starts_with("Traceback") ||
           line.starts_with("The above");
  });
  std::string text;
  for (std::size_t i = 0; i < std::min(lines.size(), kLines); ++i) {
    const std::string_view line = lines[i];
    text += line.size() <= kWidth
                ? fmt::format("{}\n", line)
                : fmt::format("{} [...] {}\n", line.substr(0, kWidth / 2), line.substr(line.size() - kWidth / 2));
  }
  return text;
}

}  // namespace

FailingCase FailingCase::of(const Case& c, Failure failure, std::string_view backend) {
  Case one = c.with_input(std::exchange(failure.set, 0));
  return {std::move(one), std::move(failure), std::string(backend)};
}

bool FailingCase::is_shared() const {
  return backend != "interpreter" && failure.mismatch &&
         std::ranges::count(results, std::pair<std::string, Bits>("interpreter", failure.mismatch->actual)) != 0;
}

std::string explain(const FailingCase& evidence) {
  const Failure& failure = evidence.failure;
  if (!failure.mismatch) return failure.rule + "\n" + log_excerpt(failure.log);
  const Mismatch& mismatch = *failure.mismatch;
  const DType dtype = evidence.c.buffers[mismatch.buffer].dtype;
  std::string text = fmt::format("{}\nElement {} of the buffer of {} ({}), in input set {}; {} wrong:\n", failure.rule,
                                 mismatch.index, shown_name(evidence.c, mismatch.buffer), name_of(dtype), failure.set,
                                 counted(mismatch.count, "element"));
  text +=
      fmt::format("  {:<12} {}\n", is_unjudged(evidence.c) ? "reference" : "model", describe(dtype, mismatch.expected));
  for (const auto& [backend, bits] : evidence.results) {
    text += fmt::format("  {:<12} {}{}\n", backend, describe(dtype, bits),
                        allows(dtype, mismatch.expected, bits) ? "" : "  wrong");
  }
  if (evidence.is_shared())
    text += "Both differ from the model in the same way: suspect their shared front end, or the model.\n";
  return text;
}

}  // namespace tridiff
