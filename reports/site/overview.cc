#include "reports/site/overview.h"

#include <algorithm>
#include <set>

#include "backends/core/backend_info.h"
#include "reports/finding/folder.h"
#include "reports/formats/markdown.h"
#include "reports/summary/gate.h"
#include "reports/summary/summary.h"
#include "reports/summary/sweep.h"
#include "support/files.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;
using enum TestSuite::Result;

std::vector<Section> empty_sections() {
  return {{"new", "New findings", "Never seen before the latest run.", Failed, true},
          {"returned", "Findings that are back", "They had been fixed, and fail again.", Failed, true},
          {"untriaged", "Failures that were not triaged",
           "There was no time to reduce them. Each may be a new bug, or a duplicate.", Failed, false},
          {"fixed", "Now fixed", "Their cases failed before, and passed in the latest run.", Passed, true},
          {"recurring", "Seen again", "Met in the latest run, and in an earlier one.", Failed, false},
          {"open", "Still open", "An earlier run met them on this same toolchain.", Failed, false},
          {"unseen", "Not seen this time", "Nothing shows that they are gone.", Skipped, false},
          {"fixed-earlier", "Fixed earlier", "Their cases passed in an earlier run.", Passed, false},
          {"known", "Known issues", "Counted, and not reported as new.", Skipped, false}};
}

std::string_view section_of(const FindingHistory& history) {
  if (history.standing == Standing::Fixed) return history.fixed_tonight ? "fixed" : "fixed-earlier";
  if (history.finding.known) return "known";
  if (history.standing == Standing::New && history.finding.is_raw) return "untriaged";
  if (history.standing == Standing::Unseen && history.is_open) return "open";
  return name_of(history.standing);
}

std::string sighting_text(const Sighting& sighting) {
  return fmt::format("{} on Triton {}{}", time_text(sighting.time), sighting.triton,
                     sighting.fingerprint.empty() ? "" : ", fingerprint " + sighting.fingerprint);
}

Entry entry_of(const FindingHistory& history) {
  Entry entry{history.finding};
  const auto day = [](const Sighting& sighting) { return sighting.time.substr(0, sighting.time.find('T')); };
  if (history.fixed) {
    entry.note = fmt::format("passes on Triton {}", history.fixed->triton);
  } else if (history.standing == Standing::Unseen) {
    entry.note = "last seen " + day(history.last);
  } else if (history.standing != Standing::New) {
    entry.note = "first seen " + day(history.first);
  }
  entry.needs =
      fmt::format("It failed on Triton {}. If that is not the default one, add --toolchain.", history.last.triton);
  entry.facts = {{"First seen", sighting_text(history.first)}, {"Last seen", sighting_text(history.last)}};
  if (history.fixed) entry.facts.emplace_back("Passed", sighting_text(*history.fixed));
  entry.facts.emplace_back(
      "Cases", fmt::format("{} in the latest run, {} in all", tallied(history.finding.count), tallied(history.total)));
  return entry;
}

// Release 0.1.0 stored captured kernels without marking their findings.
void withhold_if_private(Finding& finding, const Overview& overview) {
  if (overview.share_captured) finding.withheld = false;
  if (finding.withheld || (!overview.share_captured && holds_captured_kernel(finding.dir))) finding.withhold();
}

void arrange_findings(Overview& overview) {
  std::map<std::int64_t, std::string> archs;
  for (const StoredCampaign& campaign : overview.results.campaigns) archs[campaign.id] = campaign.setup.target;
  std::map<std::string, const StoredSweep::Cell*> cells;
  for (std::size_t r = 0; overview.sweep && r < overview.sweep->rows.size(); ++r) {
    for (const StoredSweep::Cell& cell : overview.sweep->rows[r].cells) cells[cell.folder] = &cell;
  }
  overview.sections = empty_sections();
  // What goes wrong in compiled kernels matters more.
  for (const bool interpreted : {false, true}) {
    for (const FindingHistory& history : overview.results.findings) {
      if (is_interpreter(history.finding.backend) != interpreted) continue;
      Entry entry = entry_of(history);
      entry.arch = archs[history.last.campaign];
      if (const auto cell = cells.find(entry.finding.dir.filename()); cell != cells.end() && !entry.finding.withheld)
        entry.exhibit = cell->second->exhibit;
      std::ranges::find(overview.sections, section_of(history), &Section::name)->entries.push_back(std::move(entry));
    }
  }
  std::erase_if(overview.sections, [](const Section& section) { return section.entries.empty(); });
}

