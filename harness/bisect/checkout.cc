#include "harness/bisect/checkout.h"

#include <algorithm>
#include <regex>

#include "support/channel.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"

namespace tridiff {

namespace fs = std::filesystem;

Checkout::Checkout(fs::path folder, std::string build, fs::path notes, std::function<bool()> interrupted)
    : folder_(std::move(folder)),
      build_(std::move(build)),
      notes_(std::move(notes)),
      interrupted_(std::move(interrupted)) {
  if (!fs::is_directory(folder_)) throw BadInput("there is no folder {}", folder_.string());
  if (!git({"status", "--porcelain", "--untracked-files=no"}).empty())
    throw BadInput("{} has uncommitted changes; commit or stash them", folder_.string());
  const std::string branch = git({"branch", "--show-current"});
  start_ = !branch.empty() ? branch : fs::exists(notes_) ? read_file(notes_, 1 << 12) : commit("HEAD");
  if (start_.starts_with('-')) throw BadInput("{} is damaged; remove it", notes_.string());
  write_synced(notes_, start_);
}

Checkout::~Checkout() {
  try {
    git({"checkout", "--quiet", start_, "--"});
    fs::remove(notes_);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "The checkout could not be moved back to %s: %s\n", start_.c_str(), error.what());
  }
}

Checkout::Output Checkout::run(const std::vector<std::string>& command, bool is_interruptible) const {
  using namespace std::chrono_literals;
  const ScratchDir scratch;
  // A build may leave a server behind, which must not keep the channel open.
  std::vector<std::string> words{"bash", "-c", R"(cd -- "$0" && "${@:2}" 3>&- >"$1" 2>&1; exit $?)",
                                 fs::absolute(folder_), scratch.path() / "log"};
  words.insert(words.end(), command.begin(), command.end());
  Process process({std::move(words)});
  for (Deadline deadline; std::chrono::steady_clock::now() >= deadline;) {
    if (is_interruptible && interrupted_()) throw Cancelled("the build was interrupted");
    deadline = std::chrono::steady_clock::now() + 1s;
    receive_message(process.channel(), deadline);  // it has none, and ends
  }
  const bool has_failed = process.stop(10s) != "exit status 0";
  return {has_failed, std::string(trim(read_file(scratch.path() / "log", std::size_t{1} << 30)))};
}

std::string Checkout::git(std::vector<std::string> arguments) const {
  arguments.insert(arguments.begin(), {"git", "--no-pager"});
  const Output output = run(arguments);
  if (output.has_failed) throw BadInput("git {} fails in {}: {:.400}", arguments[2], folder_.string(), output.text);
  return output.text;
}

std::string Checkout::commit(const std::string& revision) const {
  const Output output = run({"git", "rev-parse", "--quiet", "--verify", "--end-of-options", revision + "^{commit}"});
  if (output.has_failed) throw BadInput("{} has no commit {}", folder_.string(), revision);
  return output.text;
}

std::vector<std::string> Checkout::commits_between(const std::string& one, const std::string& other) const {
  for (const auto& [older, newer] : {std::pair(one, other), std::pair(other, one)}) {
    if (one == other || run({"git", "merge-base", "--is-ancestor", older, newer}).has_failed) continue;
    std::vector<std::string> commits{older};
    const std::string listed =
        git({"rev-list", "--first-parent", "--reverse", fmt::format("{}..{}", older, newer), "--"});
    for (const std::string_view line : split(listed, "\n")) commits.emplace_back(line);
    return commits;
  }
  throw BadInput("neither of {:.12} and {:.12} descends from the other; name their merge base in the place of one", one,
                 other);
}

std::string Checkout::subject(const std::string& commit) const {
  return git({"show", "--no-patch", "--format=%s", commit, "--"});
}

std::optional<std::pair<std::string, std::string>> Checkout::llvm_move(const std::string& commit) const {
  const std::string files = git({"diff", "--name-only", commit + "^", commit, "--"});
  if (!std::ranges::all_of(split(files, "\n"), [](std::string_view file) { return file.starts_with("cmake/llvm-"); }))
    return {};
  const std::string change = git({"diff", "--no-color", "--no-ext-diff", commit + "^", commit, "--"});
  std::smatch before;
  std::smatch after;
  if (!std::regex_search(change, before, std::regex(R"(\n-.*\b([0-9a-f]{40})\b)")) ||
      !std::regex_search(change, after, std::regex(R"(\n\+.*\b([0-9a-f]{40})\b)")))
    return {};
  return std::pair(before.str(1), after.str(1));
}

std::string Checkout::build(const std::string& commit) const {
  git({"checkout", "--quiet", "--detach", commit, "--"});
  const Output output = run({"bash", "-c", build_}, true);
  if (!output.has_failed) return {};
  return fmt::format("it does not build: {:.200}", output.text.substr(output.text.rfind('\n') + 1));
}

}  // namespace tridiff
