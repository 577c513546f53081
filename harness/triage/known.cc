#include "harness/triage/known.h"

#include <algorithm>

#include "backends/core/backend_info.h"
#include "harness/triage/cause_json.h"
#include "harness/triage/subject.h"
#include "kernel/case_file/case_file.h"
#include "kernel/model/model.h"
#include "kernel/program/gluon.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFileBytes = 1 << 20;

KnownIssue parse_issue(std::string_view text, std::string id) {
  const Json json = parse_versioned(text, "tridiff-known-issue", kKnownIssueFormat);
  expect_keys(
      json, "the known issue",
      {"format",        "version",  "title",          "description", "upstream", "limitation", "backends",   "kind",
       "signature",     "patterns", "goes_away_with", "symptom",     "also",     "messages",   "deviations", "varies",
       "needs_setting", "stage",    "pass",           "op",          "flaw",     "avoid"});
  KnownIssue issue{.cause = {std::move(id), as_text(member(json, "title"), "title"),
                             parse_failure_kind(as_text(member(json, "kind"), "kind"))},
                   .sides = {},
                   .avoid = parse_patterns(json, json.contains("avoid") ? "avoid" : "patterns"),
                   .description = optional_text(json, "description"),
                   .upstream = optional_text(json, "upstream"),
                   .limitation = json.contains("limitation") && as_flag(json["limitation"], "limitation")};
  parse_claims(json, issue.cause);
  for (const Json& backend : list_member(json, "backends"))
    issue.sides.emplace_back(backend_info(as_text(backend, "a backend")).implementation);
  if (issue.sides.empty()) throw BadInput("\"backends\" is empty; name a backend on which the case fails");
  if (const std::string name = optional_text(json, "goes_away_with"); !name.empty())
    issue.cause.goes_away_with = &parse_optimizer(name);
  if (issue.cause.signature.empty() && issue.cause.patterns.empty())
    throw BadInput(R"(it needs a "signature" or "patterns" to match anything)");
  return issue;
}

// What another kernel needs for its crash to be that of this reduced case: an op like the one that the case is about,
// and the case's rare options.
Pattern crash_pattern(const Case& reduced, FailureKind kind) {
  const Subject subject = subject_of(reduced, kind, false, false);
  const CrashTieBreak tie_break(reduced);
  Pattern pattern{{subject.traits.empty() ? tie_break.op : ""}};
  if (reduced.program.kernel.body.empty()) pattern.clauses = {"!kernel:stores"};
  for (const std::string& trait : subject.traits) {
    // The ops of these families share their lowering.
    const bool is_wide_family = Pattern{{"family:reduction|family:scan|family:sort|family:atomic"}}.matches({trait});
    if (is_wide_family || (trait.starts_with("op:") && pattern.clauses.front().empty()))
      pattern.clauses.front() = trait;
  }
  if (tie_break.has_several_ctas) pattern.clauses.emplace_back("option:num_ctas");
  if (reduced.options.maxnreg != 0) pattern.clauses.emplace_back("option:maxnreg");
  if (is_gluon(reduced.program)) pattern.clauses.emplace_back("kernel:gluon");
  if (tie_break.has_host_descriptor) pattern.clauses.emplace_back("kernel:host-descriptor");
  return pattern;
}

void load_folder(const fs::path& folder, std::vector<KnownIssue>& issues) {
  std::error_code error;
  std::vector<fs::directory_entry> entries(fs::directory_iterator(folder, error), {});
  if (error) throw BadInput("cannot read the known issues in {}: {}", folder.string(), error.message());
  if (fs::exists(folder / kKnownIssueFile)) entries = {fs::directory_entry(fs::canonical(folder))};
  std::ranges::sort(entries);
  for (const fs::directory_entry& entry : entries) {
    if (!entry.is_directory() || entry.path().filename().string().starts_with('.')) continue;
    KnownIssue issue = KnownIssue::load(entry);
    if (std::ranges::any_of(issues, [&](const KnownIssue& other) { return other.cause.id == issue.cause.id; })) {
      throw BadInput("two known issues are called {}; rename the folder of one", issue.cause.id);
    }
    issues.push_back(std::move(issue));
  }
}

}  // namespace

KnownIssue KnownIssue::parse(std::string id, std::string_view text, Case c) {
  KnownIssue issue = parse_issue(text, std::move(id));
  expect_all(c);
  if (issue.cause.patterns.empty()) issue.cause.patterns = {crash_pattern(c, issue.cause.kind)};
  if (issue.cause.evidence.stage != Blame::Stage::Unknown || issue.cause.kind == FailureKind::CompileCrash) {
    EvidenceKey key = key_of(issue.cause.evidence, c, issue.cause.kind);
    if (key.is_decisive) issue.cause.key = std::move(key.text);
  }
  issue.c = std::move(c);
  return issue;
}

KnownIssue KnownIssue::load(const fs::path& folder) {
  const fs::path path = folder / kKnownIssueFile;
  const std::string text = read_file(path, kMaxFileBytes);
  Case c = load_case(folder / "case.json");
  try {
    return parse(folder.filename(), text, std::move(c));
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", path.string(), error.what());
  }
}

std::string KnownIssue::text() const {
  Json json{{"format", "tridiff-known-issue"},
            {"version", kKnownIssueFormat},
            {"title", cause.title},
            {"description", description},
            {"upstream", upstream},
            {"limitation", limitation},
            {"backends", sides}};
  write_claims(cause, json);
  if (cause.goes_away_with != nullptr) json["goes_away_with"] = cause.goes_away_with->off;
  if (avoid != cause.patterns) json["avoid"] = patterns_json(avoid);
  return json_text(json, 2) + "\n";
}

void KnownIssue::save(const fs::path& folder) const {
  write_synced(folder / "case.json", case_text(c));
  write_synced(folder / kKnownIssueFile, text());
}

KnownIssue adoptable_issue(const Cause& cause, const FailingCase& reduced) {
  const Failure& failure = reduced.failure;
  KnownIssue issue{.cause = cause,
                   .sides = {implementation_of(reduced.backend)},
                   .avoid = cause.patterns,
                   .description = failure.rule,
                   .limitation = !cause.limitation.empty(),
                   .c = reduced.c};
  if (cause.patterns.empty()) issue.cause.patterns = {crash_pattern(reduced.c, cause.kind)};
  // A variant is what an issue with the same statement did not claim, and may have been reduced to that issue's case.
  const bool is_described = cause.goes_away_with == nullptr && !issue.limitation && !cause.id.ends_with("-variant");
  issue.cause.deviations = is_described ? deviations_in(cause.patterns, reduced.c, failure) : std::vector<Deviation>();
  return issue;
}

std::vector<KnownIssue> load_known_issues(const Installation& installation, const std::vector<std::string>& places) {
  std::vector<KnownIssue> issues;
  for (const std::string& place : places.empty() ? std::vector<std::string>{"shipped"} : places) {
    if (place != "none") load_folder(place == "shipped" ? installation.known_issues() : fs::path(place), issues);
  }
  return issues;
}

}  // namespace tridiff
