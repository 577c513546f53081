#include "backends/toolchain.h"

#include "backends/worker.h"
#include "kernel/error.h"

namespace tridiff {

Installation Installation::of_this_executable() {
  return {std::filesystem::read_symlink("/proc/self/exe").parent_path().parent_path()};
}

std::string Installation::default_python() const {
  const std::filesystem::path beside = prefix / "bin" / "python";
  return std::filesystem::exists(beside) ? beside.string() : "python3";
}

Toolchain Toolchain::probe(const Installation& installation, const std::string& python) {
  Toolchain toolchain{installation, python.empty() ? installation.default_python() : python};
  if (!std::filesystem::exists(installation.worker("probe.py"))) {
    throw CannotTest("{} is missing; install tridiff again", installation.worker("probe.py").string());
  }
  Worker worker(toolchain.worker("probe.py"), std::filesystem::temp_directory_path());
  const Json& facts = worker.greeting();
  toolchain.python_version = facts.at("python");
  toolchain.triton_version = facts.at("triton");
  toolchain.numpy_version = facts.at("numpy");
  toolchain.torch_version = facts.at("torch");
  toolchain.fingerprint = facts.at("fingerprint");
  return toolchain;
}

Command Toolchain::worker(std::string_view script) const {
  // One thread each: there is a worker for every core, and they fork. The case alone decides
  // between compiling and interpreting, and whether checks are on.
  return {{python, installation.worker(script)},
          {{"OMP_NUM_THREADS", "1"}, {"OPENBLAS_NUM_THREADS", "1"}, {"TRITON_INTERPRET", "0"}, {"TRITON_DEBUG", "0"}}};
}

}  // namespace tridiff
