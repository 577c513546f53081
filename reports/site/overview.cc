#include "reports/site/overview.h"

#include <algorithm>
#include <set>

#include "reports/formats/markdown.h"
#include "reports/summary/sweep.h"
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
          {"unseen", "Not seen this time", "Nothing shows that they are gone.", Skipped, false},
          {"fixed-earlier", "Fixed earlier", "Their cases passed in an earlier run.", Passed, false},
          {"known", "Known issues", "Counted, and not reported as new.", Skipped, false}};
}

std::string_view section_of(const FindingHistory& history) {
  if (history.standing == Standing::Fixed) return history.fixed_tonight ? "fixed" : "fixed-earlier";
  if (history.finding.known) return "known";
  if (history.standing == Standing::New && history.finding.id.find("-raw-") != std::string::npos) return "untriaged";
  return name_of(history.standing);
}

std::string sighting_text(const Sighting& sighting) {
  return fmt::format("{} on Triton {}{}", time_text(sighting.time), sighting.triton,
                     sighting.fingerprint.empty() ? "" : ", fingerprint " + sighting.fingerprint);
}

Entry entry_of(const FindingHistory& history) {
  Entry entry{history.finding, std::string(name_of(history.finding.kind)), {}};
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

void arrange_findings(Overview& overview) {
  std::map<std::int64_t, std::string> archs;
  for (const StoredCampaign& campaign : overview.results.campaigns) archs[campaign.id] = scope_of(campaign).arch;
  std::map<std::string, const StoredSweep::Cell*> cells;
  for (std::size_t r = 0; overview.sweep && r < overview.sweep->rows.size(); ++r) {
    for (const StoredSweep::Cell& cell : overview.sweep->rows[r].cells) cells[cell.folder] = &cell;
  }
  overview.sections = empty_sections();
  // What goes wrong in compiled kernels matters more.
  for (const bool interpreted : {false, true}) {
    for (const FindingHistory& history : overview.results.findings) {
      if ((history.finding.backend == "interpreter") != interpreted) continue;
      Entry entry = entry_of(history);
      entry.arch = archs[history.last.campaign];
      if (const auto cell = cells.find(entry.finding.dir.filename()); cell != cells.end())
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

std::vector<StoredGate> gates_in(const fs::path& dir) {
  std::error_code error;
  std::vector<fs::path> folders(fs::directory_iterator(dir, error), {});
  if (error) throw BadInput("cannot read the folder {}: {}", dir.string(), error.message());
  folders.push_back(dir);
  std::ranges::sort(folders);
  std::vector<StoredGate> gates;
  for (const fs::path& folder : folders) {
    if (!fs::exists(folder / "verdict.json", error)) continue;
    gates.push_back(read_gate(folder));
    gates.back().name = folder == dir ? "gate" : folder.filename().string();
  }
  return gates;
}

void add_once(std::vector<std::string>& sentences, const std::string& sentence) {
  if (std::ranges::count(sentences, sentence) == 0) sentences.push_back(sentence);
}

void note_obstacles(Overview& overview) {
  // Shards that ran side by side may each be stored as a campaign.
  std::map<std::uint64_t, std::set<std::uint64_t>> shards;
  for (const StoredCampaign* campaign : overview.tonight()) {
    const std::string name = fmt::format("The {} run of {}", campaign->command, time_text(campaign->started));
    if (!campaign->finished) {
      overview.obstacles.push_back(name + " has not finished: it is still going, or was stopped.");
    } else if (campaign->summary.cases == 0) {
      overview.obstacles.push_back(name + " ran no case.");
    }
    if (campaign->shard_count > 1)
      shards[campaign->shard_count].insert(campaign->shards.begin(), campaign->shards.end());
  }
  for (const auto& [count, present] : shards) {
    if (present.size() < count)
      overview.obstacles.push_back(fmt::format("Of {} shards, only {} came in.", count, fmt::join(present, ", ")));
  }
}

void note_scope(Overview& overview, const StoredCampaign& campaign) {
  const Summary& summary = campaign.summary;
  overview.covered.push_back(fmt::format(
      "{}: {} and {} on {}{}.",
      campaign.command == "sweep"
          ? "A sweep"
          : fmt::format("{} campaign with seed {}", campaign.guided ? "A guided" : "A", summary.seed),
      tallied(summary.cases, "case"), tallied(summary.executions, "execution"), fmt::join(summary.backends, " and "),
      summary.corpus ? "; its corpus has " + tallied(*summary.corpus, "input") : ""));
  const Scope scope = scope_of(campaign);
  if (!campaign.profile.empty() && campaign.profile != "default")
    add_once(overview.uncovered, fmt::format("Kernels outside the profile {}.", campaign.profile));
  if (!scope.missing.empty())
    add_once(overview.uncovered,
             fmt::format("What the toolchain or its target lacks: {}.", fmt::join(scope.missing, ", ")));
  if (scope.avoided != 0) {
    add_once(overview.uncovered, fmt::format("Most kernels with one of {} of known issues, which were steered around.",
                                             tallied(scope.avoided, "pattern")));
  }
}

void note_coverage(Overview& overview) {
  const std::vector<const StoredCampaign*> tonight = overview.tonight();
  if (tonight.empty()) return;
  const Summary total = overview.total();
  std::vector<std::string>& covered = overview.covered;
  std::vector<std::string>& uncovered = overview.uncovered;
  const auto used = [&](std::string_view backend) { return std::ranges::count(total.backends, backend) != 0; };
  if (total.device.empty()) uncovered.emplace_back("The results of compiled kernels: nothing ran on a device.");
  if (!used("interpreter")) uncovered.emplace_back("The interpreter.");
  if (used("cuda") && !used("cuda-jit")) uncovered.emplace_back("Triton's own launcher (the backend cuda-jit).");
  for (const StoredCampaign* campaign : tonight) note_scope(overview, *campaign);
  if (total.written != 0) {
    covered.push_back(fmt::format("{:.1f}% of the written elements were held to one bit pattern or to NaN.",
                                  100 * total.exact_share()));
  }
  if (total.compiled != 0) {
    covered.push_back(fmt::format("{} had {}.", tallied(total.compiled, "compiled kernel"),
                                  tallied(std::ssize(total.features), "distinct feature")));
    std::vector<std::string> reached;
    std::vector<std::string> missed;
    for (const auto& [path, count] : paths_of(total))
      (count == 0 ? missed : reached).push_back(count == 0 ? path : fmt::format("{} ({})", path, tallied(count)));
    if (!reached.empty()) covered.push_back(fmt::format("Kernels reached {}.", fmt::join(reached, ", ")));
    if (!missed.empty())
      uncovered.push_back(fmt::format("Paths of the compiler that no kernel reached: {}.", fmt::join(missed, ", ")));
  }
  if (!total.fixed.empty())
    covered.push_back(fmt::format("{} did not show on this toolchain and architecture.",
                                  tallied(std::ssize(total.fixed), "known issue")));
  for (const auto& [reason, count] : total.skips)
    uncovered.push_back(fmt::format("{} skipped on {}.", tallied(count, "case"), reason));
  if (total.unconfirmed != 0) {
    uncovered.push_back(fmt::format("{} that did not recur in a fresh worker; see unconfirmed/ in the results.",
                                    tallied(total.unconfirmed, "failure")));
  }
  if (total.invalid != 0)
    uncovered.push_back(fmt::format("{}, which is a bug in tridiff.", tallied(total.invalid, "invalid case")));
  if (std::ranges::count(tonight, "sweep", &StoredCampaign::command) == 0)
    uncovered.emplace_back("Single ops over whole input ranges: no sweep is in these results.");
}

std::int64_t size_of(const std::vector<Section>& sections, std::string_view name) {
  const auto found = std::ranges::find(sections, name, &Section::name);
  return found == sections.end() ? 0 : std::ssize(found->entries);
}

}  // namespace

std::string Entry::line() const {
  std::string text = fmt::format("{} on {}", kind, finding.backend);
  if (finding.count != 0)
    text += finding.id.starts_with("sweep-") ? ", in a sweep" : ", " + tallied(finding.count, "case");
  if (finding.statements != 0) text += ", " + tallied(finding.statements, "statement");
  if (finding.failure_rate < 1) text += fmt::format(", flaky ({:.0f}% of runs)", 100 * finding.failure_rate);
  if (finding.limitation) text += ", documented";
  return note.empty() ? text : fmt::format("{}, {}", text, note);
}

std::string Entry::command() const {
  const bool needs_arch = finding.backend.ends_with("-compile") && !arch.empty();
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

std::vector<const StoredCampaign*> Overview::tonight() const {
  std::vector<const StoredCampaign*> found;
  for (const StoredCampaign& campaign : results.campaigns) {
    if (campaign.tonight) found.push_back(&campaign);
  }
  return found;
}

Summary Overview::total() const {
  Summary sum;
  for (const StoredCampaign* campaign : tonight()) {
    const Summary& summary = campaign->summary;
    sum.add_counts(summary);
    sum.seconds += summary.seconds;
    sum.triton = summary.triton;
    if (campaign->command != "sweep") sum.seed = summary.seed;
    if (summary.corpus) sum.corpus = summary.corpus;
    if (!summary.device.empty()) sum.device = summary.device;
    for (const std::string& backend : summary.backends) add_once(sum.backends, backend);
    for (const std::string& id : summary.fixed) add_once(sum.fixed, id);
  }
  return sum;
}

std::string Overview::subtitle() const {
  std::vector<std::string> versions;
  std::string latest;
  for (const StoredCampaign* campaign : tonight()) {
    add_once(versions, campaign->summary.triton);
    latest = std::max(latest, campaign->started);
  }
  if (versions.empty()) return gates.empty() ? "" : gates.front().sides;
  const Summary sum = total();
  return fmt::format("{} in {} on Triton {}, {}. Started {}.", tallied(sum.cases, "case"), duration_text(sum.seconds),
                     fmt::join(versions, " and "), sum.device.empty() ? "without a device" : sum.device,
                     time_text(latest));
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
  const auto gate_says = [&](std::string_view word) {
    return std::ranges::count(gates, word, &StoredGate::verdict) != 0;
  };
  if (std::ranges::count(sections, Failed, &Section::result) != 0 || gate_says("fail")) return Failed;
  return !obstacles.empty() || gate_says("could-not-test") ? Errored : Passed;
}

Overview read_overview(const fs::path& dir) {
  Overview overview{dir};
  overview.gates = gates_in(dir);
  if (overview.gates.empty() || fs::exists(dir / "results.db")) overview.results = read_results(dir);
  if (overview.gates.empty() && overview.results.campaigns.empty())
    overview.obstacles.emplace_back("These results hold no campaign.");
  if (fs::exists(dir / kSweepTable)) overview.sweep = read_sweep(dir / kSweepTable);
  arrange_findings(overview);
  std::set<std::string> pages;
  name_pages(overview.sections, pages);
  for (StoredGate& gate : overview.gates) name_pages(gate.sections, pages);
  note_obstacles(overview);
  note_coverage(overview);
  return overview;
}

}  // namespace tridiff