// An artifact may be unpacked where capitals count for nothing.
void name_pages(std::vector<Section>& sections, std::set<std::string>& taken) {
  constexpr std::size_t kLongest = 80;
  for (Section& section : sections) {
    for (Entry& entry : section.entries) {
      std::string stem = entry.finding.id.empty() ? "finding" : entry.finding.id.substr(0, kLongest);
      std::ranges::replace_if(stem, [](char c) { return (c < 'a' || c > 'z') && (c < '0' || c > '9'); }, '-');
      entry.page = stem;
      for (int n = 2; !taken.insert(entry.page).second; ++n) entry.page = fmt::format("{}_{}", stem, n);
    }
  }
}

Entry gate_entry(const Finding& finding, const StoredCampaign& gate) {
  const Difference& difference = finding.difference.value();
  const GateRecord::Side& failing = gate.gate->sides.at(finding.is(Change::Fixed) ? kBaseline : kCandidate);
  Entry entry{.finding = finding, .arch = gate.setup.target, .python = failing.python};
  if (!failing.environment.empty()) entry.needs = "First set up its environment: " + failing.environment;
  for (const auto& [side, label] : {std::pair(kBaseline, "Baseline"), std::pair(kCandidate, "Candidate")}) {
    if (const Tally& tally = difference.tallies.at(side); tally.tries != 0)
      entry.facts.emplace_back(label, fmt::format("failed {} of {}", tally.failed, counted(tally.tries, "repeat")));
  }
  if (!finding.cases.empty()) entry.facts.emplace_back("First in", finding.cases.front());
  if (const std::optional<Waiver>& waiver = difference.waiver)
    entry.facts.emplace_back("Waiver", waiver->reason + (waiver->expires.empty() ? "" : ", until " + waiver->expires));
  if (!fs::exists(finding.dir / kEvidenceFile) && !finding.withheld) entry.exhibit = {difference.detail};
  return entry;
}

StoredGate gate_of(StoredCampaign campaign, std::string name, const Overview& overview) {
  for (Finding& finding : campaign.summary.findings) withhold_if_private(finding, overview);
  const GateRecord& record = campaign.gate.value();
  const Conclusion conclusion = conclude(campaign);
  StoredGate gate{.name = std::move(name),
                  .verdict = std::string(name_of(conclusion.status())),
                  .sides = {},
                  .obstacles = conclusion.obstacles,
                  .untested = record.untested,
                  .json = gate_json(campaign),
                  .record = record};
  // A gate that could not start knows nothing of its sides.
  if (const auto& [baseline, candidate] = record.sides; !baseline.triton.empty()) {
    std::vector<std::string> compared;
    compared.reserve(record.compared.size());
    for (const GateRecord::Progress& backend : record.compared)
      compared.push_back(fmt::format("{} on {}", tallied(backend.done, "case"), backend.name));
    const std::string& device = campaign.summary.device;
    gate.sides = fmt::format("Triton {} to {}", baseline.triton, candidate.triton);
    gate.facts = {{"Baseline", side_text(baseline)},
                  {"Candidate", side_text(candidate)},
                  {"Device", device.empty() ? "none; the target is " + campaign.setup.target : device},
                  {"Compared", fmt::to_string(fmt::join(compared, ", "))}};
  }
  for (const auto& [topic, subject, text] : record.notices)
    gate.notices.push_back(fmt::format("{}: {}: {}", name_of(topic), subject, text));
  gate.sections = {
      {"regression", "Regressions", "They fail on the candidate, and the baseline does better.", Failed, true},
      {"waived", "Waived", "A waiver accepts them.", Skipped, false},
      {"undecided", "Undecided", "Too rare to tell from chance, or not run by the baseline.", Skipped, false},
      {"fixed", "Fixed by the candidate", "They fail on the baseline only.", Passed, false},
      {"both", "In both", "The candidate does no worse on them than the baseline.", Skipped, false}};
  for (const Finding& finding : campaign.summary.findings) {
    const Difference& difference = finding.difference.value();
    std::ranges::find(gate.sections, difference.is_waived() ? "waived" : name_of(difference.change), &Section::name)
        ->entries.push_back(gate_entry(finding, campaign));
  }
  std::erase_if(gate.sections, [](const Section& section) { return section.entries.empty(); });
  return gate;
}

// Adds the latest gates of the folder and of each of its subfolders, and returns what they conclude.
Conclusion add_gates(Overview& overview) {
  std::error_code error;
  std::vector<fs::path> folders(fs::directory_iterator(overview.dir, error), {});
  if (error) throw BadInput("cannot read the folder {}: {}", overview.dir.string(), error.message());
  std::erase_if(folders, [](const fs::path& folder) { return fs::is_symlink(folder); });
  folders.push_back(overview.dir);
  std::ranges::sort(folders);
  Conclusion conclusion;
  for (const fs::path& folder : folders) {
    std::vector<StoredCampaign> gates;
    const bool has_verdict = fs::exists(folder / kVerdictFile, error);
    if (folder == overview.dir) gates = overview.results.campaigns;
    if (folder != overview.dir && has_verdict && fs::exists(folder / "results.db"))
      gates = read_results(folder).campaigns;
    std::erase_if(gates, [](const StoredCampaign& each) { return !each.gate || !each.tonight; });
    if (gates.empty() && has_verdict) gates.push_back(read_verdict(folder));
    for (std::size_t n = 0; n < gates.size(); ++n) {
      const std::string name = folder == overview.dir ? "gate" : folder.filename().string();
      overview.gates.push_back(gate_of(gates[n], n == 0 ? name : fmt::format("{} {}", name, n + 1), overview));
      conclusion.add(conclude(gates[n]));
    }
  }
  return conclusion;
}

