#include "harness/cli/commands.h"

namespace tridiff {

Action capture_command(Arguments /*arguments*/) {
  return []() -> ExitStatus { throw CannotTest("capture is not built yet"); };
}

}  // namespace tridiff
