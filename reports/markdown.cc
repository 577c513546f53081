#include "reports/markdown.h"

#include "kernel/text.h"
#include "reports/summary.h"

namespace tridiff {
namespace {

// A run of backticks longer than any in the text, which can therefore not end it.
std::string fence_for(std::string_view text, std::size_t least) {
  std::string fence(least, '`');
  while (text.find(fence) != std::string_view::npos) fence += '`';
  return fence;
}

}  // namespace

std::string code_block(std::string_view language, std::string_view text) {
  return fmt::format("{0}{1}\n{2}\n{0}\n", fence_for(text, 3), language, printable(trim(text)));
}

std::string code_span(std::string_view text) {
  return fmt::format("{0} {1} {0}", fence_for(text, 1),
                     printable(fmt::format("{}", fmt::join(split(text, "\n"), " "))));
}

}  // namespace tridiff
