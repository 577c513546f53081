#include "harness/triage/known.h"

#include <algorithm>

#include "harness/triage/cause_json.h"
#include "harness/triage/probe_cache.h"
#include "harness/triage/subject.h"
#include "kernel/case_file/case_file.h"
#include "kernel/edits/edit.h"
#include "kernel/program/op.h"
#include "support/files.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxFileBytes = 1 << 20;

KnownIssue parse_issue(std::string_view text, std::string id) {
  const Json json = parse_versioned(text, "tridiff-known-issue", kKnownIssueFormat);
  expect_keys(json, "the known issue",
              {"format", "version", "title", "description", "upstream", "limitation", "backends", "kind", "signature",
               "patterns", "goes_away_with", "symptom", "also", "messages", "deviations", "varies", "avoid"});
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
  Pattern pattern{{subject.traits.empty() ? subject.clauses.front() : ""}};
  if (reduced.program.kernel.body.empty()) pattern.clauses = {"!kernel:stores"};
  for (const std::string& trait : subject.traits) {
    // The ops of these families share their lowering.
    const bool is_wide_family = Pattern{{"family:reduction|family:scan|family:sort|family:atomic"}}.matches({trait});
    if (is_wide_family || (trait.starts_with("op:") && pattern.clauses.front().empty()))
      pattern.clauses.front() = trait;
  }
  if (reduced.options.num_ctas != 1) pattern.clauses.emplace_back("option:num_ctas");
  if (reduced.options.maxnreg != 0) pattern.clauses.emplace_back("option:maxnreg");
  return pattern;
}

// How the one statement of a reduced case goes wrong, if that statement only loads its operands and stores its result.
// Empty if the case is not of that form, or no deviation describes the result.
std::vector<Deviation> deviations_in(const Cause& cause, const Case& c, const Mismatch& mismatch) {
  const std::vector<Traits> traits = traits_of(c);
  const std::vector<const Statement*> statements = list_statements(c.program);
  const Statement* own = nullptr;
  for (std::size_t n = 0; n < statements.size(); ++n) {
    if (Pattern{{"op:load|op:store|op:addptr|op:arange"}}.matches(traits[n])) continue;
    const bool by_element = statements[n]->op->elementwise != nullptr || traits[n].contains("op:cast");
    if (own != nullptr || !by_element || !cause.matches(traits[n])) return {};
    own = statements[n];
  }
  if (own == nullptr || c.programs() != 1 || count_of(c.program.type(own->results[0]).shape) != 1 ||
      c.program.type(own->results[0]).dtype != c.buffers[mismatch.buffer].dtype)
    return {};
  WrongValue element{c.buffers[mismatch.buffer].dtype, mismatch.expected, mismatch.actual};
  expect(c, 0, [&](const Frame& frame, const Statement& statement) {
    if (&statement != own) return;
    for (const ValueId id : own->operands)
      element.operands.emplace_back(frame.type(id).dtype, frame.get(id)->allowed(0));
  });
  for (const Deviation deviation :
       {Deviation::SignedZero, Deviation::NanOperand, Deviation::DoubleRounding, Deviation::Subnormal,
        Deviation::Saturation, Deviation::Rounding, Deviation::LostCarry}) {
    if (!explains(deviation, element)) continue;
    // A conversion that rounds wrongly also loses the carry of a wrong rounding, or the other way round.
    if (deviation == Deviation::Rounding || deviation == Deviation::LostCarry)
      return {Deviation::Rounding, Deviation::LostCarry};
    return {deviation};
  }
  return {};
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

// The backend that can show the issue on this side, if the testbed has one.
Backend* witness(const Testbed& testbed, const KnownIssue& issue, const std::string& side) {
  // Only the fork's interpreter can have an issue that was found with the fork.
  if (issue.c.options.ascend_tolerance && !testbed.arch().is_ascend()) return nullptr;
  const Cause& cause = issue.cause;
  const Failure failure{cause.kind, cause.signature.empty() ? cause.symptom : cause.signature};
  for (const auto& backend : testbed.backends()) {
    if (implementation_of(backend->name()) == side && (!backend->only_compiles() || failure.is_in_compiler()))
      return testbed.why_not(*backend, issue.c) ? nullptr : backend.get();
  }
  return nullptr;
}

Probed try_issue(Backend& backend, const KnownIssue& issue, ProbeCache& cache) {
  const Cause& cause = issue.cause;
  std::string probe =
      fmt::format("{}\n{}\n{}\n{}", case_text(issue.c), cause.signature, cause.symptom, name_of(cause.kind));
  for (const FailureKind kind : cause.also) probe += name_of(kind);
  if (const std::optional<Probed> cached = cache.find(backend, probe)) return *cached;
  // Several launches, so that one that fails only now and then is not taken for fixed.
  const std::vector<std::size_t> sets(issue.c.options.debug || backend.is_interpreter() ? 1 : 4, 0);
  const Trial trial = try_case(backend, {issue.c, sets, {}, time_limit_for(cause.kind)}, expect_all(issue.c));
  const bool shows = trial.failure && cause.can_show_as(*trial.failure);
  const Probed result = shows ? Probed::Shows : trial.passed() ? Probed::Passes : Probed::Other;
  // Any other hang or fault may be the machine's doing.
  const bool is_settled = result != Probed::Other || !trial.failure || backend.is_interpreter() ||
                          trial.failure->kind == FailureKind::CompileCrash;
  if (is_settled) cache.add(backend, probe, result);
  return result;
}

}  // namespace

