#include "harness/cli/commands.h"

namespace tridiff {

Action conform_command(Arguments /*arguments*/) {
  return []() -> ExitStatus { throw CannotTest("conform is not built yet"); };
}

}  // namespace tridiff