// The table of the latest sweep that finished. In format 2 only the file has it.
std::optional<StoredSweep> latest_sweep(const Overview& overview) {
  constexpr std::size_t kMaxBytes = std::size_t{64} << 20;
  const StoredCampaign* latest = nullptr;
  for (const StoredCampaign& each : overview.results.campaigns) {
    if (!each.table.empty() && (latest == nullptr || each.order(each.updated) >= latest->order(latest->updated)))
      latest = &each;
  }
  if (latest == nullptr && !fs::exists(overview.dir / kSweepTable)) return {};
  const fs::path file = latest != nullptr ? overview.dir / "results.db" : path_inside(overview.dir, kSweepTable);
  std::string text = latest != nullptr ? latest->table : read_file(file, kMaxBytes);
  try {
    return parse_sweep(std::move(text));
  } catch (const std::exception& error) {
    throw BadInput("{}: {}", file.string(), error.what());
  }
}

void note_scope(Overview& overview, const StoredCampaign& campaign) {
  const Summary& summary = campaign.summary;
  const Setup& setup = campaign.setup;
  if (summary.backends.empty()) return;
  overview.covered.push_back(fmt::format(
      "{}: {} and {} on {}{}.",
      setup.command != CommandName::Fuzz
          ? fmt::format("A {}", name_of(setup.command))
          : fmt::format("{} campaign with seed {}", setup.guided ? "A guided" : "A", summary.seed),
      tallied(summary.cases, "case"), tallied(summary.executions, "execution"), fmt::join(summary.backends, " and "),
      summary.corpus ? "; its corpus has " + tallied(*summary.corpus, "input") : ""));
  if (!setup.profile.empty() && setup.profile != "default")
    add_once(overview.uncovered, fmt::format("Kernels outside the profile {}.", setup.profile));
  if (!setup.missing.empty())
    add_once(overview.uncovered,
             fmt::format("What the toolchain or its target lacks: {}.", fmt::join(setup.missing, ", ")));
  if (!setup.avoided.empty()) {
    add_once(overview.uncovered, fmt::format("Most kernels with one of {} of known issues, which were steered around.",
                                             tallied(std::ssize(setup.avoided), "pattern")));
  }
}

void note_coverage(Overview& overview) {
  const std::vector<const StoredCampaign*> tonight = overview.tonight();
  if (tonight.empty()) return;
  const Summary total = overview.total();
  std::vector<std::string>& covered = overview.covered;
  std::vector<std::string>& uncovered = overview.uncovered;
  uncovered = untested_parts(total);
  for (const StoredCampaign* campaign : tonight) note_scope(overview, *campaign);
  if (total.written != 0) {
    covered.push_back(fmt::format("{:.1f}% of the written elements were held to one bit pattern or to NaN.",
                                  100 * total.exact_share()));
  }
  if (total.compiled != 0) {
    covered.push_back(fmt::format("{} had {}.", tallied(total.compiled, "compiled kernel"),
                                  tallied(std::ssize(total.features), "distinct feature")));
    std::vector<std::string> reached;
    std::vector<std::string_view> missed;
    for (const auto& [key, name, kernels] : paths_of(total)) {
      if (kernels == 0) missed.push_back(name);
      if (kernels != 0) reached.push_back(fmt::format("{} ({})", name, tallied(kernels)));
    }
    if (!reached.empty()) covered.push_back(fmt::format("Kernels reached {}.", fmt::join(reached, ", ")));
    if (!missed.empty())
      uncovered.push_back(fmt::format("Paths of the compiler that no kernel reached: {}.", fmt::join(missed, ", ")));
  }
  if (total.facts_checked != 0) covered.push_back(facts_checked_text(total));
  if (!total.fixed.empty())
    covered.push_back(fmt::format("{} did not show on this toolchain and architecture.",
                                  tallied(std::ssize(total.fixed), "known issue")));
  std::ranges::move(losses_of(total), std::back_inserter(uncovered));
  if (std::ranges::none_of(tonight,
                           [](const StoredCampaign* each) { return each->setup.command == CommandName::Sweep; }))
    uncovered.emplace_back("Single ops over whole input ranges: no sweep is in these results.");
}

