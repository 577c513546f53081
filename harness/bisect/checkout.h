// A git checkout of the user's, which a bisection moves from commit to commit and builds.
#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace tridiff {

class Checkout {
 public:
  // Throws BadInput unless it is a checkout without uncommitted changes. `notes` is a file that remembers where it was,
  // in case we are killed. Its functions throw Cancelled once `interrupted` is true.
  Checkout(std::filesystem::path folder, std::string build, std::filesystem::path notes,
           std::function<bool()> interrupted);
  Checkout(const Checkout&) = delete;
  Checkout& operator=(const Checkout&) = delete;
  // Checks out again what was checked out.
  ~Checkout();

  // Its full hash. Throws BadInput.
  std::string commit(const std::string& revision) const;
  // From the older to the newer, both included, by first parents. Throws BadInput unless one descends from the other.
  std::vector<std::string> commits_between(const std::string& one, const std::string& other) const;
  std::string subject(const std::string& commit) const;
  // LLVM's commit before and after, if this commit of Triton's changes nothing else.
  std::optional<std::pair<std::string, std::string>> llvm_move(const std::string& commit) const;

  // Returns why the build failed; empty if it did not.
  std::string build(const std::string& commit) const;

 private:
  struct Output {
    bool has_failed;
    std::string text;
  };

  Output run(const std::vector<std::string>& command, bool is_interruptible = false) const;
  // Throws BadInput with git's reason.
  std::string git(std::vector<std::string> arguments) const;

  std::filesystem::path folder_;
  std::string build_;
  std::filesystem::path notes_;
  std::function<bool()> interrupted_;
  std::string start_;  // a branch, or a commit
};

}  // namespace tridiff