KnownIssue KnownIssue::load(const fs::path& folder) {
  const fs::path path = folder / kKnownIssueFile;
  const std::string text = read_file(path, kMaxFileBytes);
  Case c = load_case(folder / "case.json");
  try {
    KnownIssue issue = parse_issue(text, folder.filename());
    expect_all(c);
    if (issue.cause.patterns.empty()) issue.cause.patterns = {crash_pattern(c, issue.cause.kind)};
    issue.c = std::move(c);
    return issue;
  } catch (const BadInput& error) {
    throw BadInput("{}: {}", path.string(), error.what());
  }
}

void KnownIssue::save(const fs::path& folder) const {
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
  save_case(c, folder / "case.json");
  write_file(folder / kKnownIssueFile, json_text(json, 2) + "\n");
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
  if (failure.kind == FailureKind::WrongResult && failure.mismatch && cause.goes_away_with == nullptr &&
      !issue.limitation)
    issue.cause.deviations = deviations_in(cause, reduced.c, *failure.mismatch);
  return issue;
}

std::vector<KnownIssue> load_known_issues(const Installation& installation, const std::vector<std::string>& places) {
  std::vector<KnownIssue> issues;
  for (const std::string& place : places.empty() ? std::vector<std::string>{"shipped"} : places) {
    if (place != "none") load_folder(place == "shipped" ? installation.known_issues() : fs::path(place), issues);
  }
  return issues;
}

KnownIssues::KnownIssues(const Testbed& testbed, std::vector<KnownIssue> issues) : issues_(std::move(issues)) {
  std::vector<int> passed(issues_.size());
  ProbeCache cache(testbed);
  parallel_for(issues_.size(), testbed.jobs(), [&](std::size_t i) {
    KnownIssue& issue = issues_[i];
    std::erase_if(issue.sides, [&](const std::string& side) {
      Backend* const backend = witness(testbed, issue, side);
      if (backend == nullptr) return true;
      const Probed result = try_issue(*backend, issue, cache);
      // That backend leaves out the later stages, and the device.
      passed[i] += result == Probed::Passes && backend->name() != "ascend-cpu" ? 1 : 0;
      return result != Probed::Shows;
    });
  });
  cache.save();
  for (std::size_t i = 0; i < issues_.size(); ++i) {
    if (passed[i] != 0 && issues_[i].sides.empty()) fixed_.push_back(issues_[i].cause.id);
  }
}

std::vector<Cause> KnownIssues::causes(std::string_view backend) const {
  std::vector<Cause> active;
  for (const KnownIssue& issue : issues_) {
    if (std::ranges::count(issue.sides, implementation_of(backend)) != 0) active.push_back(issue.cause);
  }
  return active;
}

const KnownIssue* KnownIssues::find(std::string_view id) const {
  const auto found = std::ranges::find_if(
      issues_, [&](const KnownIssue& issue) { return issue.cause.id == id && !issue.sides.empty(); });
  return found == issues_.end() ? nullptr : &*found;
}

const KnownIssue* KnownIssues::explain(const Case& c, const Trial& trial) const {
  const std::vector<Cause> active = causes(trial.backend->name());
  const Match attribution = match_cause(*trial.backend, FailingCase::of(c, trial.failure.value()), active);
  return attribution.cause ? find(active[*attribution.cause].id) : nullptr;
}

std::vector<Pattern> KnownIssues::to_avoid() const {
  std::vector<Pattern> patterns;
  for (const KnownIssue& issue : issues_) {
    if (std::ranges::any_of(issue.sides, [](const std::string& side) { return side != "interpreter"; })) {
      patterns.insert(patterns.end(), issue.avoid.begin(), issue.avoid.end());
    }
  }
  return patterns;
}

Finding finding_of(const KnownIssue& issue, std::string_view backend) {
  return {
      .id = issue.sides.size() > 1 ? fmt::format("{}-{}", issue.cause.id, implementation_of(backend)) : issue.cause.id,
      .title = issue.cause.title,
      .kind = issue.cause.kind,
      .backend = std::string(backend),
      .known = true,
      .limitation = issue.limitation,
      .upstream = issue.upstream};
}

}  // namespace tridiff
