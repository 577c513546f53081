#include "backends/cuda/soft_trap.h"

#include <vector>

#include "backends/core/backend.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::string_view kDefinition = R"(
.extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);
.global .align 4 .b32 tridiff_has_trapped;
.global .align 1 .b8 tridiff_trap_format[] = {{{}, 0}};
.func __assertfail(.param .b64 message, .param .b64 file, .param .b32 line, .param .b64 function, .param .b64 width)
{{
  .local .align 8 .b8 arguments[8];
  .reg .pred %is_late;
  .reg .b32 %before;
  .reg .b64 %text, %pattern, %list;
  atom.global.exch.b32 %before, [tridiff_has_trapped], 1;
  setp.ne.b32 %is_late, %before, 0;
  @%is_late exit;
  ld.param.b64 %text, [message];
  st.local.b64 [arguments], %text;
  cvta.global.u64 %pattern, tridiff_trap_format;
  cvta.local.u64 %list, arguments;
  {{
    .param .b64 first;
    .param .b64 second;
    .param .b32 printed;
    st.param.b64 [first], %pattern;
    st.param.b64 [second], %list;
    call (printed), vprintf, (first, second);
  }}
  exit;
}})";

}  // namespace

std::string with_soft_traps(std::string_view ptx) {
  const std::size_t start = ptx.find(".extern .func __assertfail");
  const std::size_t end = ptx.find(';', start);
  if (end == std::string_view::npos) return {};
  std::string text(ptx.substr(0, start));
  const std::string message = fmt::format("{}%s` failed.\n", kAssertionStart);
  text += fmt::format(kDefinition, fmt::join(std::vector<int>(message.begin(), message.end()), ", "));
  for (const std::string_view line : split(ptx.substr(end + 1), "\n")) {
    // Line numbers refer to the debug sections, which a Compilation lacks.
    if (!line.starts_with("\t.loc\t")) text += fmt::format("\n{}", line);
  }
  return text + "\n";
}

}  // namespace tridiff
