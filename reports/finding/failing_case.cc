#include "reports/finding/failing_case.h"

#include <algorithm>

#include "kernel/program/own_source.h"
#include "support/text.h"

namespace tridiff {

std::string FailingCase::messages() const {
  constexpr std::size_t kLines = 6;
  constexpr std::size_t kWidth = 400;
  std::vector<std::string_view> lines = split(failure.log, "\n");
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

FailingCase FailingCase::of(const Case& c, Failure failure, std::string_view backend) {
  Case one = c.with_input(std::exchange(failure.set, 0));
  return {std::move(one), std::move(failure), std::string(backend)};
}

bool FailingCase::is_shared() const {
  return !is_interpreter(backend) && failure.mismatch && std::ranges::any_of(results, [&](const auto& result) {
    return is_interpreter(result.first) && result.second == failure.mismatch->actual;
  });
}

std::string element_text(std::string_view buffer, DType dtype, std::int64_t index, std::int64_t set,
                         std::int64_t wrong) {
  return fmt::format("Element {} of the buffer of {} ({}), in input set {}; {} wrong", index, buffer, name_of(dtype),
                     set, counted(wrong, "element"));
}

std::string explain(const FailingCase& failing) {
  const Case& c = failing.c;
  const Failure& failure = failing.failure;
  if (!failure.mismatch) return failure.rule + "\n" + failing.messages();
  const Mismatch& mismatch = *failure.mismatch;
  const DType dtype = c.buffers[mismatch.buffer].dtype;
  const std::string place = element_text(shown_name(c, mismatch.buffer), dtype, mismatch.index,
                                         static_cast<std::int64_t>(failure.set), mismatch.count);
  std::string text = fmt::format("{}\n{}:\n  {:<12} {}\n", failure.rule, place, is_unjudged(c) ? "reference" : "model",
                                 describe(dtype, mismatch.expected));
  for (const auto& [backend, bits] : failing.results) {
    text += fmt::format("  {:<12} {}{}\n", backend, describe(dtype, bits),
                        allows(dtype, mismatch.expected, bits) ? "" : "  wrong");
  }
  if (failing.is_shared())
    text += "Both differ from the model in the same way: suspect their shared front end, or the model.\n";
  return text;
}

}  // namespace tridiff
