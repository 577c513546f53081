// The Triton under test: a Python executable that can import Triton and NumPy.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "backends/process.h"

namespace tridiff {

// Where tridiff's own files are, in a build folder or under an install prefix.
struct Installation {
  std::filesystem::path prefix;

  static Installation of_this_executable();
  std::filesystem::path worker(std::string_view script) const { return data() / "workers" / script; }
  std::filesystem::path known_issues() const { return data() / "known"; }
  std::filesystem::path cuda_runner() const { return prefix / "bin" / "tridiff-cuda-runner"; }
  // The Python installed beside tridiff, else python3.
  std::string default_python() const;

 private:
  std::filesystem::path data() const { return prefix / "share" / "tridiff"; }
};

struct Toolchain {
  Installation installation;
  std::string python;
  std::string python_version = {};
  std::string triton_version = {};
  std::string numpy_version = {};
  std::string torch_version = {};  // empty without PyTorch
  std::string fingerprint = {};    // of the files and settings that decide what it compiles

  // Asks the Python about itself; an empty `python` means the default. Throws CannotTest.
  static Toolchain probe(const Installation& installation, const std::string& python);

  Command worker(std::string_view script) const;
};

}  // namespace tridiff
