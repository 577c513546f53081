// The report's files, and the page of a finding. site_index.cc has the first page.
#include "reports/site/site.h"

#include "kernel/case_file/case_file.h"
#include "kernel/printing/source.h"
#include "reports/formats/markdown.h"
#include "reports/site/figures.h"
#include "reports/site/site_style.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// It also marks a folder as a report.
constexpr std::string_view kStyleFile = "tridiff.css";

// A finding's files that the report carries along, and their names there. `run` would take a copy whose name
// ends in .json for one more case of the results.
constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kAttachments{
    {{"case.json", "case.txt"},
     {"repro.py", "repro.py"},
     {"issue.md", "issue.md"},
     {"reproducer.mlir", "reproducer.mlir"},
     {"log.txt", "log.txt"},
     {"sanitizer.txt", "sanitizer.txt"}}};

// A report gets published, so it follows no link to a file elsewhere.
bool has(const Entry& entry, std::string_view file) {
  std::error_code ignored;
  return fs::is_regular_file(fs::symlink_status(entry.finding.dir / file, ignored));
}

// An escape that failed would still run no script, and fetch nothing.
void write_page(const fs::path& file, std::string_view root, std::string_view title, const Markup& body) {
  write_file(
      file,
      markup("<!doctype html>\n<html lang='en'>\n<head>\n<meta charset='utf-8'>\n"
             "<meta http-equiv='Content-Security-Policy' content=\"default-src 'none'; style-src 'self' file:\">\n"
             "<meta name='viewport' content='width=device-width, initial-scale=1'>\n"
             "<title>{} - tridiff</title>\n<link rel='stylesheet' href='{}{}'>\n</head>\n"
             "<body>\n<main>\n{}</main>\n</body>\n</html>\n",
             title, root, kStyleFile, body)
          .source());
}

// One damaged folder must not cost the report of all the others.
template <typename Make>
Markup unless_damaged(const Make& make) {
  try {
    return make();
  } catch (const BadInput& error) {
    return markup("<p class='damaged'>{}</p>\n", error.what());
  }
}

// Without its imports, and with those of its inputs that fit a line.
Markup kernel_part(const Entry& entry) {
  constexpr std::size_t kMostElements = 4;
  const Case c = load_case(entry.finding.dir / "case.json");
  std::string source = annotated_source(c);
  source.erase(0, source.find("\n@") + 1);
  for (std::size_t b = 0; c.inputs.size() == 1 && b < c.buffers.size(); ++b) {
    const std::vector<Bits>& data = c.inputs.front().buffers[b];
    if (data.empty() || data.size() > kMostElements) continue;
    source += fmt::format("# {} holds", buffer_name(c, b));
    for (const Bits bits : data) source += " " + describe(c.buffers[b].dtype, bits);
    source += "\n";
  }
  return markup("<pre class='kernel'>{}</pre>\n", trim(source));
}

Markup evidence_part(const Entry& entry) {
  std::optional<StoredEvidence> exhibit = load_evidence(entry.finding.dir);
  if (!exhibit) exhibit = entry.exhibit;
  if (!exhibit) return markup("<p class='aside'>Its results were not kept. The command below prints them.</p>\n");
  Markup part = exhibit->element ? markup("<p>{}</p>\n{}", exhibit->rule, results_figure(*exhibit->element))
                                 : markup("<pre class='log'>{}</pre>\n", exhibit->rule);
  if (exhibit->map && exhibit->map->rows != std::vector{std::string(1, TileMap::kWrong)})
    part += map_figure(*exhibit->map);
  if (exhibit->outdated) part += markup("<p class='aside'>These results are from before the case last changed.</p>\n");
  return part;
}

Markup blame_part(const Finding& finding) {
  Markup part;
  if (finding.blame) part = markup("<p><b>Blame: {}.</b> {}</p>\n", finding.blame->culprit, finding.blame->evidence);
  if (finding.upstream.empty()) return part;
  part += finding.upstream.starts_with("https://")
              ? markup("<p>Upstream: <a href='{0}' rel='noreferrer'>{0}</a></p>\n", finding.upstream)
              : markup("<p>Upstream: {}</p>\n", finding.upstream);
  return part;
}