std::int64_t size_of(const std::vector<Section>& sections, std::string_view name) {
  const auto found = std::ranges::find(sections, name, &Section::name);
  return found == sections.end() ? 0 : std::ssize(found->entries);
}

}  // namespace

std::string Entry::line() const { return facts_of(finding) + (note.empty() ? "" : ", " + note); }

bool Entry::has_case() const {
  return finding.backend != "script" && (!finding.difference || finding.difference->kernel.empty() || finding.blame);
}

std::string Entry::command() const {
  if (!has_case()) return "";
  const BackendInfo* const info = find_backend(finding.backend);
  const bool needs_arch = info != nullptr && !info->interprets() && !info->needs_device() && !arch.empty();
  return fmt::format("tridiff run {} --backend {}{}{} --known none", shell_path(finding.dir),
                     shell_word(finding.backend), needs_arch ? " --arch " + shell_word(arch) : "",
                     python.empty() ? "" : " --toolchain " + shell_path(python));
}

std::string StoredGate::headline() const {
  if (verdict == "could-not-test") return "could not test";
  const std::int64_t regressions = size_of(sections, "regression");
  if (regressions != 0) return "fails with " + tallied(regressions, "regression");
  return verdict == "pass" ? "passes" : "fails on a notice";
}

std::vector<const StoredCampaign*> Overview::tonight() const { return results.tonight(); }

Summary Overview::total() const {
  Summary sum = sum_of(tonight());
  sum.seconds = 0;
  for (const StoredCampaign* campaign : tonight()) sum.seconds += campaign->summary.seconds;
  return sum;
}

std::string Overview::subtitle() const {
  std::string latest;
  for (const StoredCampaign* campaign : tonight()) latest = std::max(latest, campaign->started);
  if (latest.empty()) return gates.empty() ? "" : gates.front().sides;
  const Summary sum = total();
  if (sum.triton.empty()) return fmt::format("Started {}.", time_text(latest));
  return fmt::format("{} in {} on Triton {}, {}. Started {}.", tallied(sum.cases, "case"), duration_text(sum.seconds),
                     sum.triton, sum.device.empty() ? "without a device" : sum.device, time_text(latest));
}

std::string Overview::headline() const {
  std::vector<std::string> parts;
  const auto say = [&](std::string_view name, std::string_view noun, std::string_view words) {
    if (const std::int64_t count = size_of(sections, name); count != 0)
      parts.push_back(tallied(count, noun) + std::string(words));
  };
  say("new", "new finding", "");
  say("returned", "finding", " back");
  say("untriaged", "failure", " not triaged");
  if (!obstacles.empty()) parts.emplace_back("the run is incomplete");
  if (parts.empty() && !results.campaigns.empty()) parts.emplace_back("nothing new");
  say("recurring", "", " seen again");
  say("open", "", " still open");
  say("fixed", "", " fixed");
  for (const auto& [verdict, words] :
       {std::pair("fail", "failed"), std::pair("could-not-test", "could not test"), std::pair("pass", "passed")}) {
    if (const std::int64_t count = std::ranges::count(gates, verdict, &StoredGate::verdict); count != 0)
      parts.push_back(fmt::format("{} {}", gates.size() == 1 ? "the gate" : tallied(count, "gate"), words));
  }
  std::string text = fmt::format("{}", fmt::join(parts, ", "));
  text.front() = static_cast<char>(std::toupper(text.front()));
  return text;
}

TestSuite::Result Overview::verdict() const {
  return status == ExitStatus::Pass ? Passed : status == ExitStatus::Fail ? Failed : Errored;
}

Overview read_overview(const fs::path& dir, bool share_captured, Database::Detail detail) {
  Overview overview{dir};
  overview.share_captured = share_captured;
  if (fs::exists(dir / "results.db")) overview.results = read_results(dir, detail);
  Conclusion conclusion = add_gates(overview);
  std::erase_if(overview.results.campaigns, [](const StoredCampaign& each) { return each.gate.has_value(); });
  if (overview.gates.empty() && !fs::exists(dir / "results.db"))
    throw BadInput("{} holds no results: it has neither results.db nor a gate's verdict.json", dir.string());
  if (overview.gates.empty() || !overview.results.campaigns.empty()) {
    const Conclusion of_campaigns = overview.results.conclusion();
    overview.obstacles = of_campaigns.obstacles;
    conclusion.add(of_campaigns);
  }
  overview.status = conclusion.status();
  overview.sweep = latest_sweep(overview);
  for (FindingHistory& history : overview.results.findings) withhold_if_private(history.finding, overview);
  arrange_findings(overview);
  std::set<std::string> pages;
  name_pages(overview.sections, pages);
  for (StoredGate& gate : overview.gates) name_pages(gate.sections, pages);
  note_coverage(overview);
  return overview;
}

}  // namespace tridiff
