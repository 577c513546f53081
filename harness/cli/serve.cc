#include "harness/cli/commands.h"

namespace tridiff {

Action serve_command(Arguments /*arguments*/) {
  return []() -> ExitStatus { throw CannotTest("serve is not built yet"); };
}

}  // namespace tridiff
