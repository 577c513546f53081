#include "harness/cli/commands.h"

namespace tridiff {

Action report_command(Arguments /*arguments*/) {
  return []() -> ExitStatus { throw CannotTest("report is not built yet"); };
}

}  // namespace tridiff
