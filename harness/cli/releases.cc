// tridiff releases
#include <algorithm>

#include "harness/capture/case_files.h"
#include "harness/cli/commands.h"
#include "harness/execute/confirm.h"
#include "harness/run/run.h"
#include "reports/formats/markdown.h"
#include "reports/formats/printable.h"
#include "support/files.h"
#include "support/json.h"
#include "support/lists.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

struct ReleasesOptions {
  TestbedSettings testbed;
  std::string path;
  std::vector<std::string> toolchains;
  bool json = false;
};

struct Row {
  std::string triton;
  std::string python;
  std::string result;  // "fails", "passes" or "not judged"
  std::string detail = {};
};

// A folder stands for the environment that it is, or else for those in it.
std::vector<std::string> pythons_in(const std::vector<std::string>& places) {
  std::vector<std::string> pythons;
  for (const fs::path place : places) {
    if (!fs::is_directory(place) || fs::exists(place / "bin/python")) {
      pythons.push_back(fs::is_directory(place) ? place / "bin/python" : place);
      continue;
    }
    const std::size_t before = pythons.size();
    for (const fs::directory_entry& inner : fs::directory_iterator(place)) {
      if (fs::exists(inner.path() / "bin/python")) pythons.push_back(inner.path() / "bin/python");
    }
    if (pythons.size() == before) throw BadInput("there is no Python environment in {}", place.string());
  }
  return pythons;
}

Row try_on(TestbedSettings settings, const std::string& python, const Case& c,
           const std::vector<std::string>& sides) try {
  settings.toolchain = python;
  const Testbed testbed(settings);
  Row row{testbed.toolchain().triton_version, python, "passes"};
  CaseTrials all = replay(testbed, c);
  const auto is_elsewhere = [&](const Trial& trial) {
    return !contains(sides, std::string(trial.backend->info().implementation));
  };
  if (!std::ranges::all_of(all.trials, is_elsewhere)) std::erase_if(all.trials, is_elsewhere);
  for (const Trial& trial : all.trials) {
    const std::string what = !trial.failure                     ? (trial.is_skipped() ? trial.skip_text() : "")
                             : trial.failure->signature.empty() ? std::string(name_of(trial.failure->kind))
                                                                : trial.failure->signature;
    if (!what.empty())
      row.detail += fmt::format("{}{}: {}", row.detail.empty() ? "" : "; ", trial.backend->name(), what);
  }
  const bool is_skipped = std::ranges::any_of(all.trials, &Trial::is_skipped);
  row.result = !all.distinct_failures().empty() ? "fails" : is_skipped ? "not judged" : "passes";
  return row;
} catch (const CannotTest& error) {
  return {"unknown", python, "not judged", error.what()};
}

// The table takes the place of an earlier one.
void add_to_issue(const fs::path& file, const std::string& table) {
  constexpr std::string_view kHeading = "\n## Releases\n";
  std::string text = read_file(file, 1 << 26);
  const std::size_t start = std::min(text.rfind(kHeading), text.size());
  const std::size_t end = std::min(text.find("\n## ", start + 1), text.size());
  write_synced(file, text.replace(start, end - start, fmt::format("{}\n{}", kHeading, table)));
}

ExitStatus try_releases(const ReleasesOptions& options) {
  const fs::path file = case_file_in(options.path);
  const Case c = load_defined_case(file);
  // A finding is about the compiler or the interpreter, and a bug of the other one is not its business.
  const bool is_finding = fs::is_directory(options.path) && fs::exists(file.parent_path() / kKnownIssueFile);
  const std::vector<std::string> sides = is_finding ? KnownIssue::load(options.path).sides : std::vector<std::string>();
  std::vector<Row> rows;
  for (const std::string& python : pythons_in(options.toolchains))
    rows.push_back(try_on(options.testbed, python, c, sides));
  std::ranges::sort(rows, [](const Row& a, const Row& b) {
    const int order = strverscmp(a.triton.c_str(), b.triton.c_str());
    return order != 0 ? order < 0 : a.python < b.python;
  });
  std::string table = "| Triton | The case | How |\n|---|---|---|\n";
  Json json = Json::array();
  for (const auto& [triton, python, result, detail] : rows) {
    table += fmt::format("| {} | {} | {} |\n", plain_text(triton), result, plain_text(detail));
    json.push_back({{"triton", triton}, {"toolchain", python}, {"result", result}, {"detail", detail}});
  }
  if (fs::is_directory(options.path) && fs::exists(path_inside(options.path, "issue.md")))
    add_to_issue(path_inside(options.path, "issue.md"), table);
  print(options.json ? json_text({{"releases", json}}, 2) + "\n" : printable(table));
  const auto any = [&](std::string_view result) { return std::ranges::count(rows, result, &Row::result) != 0; };
  return any("fails") ? ExitStatus::Fail : any("not judged") ? ExitStatus::CouldNotTest : ExitStatus::Pass;
}

}  // namespace

Action releases_command(Arguments arguments) {
  const auto options = std::make_shared<ReleasesOptions>();
  arguments.option("case", options->path, "A finding's folder, or a case file", true);
  arguments.option("--toolchain", options->toolchains,
                   "A Python, its environment, or a folder of environments; may repeat", true);
  arguments.backends(options->testbed);
  arguments.json(options->json);
  return [=] { return try_releases(*options); };
}

}  // namespace tridiff
