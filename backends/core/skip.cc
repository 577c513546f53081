#include "backends/core/skip.h"

#include <fmt/format.h>

#include "backends/core/backend_info.h"

namespace tridiff {

std::string Skip::key() const {
  switch (reason) {
    case Reason::Resources:
    case Reason::FreeMemory: return "out of resources";
    case Reason::MissingOp: return "lacks an op";
    case Reason::MissingFeature: return "lacks " + subject;
    case Reason::Time: return "out of time";
    case Reason::NotInBundle: return "not in the bundle";
    case Reason::NotJudged: break;
  }
  return "not judged";
}

std::string Skip::text(std::string_view backend) const {
  const std::string who = is_interpreter(backend) ? "the interpreter" : std::string(backend);
  switch (reason) {
    case Reason::Resources:
      return fmt::format("the kernel needs more {} than the device has", subject.empty() ? "resources" : subject);
    case Reason::FreeMemory: return "the device has too little free memory for the kernel's large offsets";
    case Reason::MissingOp: return fmt::format("{} does not implement {}", who, subject);
    case Reason::MissingFeature: return fmt::format("this toolchain and architecture do not offer {}", subject);
    case Reason::Time: return fmt::format("{} did not finish the kernel within its time limit", who);
    case Reason::NotInBundle: return "the bundle does not hold this kernel";
    case Reason::NotJudged: break;
  }
  return subject;
}

}  // namespace tridiff
