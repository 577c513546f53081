#include "harness/capture/case_files.h"

#include <algorithm>

#include "harness/capture/assess.h"
#include "harness/pipeline/pipeline.h"
#include "kernel/case_file/case_file.h"
#include "kernel/program/own_source.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

void collect(const fs::path& folder, std::vector<fs::path>& found) {
  if (fs::exists(folder / "case.json")) {
    found.push_back(folder / "case.json");
    return;
  }
  std::error_code error;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  if (error) throw BadInput("cannot read {}: {}", folder.string(), error.message());
  std::ranges::sort(entries);
  for (const fs::directory_entry& entry : entries) {
    if (entry.path().filename().string().starts_with('.')) continue;
    if (entry.is_directory()) {
      collect(entry, found);
    } else if (entry.path().extension() == ".json") {
      found.push_back(entry);
    }
  }
}

}  // namespace

fs::path case_file_in(const fs::path& path) { return fs::is_directory(path) ? path / "case.json" : path; }

std::vector<fs::path> find_cases(const std::vector<std::string>& paths) {
  std::vector<fs::path> found;
  for (const std::string& path : paths) {
    const std::size_t before = found.size();
    if (fs::is_directory(path)) {
      collect(path, found);
    } else {
      found.emplace_back(path);
    }
    if (found.size() == before) throw BadInput("there is no case file (*.json) in {}", path);
  }
  return found;
}

Case load_runnable_case(const fs::path& path, bool trust) {
  Case c = load_case(path);
  if (trust) trust_source(c);
  if (!trust && is_unjudged(c)) throw PrivateInput("{}: {}", path.string(), kOnlyOwnSource);
  return c;
}

Case load_defined_case(const fs::path& path, bool trust) {
  Case c = load_runnable_case(path, trust);
  if (const std::string undefined = c.source ? assess(c).undefined : ""; !undefined.empty())
    throw PrivateInput("{}: the kernel has undefined behaviour: {}", path.string(), undefined);
  try {
    expect_all(c);
  } catch (const BadInput& error) {
    if (c.source) throw PrivateInput("{}: {}", path.string(), error.what());
    throw BadInput("{}: {}", path.string(), error.what());
  }
  return c;
}

std::string private_name(const Case& c) { return fmt::format("captured-{:.8}", stable_hash(case_text(c))); }

}  // namespace tridiff
