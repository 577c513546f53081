// Triton's front end alone, which turns a kernel's source into TTIR.
#pragma once

#include <memory>

#include "backends/core/backend.h"

namespace tridiff {

class WorkerPool;

// Any number of threads may use one at once.
class FrontEnd {
 public:
  FrontEnd(const Toolchain& toolchain, const Arch& arch, std::size_t jobs);
  ~FrontEnd();

  // The case with the program that its source has as TTIR. Throws NotImportable, also if the front end fails, or
  // CannotTest.
  Case import(const Case& c);

 private:
  ScratchDir scratch_;
  std::unique_ptr<WorkerPool> workers_;
};

}  // namespace tridiff
