// The report's files, and the page of a finding. site_index.cc has the first page.
#include "reports/site/site.h"

#include <algorithm>

#include "kernel/case_file/case_file.h"
#include "kernel/printing/source.h"
#include "reports/finding/folder.h"
#include "reports/formats/markdown.h"
#include "reports/site/figures.h"
#include "support/files.h"
#include "support/json.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// It also marks a folder as a report.
constexpr std::string_view kStyleFile = "tridiff.css";

// The only files of a finding that the report copies. The logs of a gate's scripts may hold secrets.
constexpr std::array kCopied{"case.json",       "repro.py", "test_kernel.py", "test.mlir",   "issue.md",
                             "reproducer.mlir", "log.txt",  "sanitizer.txt",  "smallest.ptx"};

// `run` would take a copy whose name ends in .json for one more case of the results.
std::string copy_name(const fs::path& file) { return file.extension() == ".json" ? "case.txt" : file.filename(); }

// Throws BadInput if the way there could lead out of the results.
fs::path folder_of(const Overview& overview, const Entry& entry) {
  return path_inside(overview.dir, entry.finding.dir.lexically_relative(overview.dir));
}

// Those of kCopied that the finding has as plain files. None if it is withheld, or if its folder is out of reach.
std::vector<fs::path> files_of(const Overview& overview, const Entry& entry) try {
  std::vector<fs::path> files;
  if (entry.finding.withheld) return files;
  const fs::path folder = folder_of(overview, entry);
  for (const char* const name : kCopied) {
    if (fs::is_regular_file(fs::symlink_status(folder / name))) files.push_back(path_inside(folder, name));
  }
  return files;
} catch (const std::runtime_error&) {
  return {};
}

// One damaged folder must not cost the report of all the others.
template <typename Read>
Values unless_damaged(const Read& read) {
  try {
    return {{"content", read()}, {"damage", false}};
  } catch (const BadInput& error) {
    return {{"content", false}, {"damage", error.what()}};
  }
}

// Without its imports, and with those of its inputs that fit a line.
std::string kernel_text(const Case& c) {
  constexpr std::size_t kMostElements = 4;
  std::string source = annotated_source(c);
  source.erase(0, source.find("\n@") + 1);
  for (std::size_t b = 0; c.inputs.size() == 1 && b < c.buffers.size(); ++b) {
    const std::vector<Bits>& data = c.inputs.front().buffers[b];
    if (data.empty() || data.size() > kMostElements) continue;
    source += fmt::format("# {} holds", buffer_name(c, b));
    for (const Bits bits : data) source += " " + describe(c.buffers[b].dtype, bits);
    source += "\n";
  }
  return std::string(trim(source));
}

Values details_of(const Overview& overview, const Entry& entry) {
  const Finding& finding = entry.finding;
  const auto kernel = [&] { return kernel_text(load_case(path_inside(folder_of(overview, entry), "case.json"))); };
  const auto evidence = [&] {
    const StoredEvidence lost{"Its results were not kept. The command below prints them."};
    return evidence_figures(load_evidence(folder_of(overview, entry)).value_or(entry.exhibit.value_or(lost)));
  };
  std::vector<std::string> copies;
  std::ranges::transform(files_of(overview, entry), std::back_inserter(copies), copy_name);
  const std::string script_command =
      shell_path(entry.python.empty() ? "python" : entry.python) + " " + shell_path(finding.dir / "repro.py");
  return {{"blame_evidence", finding.blame.value_or(Blame()).evidence},
          {"upstream", finding.upstream},
          {"is_link", finding.upstream.starts_with("https://")},
          {"kernel", finding.withheld || !entry.has_case() ? Values() : unless_damaged(kernel)},
          {"evidence", entry.finding.withheld ? Values() : unless_damaged(evidence)},
          {"needs", entry.needs},
          {"script_command", std::ranges::count(copies, "repro.py") != 0 ? script_command : ""},
          {"has_copies", !copies.empty()},
          {"copies", copies}};
}

void write_finding(const Overview& overview, const Section& section, const Entry& entry, const fs::path& pages) {
  const fs::path folder = path_inside(pages, entry.page);
  fs::create_directory(folder);
  for (const fs::path& file : files_of(overview, entry)) fs::copy_file(file, folder / copy_name(file));
  Values values = finding_values(overview, entry, true);
  values.update({{"root", "../../"}, {"heading", section.heading}, {"facts", facts_values(entry.facts)}});
  write_file(folder / "index.html", render("finding.html", values));
}

void write_findings(const Overview& overview, const std::vector<Section>& sections, const fs::path& pages) {
  const std::size_t threads = std::min<std::size_t>(usable_cores(), 8);
  fs::create_directory(pages);
  for (const Section& section : sections) {
    parallel_for(section.entries.size(), threads,
                 [&](std::size_t i) { write_finding(overview, section, section.entries[i], pages); });
  }
}

}  // namespace

Values finding_values(const Overview& overview, const Entry& entry, bool with_details) {
  return {{"id", entry.finding.id},
          {"page", entry.page},
          {"title", entry.finding.title},
          {"line", entry.line()},
          {"culprit", entry.finding.blame.value_or(Blame()).culprit},
          {"command", entry.command()},
          {"details", with_details ? details_of(overview, entry) : Values()}};
}

Values facts_values(const Facts& facts) {
  Values values = Values::array();
  for (const auto& [label, text] : facts) values.push_back({{"label", label}, {"text", text}});
  return values;
}

fs::path write_site(const Overview& overview) {
  fs::path folder = path_inside(overview.dir, "report");
  try {
    if (fs::exists(folder) && !(fs::is_directory(folder) && (fs::is_empty(folder) || fs::exists(folder / kStyleFile))))
      throw BadInput("{} is there already and is not a report of tridiff's; move it away", folder.string());
    fs::create_directory(folder);
    // However this ends, an earlier night's summary must not be taken for this one's. Of a link, only the link goes.
    for (const char* const name : {"index.html", "summary.md", "junit.xml", "pages"}) fs::remove_all(folder / name);
    write_file(folder / kStyleFile, render(kStyleFile, {}));
    write_findings(overview, overview.sections, folder / "pages");
    for (const StoredGate& gate : overview.gates) write_findings(overview, gate.sections, folder / "pages");
  } catch (const fs::filesystem_error& error) {
    throw CannotTest("cannot write the report in {}: {}", folder.string(), error.what());
  }
  const Values values = overview_values(overview);
  write_file(folder / "summary.md", fit_comment(render("summary.md", values), "index.html"));
  write_file(folder / "junit.xml", junit_text(overview));
  write_file(folder / "index.html", render("index.html", values));
  return folder;
}

}  // namespace tridiff
