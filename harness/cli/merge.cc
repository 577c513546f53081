#include "harness/cli/commands.h"

namespace tridiff {

Action merge_command(Arguments /*arguments*/) {
  return []() -> ExitStatus { throw CannotTest("merge is not built yet"); };
}

}  // namespace tridiff