Markup reproduce_part(const Entry& entry, std::string_view root) {
  Markup part = entry.needs.empty() ? Markup() : markup("<p class='aside'>{}</p>\n", entry.needs);
  part += markup("<pre class='command'>{}</pre>\n", entry.command());
  if (has(entry, "repro.py"))
    part += markup("<pre class='command'>{} {}</pre>\n", shell_path(entry.python.empty() ? "python" : entry.python),
                   shell_path(entry.finding.dir / "repro.py"));
  Markup links;
  for (const auto& [file, copy] : kAttachments) {
    if (has(entry, file)) links += markup(" <a href='{0}pages/{1}/{2}'>{2}</a>", root, entry.page, copy);
  }
  if (!links.empty()) part += markup("<p class='files'>Copies in this report:{}</p>\n", links);
  return part;
}

void write_findings(const std::vector<Section>& sections, const fs::path& pages) {
  constexpr std::string_view kRoot = "../../";
  for (const Section& section : sections) {
    for (const Entry& entry : section.entries) {
      const fs::path folder = pages / entry.page;
      fs::create_directories(folder);
      for (const auto& [file, copy] : kAttachments) {
        if (has(entry, file)) fs::copy_file(entry.finding.dir / file, folder / copy);
      }
      Facts facts = entry.facts;
      facts.emplace_back("Id", entry.finding.id);
      write_page(folder / "index.html", kRoot, entry.finding.title,
                 markup("<nav><a href='{}index.html'>tridiff report</a> {}</nav>\n<h1 class='title'>{}</h1>\n"
                        "<p class='aside'>{}</p>\n{}<h2>History</h2>\n{}",
                        kRoot, section.heading, entry.finding.title, entry.line(), finding_details(entry, kRoot),
                        facts_list(facts)));
    }
  }
}

}  // namespace

Markup facts_list(const Facts& facts) {
  Markup items;
  for (const auto& [label, text] : facts) items += markup("<dt>{}</dt><dd>{}</dd>\n", label, text);
  return markup("<dl>\n{}</dl>\n", items);
}

Markup finding_details(const Entry& entry, std::string_view root) {
  return markup("<div class='details'>\n{}<h4>{}</h4>\n{}<h4>What goes wrong</h4>\n{}<h4>Reproduce</h4>\n{}</div>\n",
                blame_part(entry.finding), entry.finding.blame ? "Reduced kernel" : "Kernel",
                unless_damaged([&] { return kernel_part(entry); }),
                unless_damaged([&] { return evidence_part(entry); }), reproduce_part(entry, root));
}

fs::path write_site(const Overview& overview) {
  fs::path folder = overview.dir / "report";
  try {
    if (fs::exists(folder) && !(fs::is_directory(folder) && (fs::is_empty(folder) || fs::exists(folder / kStyleFile))))
      throw BadInput("{} is there already and is not a report of tridiff's; move it away", folder.string());
    fs::create_directory(folder);
    // However this ends, an earlier night's summary must not be taken for this one's.
    for (const char* const name : {"index.html", "summary.md", "junit.xml", "pages"}) fs::remove_all(folder / name);
    write_file(folder / kStyleFile, kSiteStyle);
    write_findings(overview.sections, folder / "pages");
    for (const StoredGate& gate : overview.gates) write_findings(gate.sections, folder / "pages");
  } catch (const fs::filesystem_error& error) {
    throw CannotTest("cannot write the report in {}: {}", folder.string(), error.what());
  }
  write_file(folder / "summary.md", overview_markdown(overview));
  write_file(folder / "junit.xml", overview_junit(overview));
  write_page(folder / "index.html", "", overview.headline(), index_page(overview));
  return folder;
}

}  // namespace tridiff
