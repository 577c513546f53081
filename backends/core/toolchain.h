// The Triton under test: a Python executable that can import Triton and NumPy.
#pragma once

#include <filesystem>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "backends/core/backend_info.h"
#include "support/process.h"

namespace tridiff {

// Where tridiff's own files are, in a build folder or under an install prefix.
struct Installation {
  std::filesystem::path prefix;

  static Installation of_this_executable();
  std::filesystem::path worker(std::string_view script) const { return data() / "workers" / script; }
  std::filesystem::path known_issues() const { return data() / "known"; }
  std::filesystem::path corpus() const { return data() / "recorded"; }
  std::filesystem::path cuda_runner() const { return prefix / "bin" / "tridiff-cuda-runner"; }
  // The Python installed beside tridiff, else python3.
  std::string default_python() const;

 private:
  std::filesystem::path data() const { return prefix / "share" / "tridiff"; }
};

// Changes to the environment in which a toolchain runs.
struct Environment {
  std::vector<std::string> settings = {};  // NAME=VALUE
  std::string script = {};                 // for bash to source, before those

  // As the user gave it; empty if it changes nothing.
  std::string text() const;
};

// The versions of what goes with triton-ascend. Each is empty if it is not there.
struct AscendParts {
  std::string bishengir;
  std::string cann;
  std::string torch_npu;
};

struct Toolchain {
  Installation installation;
  std::string python;
  std::string python_version = {};
  std::string triton_version = {};
  std::string numpy_version = {};
  std::string torch_version = {};                   // empty without PyTorch
  std::string fingerprint = {};                     // of the files and settings that decide what it compiles
  std::string files = {};                           // a fingerprint of those files alone
  std::string environment = {};                     // as from Environment::text()
  std::set<std::string, std::less<>> missing = {};  // as in Target
  std::map<std::string, std::string> variables = {};
  std::set<std::string> unset = {};
  std::set<std::string> settings = {};     // the variables that are meant to change the compiler
  std::optional<AscendParts> ascend = {};  // if its Triton is triton-ascend

  // The files that decide what it compiles, and their stamp() when it was probed. None if it comes from a bundle.
  std::vector<std::string> watched_files = {};
  std::string probed_stamp = {};
  std::string wrapper = {};  // a hash of `python`, if that is a script

  // Asks the Python about itself; an empty `python` means the default. Throws CannotTest, or
  // BadInput for the environment.
  static Toolchain probe(const Installation& installation, const std::string& python,
                         const Environment& environment = {});

  // The toolchain that the same Python and environment give now. Throws CannotTest.
  Toolchain probe_again() const;

  // Changes when the Python or a watched file is written or replaced. It reads no file, and so is cheap.
  std::string stamp() const;

  bool suits(const BackendInfo& backend) const;

  // Throws BadInput for a setting that can have no effect when compiling for this capability, which is 0 for Ascend.
  void check_settings(int capability) const;

  Command worker(std::string_view script) const;
};

}  // namespace tridiff
