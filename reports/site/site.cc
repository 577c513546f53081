// The report's files, and the page of a finding. site_index.cc has the first page.
#include "reports/site/site.h"

#include "kernel/case_file/case_file.h"
#include "kernel/printing/source.h"
#include "reports/finding/folder.h"
#include "reports/formats/markdown.h"
#include "reports/site/figures.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// It also marks a folder as a report.
constexpr std::string_view kStyleFile = "tridiff.css";

// The only files of a finding that the report copies. The logs of a gate's scripts may hold secrets.
constexpr std::array kCopied{"case.json", "repro.py", "issue.md", "reproducer.mlir", "log.txt", "sanitizer.txt"};

// `run` would take a copy whose name ends in .json for one more case of the results.
std::string_view copy_name(std::string_view file) { return file == "case.json" ? "case.txt" : file; }

// A file of the finding, or with "" its folder. Throws BadInput if the way there could lead out of the results.
fs::path file_of(const Overview& overview, const Entry& entry, std::string_view name) {
  return path_inside(overview.dir, entry.finding.dir.lexically_relative(overview.dir) / name);
}

bool has(const Overview& overview, const Entry& entry, std::string_view name) {
  try {
    const fs::path path = file_of(overview, entry, name);
    return !entry.withheld && (name.empty() ? fs::is_directory(path) : fs::is_regular_file(path));
  } catch (const std::runtime_error&) {
    return false;
  }
}

// One damaged folder must not cost the report of all the others.
template <typename Read>
Json unless_damaged(const Read& read) {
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

Json details_of(const Overview& overview, const Entry& entry) {
  const Finding& finding = entry.finding;
  const auto kernel = [&] { return kernel_text(load_case(file_of(overview, entry, "case.json"))); };
  const auto evidence = [&] {
    const StoredEvidence lost{"Its results were not kept. The command below prints them."};
    return evidence_figures(load_evidence(file_of(overview, entry, "")).value_or(entry.exhibit.value_or(lost)));
  };
  std::vector<std::string_view> copies;
  for (const char* const file : kCopied) {
    if (has(overview, entry, file)) copies.push_back(copy_name(file));
  }
  const std::string script_command =
      shell_path(entry.python.empty() ? "python" : entry.python) + " " + shell_path(finding.dir / "repro.py");
  return {{"blame_evidence", finding.blame.value_or(Blame()).evidence},
          {"upstream", finding.upstream},
          {"is_link", finding.upstream.starts_with("https://")},
          {"kernel", entry.withheld ? Json() : unless_damaged(kernel)},
          {"evidence", entry.withheld ? Json() : unless_damaged(evidence)},
          {"needs", entry.needs},
          {"script_command", has(overview, entry, "repro.py") ? script_command : ""},
          {"has_copies", !copies.empty()},
          {"copies", copies}};
}

// Takes out all text that could name or quote a captured kernel.
void withhold(Entry& entry) {
  entry.withheld = true;
  entry.finding.title = "A captured kernel fails. Its details are withheld; --share-captured includes them.";
  if (entry.finding.blame) entry.finding.blame->evidence.clear();
  entry.note.clear();
  entry.facts.clear();
  entry.exhibit.reset();
}

// Withholds the entries that are private, and writes a page for each entry.
void write_findings(const Overview& overview, std::vector<Section>& sections, const fs::path& pages) {
  for (Section& section : sections) {
    for (Entry& entry : section.entries) {
      const bool may_be_private = !overview.share_captured && has(overview, entry, "");
      if (entry.withheld || (may_be_private && holds_captured_kernel(file_of(overview, entry, "")))) withhold(entry);
      const fs::path folder = path_inside(pages, entry.page);
      fs::create_directories(folder);
      for (const char* const file : kCopied) {
        if (has(overview, entry, file)) fs::copy_file(file_of(overview, entry, file), folder / copy_name(file));
      }
      Json values = finding_values(overview, entry, true);
      values.update({{"root", "../../"}, {"heading", section.heading}, {"facts", facts_values(entry.facts)}});
      write_file(folder / "index.html", render("finding.html", values));
    }
  }
}

// A comment on GitHub may have 65,536 characters. Longer Markdown is cut between two paragraphs.
std::string fit_comment(const std::string& text) {
  constexpr std::size_t kMostBytes = 60'000;
  if (text.size() <= kMostBytes) return text;
  return text.substr(0, text.rfind("\n\n", kMostBytes)) + "\n\nThe rest is in `index.html`.\n";
}

}  // namespace

Json finding_values(const Overview& overview, const Entry& entry, bool with_details) {
  return {{"id", entry.finding.id},
          {"page", entry.page},
          {"title", entry.finding.title},
          {"line", entry.line()},
          {"culprit", entry.finding.blame.value_or(Blame()).culprit},
          {"command", entry.command()},
          {"details", with_details ? details_of(overview, entry) : Json()}};
}

Json facts_values(const Facts& facts) {
  Json values = Json::array();
  for (const auto& [label, text] : facts) values.push_back({{"label", label}, {"text", text}});
  return values;
}

fs::path write_site(const Overview& overview) {
  fs::path folder = path_inside(overview.dir, "report");
  Overview shared = overview;
  try {
    if (fs::exists(folder) && !(fs::is_directory(folder) && (fs::is_empty(folder) || fs::exists(folder / kStyleFile))))
      throw BadInput("{} is there already and is not a report of tridiff's; move it away", folder.string());
    fs::create_directory(folder);
    // However this ends, an earlier night's summary must not be taken for this one's. Of a link, only the link goes.
    for (const char* const name : {"index.html", "summary.md", "junit.xml", "pages"}) fs::remove_all(folder / name);
    write_file(folder / kStyleFile, render(kStyleFile, {}));
    write_findings(overview, shared.sections, folder / "pages");
    for (StoredGate& gate : shared.gates) write_findings(overview, gate.sections, folder / "pages");
  } catch (const fs::filesystem_error& error) {
    throw CannotTest("cannot write the report in {}: {}", folder.string(), error.what());
  }
  const Json values = overview_values(shared);
  write_file(folder / "summary.md", fit_comment(render("summary.md", values)));
  write_file(folder / "junit.xml", junit_text(shared));
  write_file(folder / "index.html", render("index.html", values));
  return folder;
}

}  // namespace tridiff
