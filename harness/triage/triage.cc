#include "harness/triage/triage.h"

#include <algorithm>

#include "kernel/case_file/case_file.h"
#include "reports/finding/evidence.h"
#include "support/text.h"

namespace tridiff {
namespace {

// Of one symptom. More than these are only counted.
constexpr std::ptrdiff_t kMostWaiting = 500;
constexpr std::ptrdiff_t kMostWaitingCrashes = 20;
constexpr std::int64_t kMostUnconfirmedKept = 100;
// Beyond this, a failure stays where it was first counted.
constexpr std::size_t kMostBytes = std::size_t{64} << 20;

auto key_of(const FailureState& failure) { return std::tuple(failure.side, failure.index, failure.is_rest); }

std::string row_of(const FailureState& failure) {
  return fmt::format("{} {}{}", failure.side, failure.index, failure.is_rest ? " rest" : "");
}

FailureState state_of(const Lead& lead, std::uint64_t index, bool is_rest) {
  const Failure& failure = lead.specimen.failure;
  const std::string side = implementation_of(lead.backend);
  return {side, index, is_rest, fmt::format("{} {} {}", side, name_of(failure.kind), failure.signature),
          has_specific_signature(failure)};
}

// A hash of those causes, and of those of their patterns, that can change what is ruled on it. Empty if none can.
std::string basis_of(std::vector<Cause> causes, const FailureBody& body) {
  if (causes.empty()) return {};
  const auto& [c, failure, backend, results] = body.lead.specimen;
  if (has_specific_signature(failure))
    return std::ranges::count(causes, failure.signature, &Cause::signature) != 0 ? "named" : "";
  const std::vector<Traits> own = traits_of(c);
  // Any other failure may cover one of another kind, and a reduction keeps away from all causes.
  const bool needs_likeness = body.footprint.empty() && symptom_class(failure.kind) == FailureKind::WrongResult;
  for (Cause& cause : causes) {
    cause.title.clear();
    std::erase_if(cause.patterns, [&](const Pattern& pattern) {
      const auto matches = [&](const Traits& traits) { return pattern.matches(traits); };
      return (needs_likeness && !cause.can_show_as(failure)) ||
             (std::ranges::none_of(own, matches) && std::ranges::none_of(body.footprint, matches));
    });
  }
  std::erase_if(causes, [](const Cause& cause) { return cause.patterns.empty(); });
  return causes.empty() ? "" : stable_hash(record_text(causes));
}

Finding raw_finding(const Lead& lead) { return raw_finding(lead.specimen.c, lead.backend, lead.specimen.failure); }

// One for all failures of a symptom that there is no room for.
Finding overflow_finding(const Lead& lead, const FailureState& failure) {
  Finding finding = raw_finding(lead);
  if (failure.speaks) return finding;
  finding.id = fmt::format("{}-raw-more-{:.8}", failure.side, stable_hash(failure.symptom));
  finding.title = fmt::format("more failures than were kept: {}", finding.title);
  return finding;
}

}  // namespace

void Triage::adopt(const Summary& summary, const std::vector<KeptFailure>& failures, bool are_in_order) {
  const std::scoped_lock lock(mutex_);
  unconfirmed_ += summary.unconfirmed;
  std::set<std::string> wrote_first;
  for (const KeptFailure& row : failures) {
    Kept kept{parse_record<FailureState>(row.state)};
    kept.current = !kept.waiting && (are_in_order || kept.speaks);
    const Key key = key_of(kept);
    if (kept.wrote && is_first_to_name(key, kept.finding)) wrote_first.insert(kept.finding);
    bytes_ += kept.bytes;
    if (kept.lesson) teachers_.insert(key);
    if (kept.waiting || (settings_.in_order && !kept.current && kept.bytes != 0)) due_.insert(key);
    if (!row.body.empty()) changes_.failures[row.key] = row;
    failures_[key] = std::move(kept);
  }
  for (const Finding& finding : summary.findings) {
    const auto [place, is_new] = findings_.emplace(finding.id, finding);
    if (is_new) continue;
    Finding& joined = place->second;
    const Finding before = joined;
    if (wrote_first.contains(finding.id) || (finding.blame && !before.blame)) joined = finding;
    joined.count = before.count + finding.count;
    joined.found_after = std::min(before.found_after, finding.found_after);
    joined.found_at = std::min(before.found_at, finding.found_at);
    joined.last_at = std::max(before.last_at, finding.last_at);
  }
}

std::vector<Cause> Triage::learned_for(const Key& key) const {
  std::vector<Cause> learned;
  for (const Key& teacher : teachers_) {
    if (std::get<0>(teacher) == std::get<0>(key) && (settings_.in_order ? teacher < key : teacher != key))
      learn(learned, failures_.at(teacher).lesson.value());
  }
  return learned;
}

bool Triage::is_first_to_name(const Key& key, const std::string& id) const {
  return std::none_of(teachers_.begin(), teachers_.lower_bound(key),
                      [&](const Key& teacher) { return failures_.at(teacher).finding == id; });
}

Triage::Compared Triage::compare(Executor& executor, const CampaignConfig& brief, std::uint64_t index,
                                 Lead lead) const {
  Compared compared{state_of(lead, index, false), std::move(lead)};
  if (compared.lead.known) return compared;
  std::unique_lock lock(mutex_);
  compared.lessons = lessons_;
  const std::vector<Cause> learned = learned_for(key_of(compared.state));
  lock.unlock();
  compared.state.basis = basis_of(learned, {compared.lead});
  if (!compared.state.basis.empty()) compared.ruling = executor.rule(brief, {compared.lead, learned});
  return compared;
}

void Triage::add(Compared compared) {
  const std::scoped_lock lock(mutex_);
  enter(std::move(compared));
}

void Triage::enter(Compared compared) {
  const Lead& lead = compared.lead;
  Kept kept{std::move(compared.state), compared.lessons == lessons_};
  if (lead.known) {
    count(kept, *lead.known, &lead);
    return;
  }
  if (compared.ruling.kind != TriageResult::Kind::Duplicate || !count_duplicate(kept, lead, compared.ruling)) {
    const auto alike = std::ranges::count_if(due_, [&](const Key& key) {
      const Kept& other = failures_.at(key);
      return other.waiting && other.symptom == kept.symptom;
    });
    const bool has_room = kept.speaks ? alike < kMostWaitingCrashes : settings_.keeps_all || alike < kMostWaiting;
    count(kept, has_room ? raw_finding(lead) : overflow_finding(lead, kept), &lead);
    if (!has_room) return;
  }
  const Key key = key_of(kept);
  Kept& added = failures_[key] = std::move(kept);
  if (added.waiting || (settings_.in_order && !added.speaks)) set_body(added, {lead});
  file(key);
}

void Triage::count(FailureState& failure, const Finding& finding, const Lead* lead) {
  if (failure.finding == finding.id) return;
  const std::string now = utc_now();
  const auto before = findings_.find(failure.finding);
  // A failure keeps the time at which it came.
  const bool is_new = before == findings_.end();
  const double after = is_new ? settings_.seconds() : before->second.found_after;
  const std::string time = is_new ? now : before->second.found_at;
  const auto [place, is_first] = findings_.emplace(finding.id, finding);
  Finding& counted = place->second;
  if (is_first) {
    counted.count = 0;
    counted.found_after = after;
    counted.found_at = time;
  }
  if (is_first && lead != nullptr) {
    const auto& [c, shown, backend, results] = lead->specimen;
    changes_.folders[finding.id] = {{"case.json", case_text(c)},
                                    {std::string(kEvidenceFile), evidence_json({c, shown, lead->backend})}};
  }
  ++counted.count;
  counted.last_at = std::max(counted.last_at, time);
  uncount(failure);
  failure.finding = counted.id;
}

void Triage::uncount(FailureState& failure) {
  const auto counted = findings_.find(std::exchange(failure.finding, {}));
  if (counted == findings_.end() || --counted->second.count > 0) return;
  changes_.folders.erase(counted->first);
  findings_.erase(counted);
}

bool Triage::count_duplicate(Kept& kept, const Lead& lead, const TriageResult& ruling) {
  if (!ruling.finding && !findings_.contains(ruling.cause.id)) {
    kept.current = false;
    return false;
  }
  count(kept, ruling.finding ? *ruling.finding : findings_.at(ruling.cause.id), &lead);
  kept.waiting = kept.wrote = false;
  return true;
}

bool Triage::count_named(Kept& kept, TriageResult& ruling) {
  const std::string& id = ruling.cause.id;
  const bool has_folder = findings_.contains(id) && findings_.at(id).blame;
  if (!ruling.finding && !has_folder) return false;
  count(kept, has_folder ? findings_.at(id) : *ruling.finding, nullptr);
  kept.waiting = false;
  kept.wrote = ruling.finding && (!has_folder || (settings_.in_order && is_first_to_name(key_of(kept), id)));
  if (!kept.wrote) return true;
  Finding& finding = findings_.at(id);
  Finding& concluded = *ruling.finding;
  std::tie(concluded.count, concluded.dir, concluded.found_after, concluded.found_at, concluded.last_at) =
      std::tie(finding.count, finding.dir, finding.found_after, finding.found_at, finding.last_at);
  finding = concluded;
  changes_.folders[id] = std::move(ruling.files);
  has_news_ = true;
  for (const Key& key : teachers_) {
    Kept& other = failures_.at(key);
    if (&other == &kept || other.finding != id || !std::exchange(other.wrote, false)) continue;
    changes_.failures[row_of(other)].state = record_text<FailureState>(other);
  }
  return true;
}

void Triage::set_lesson(Kept& kept, std::optional<Cause> lesson) {
  const auto text = [](const std::optional<Cause>& cause) { return cause ? record_text(std::vector{*cause}) : ""; };
  if (text(kept.lesson) == text(lesson)) return;
  const Key key = key_of(kept);
  kept.lesson = std::move(lesson);
  if (kept.lesson) {
    teachers_.insert(key);
  } else {
    teachers_.erase(key);
  }
  ++lessons_;
  for (auto& [other_key, other] : failures_) {
    const bool is_affected = settings_.in_order ? other_key > key && other.bytes != 0 : other.waiting;
    if (!is_affected || other.side != kept.side) continue;
    other.current = false;
    due_.insert(other_key);
  }
}

void Triage::set_body(Kept& kept, const FailureBody& body) {
  std::string& text = changes_.failures[row_of(kept)].body;
  text = record_text(body);
  bytes_ = bytes_ - kept.bytes + text.size();
  kept.bytes = text.size();
}

void Triage::file(const Key& key) {
  Kept& kept = failures_.at(key);
  const bool is_final = !settings_.in_order || (kept.speaks && !kept.lesson) || bytes_ > kMostBytes / settings_.shards;
  if (!kept.waiting && is_final) {
    std::vector<Cause> learned = kept.lesson ? learned_for(key) : std::vector<Cause>();
    const std::string before = record_text(learned);
    if (kept.lesson) learn(learned, *kept.lesson);
    if (record_text(learned) == before) {
      forget(key);
      return;
    }
    bytes_ -= std::exchange(kept.bytes, 0);
    changes_.failures[row_of(kept)].body = "{}";
  }
  changes_.failures[row_of(kept)].state = record_text<FailureState>(kept);
  if (kept.waiting || (!kept.current && kept.bytes != 0)) {
    due_.insert(key);
  } else {
    due_.erase(key);
  }
}

void Triage::forget(const Key& key) {
  const Kept& kept = failures_.at(key);
  bytes_ -= kept.bytes;
  changes_.failures[row_of(kept)] = {};
  teachers_.erase(key);
  due_.erase(key);
  failures_.erase(key);
}

void Triage::withdraw(const Key& key) {
  if (!failures_.contains(key)) return;
  set_lesson(failures_.at(key), {});
  uncount(failures_.at(key));
  forget(key);
}

Triage::Task Triage::task_of(const Kept& kept) {
  if (!kept.waiting) return Task::Recheck;
  return !kept.current ? Task::Compare : kept.speaks ? Task::Shrink : Task::Reduce;
}

// Time may run out. So a failure that may be anything comes before a crash that has its name, a
// device's before the interpreter's, and a rare symptom before a common one. A flood on the interpreter
// comes first for a while, since each of its causes accounts for hundreds.
std::optional<Triage::Key> Triage::most_urgent(std::size_t jobs, std::uint64_t horizon) {
  constexpr int kFlood = 16;
  constexpr int kMostFloodTurns = 64;
  // Comparing one with new causes is quick, and any thread may do it. More reductions of one symptom at
  // once than this would mostly be of the same common bug.
  const int most = std::max(2, static_cast<int>(jobs / 4));
  struct Load {
    int waiting = 0;
    int reducing = 0;
  };
  std::map<std::string_view, Load> loads;  // by symptom
  for (const Key& key : due_) {
    const Kept& kept = failures_.at(key);
    loads[kept.symptom].waiting += kept.waiting ? 1 : 0;
    loads[kept.symptom].reducing += kept.task != 0 && kept.reduces ? 1 : 0;
  }
  std::optional<Key> best;
  std::tuple<bool, bool, bool, bool, bool, int> best_rank;
  std::map<std::string_view, int> ahead;  // that wait, by side
  for (const Key& key : due_) {
    const Kept& kept = failures_.at(key);
    const Load& load = loads[kept.symptom];
    const Task task = task_of(kept);
    const bool reduces = task == Task::Reduce || task == Task::Shrink;
    // What the failures before it will teach may call for doing it again.
    const bool is_early = settings_.in_order && task != Task::Compare &&
                          (kept.index >= horizon || (task == Task::Recheck && ahead[kept.side] >= most));
    ahead[kept.side] += kept.waiting && !kept.speaks ? 1 : 0;
    if (kept.task != 0 || is_early || (reduces && load.reducing >= (kept.speaks ? 1 : most))) continue;
    // Where all will be triaged, the order of the cases wastes least.
    const int turns = settings_.keeps_all ? kMostFloodTurns : turns_[kept.symptom];
    const bool interpreted = kept.side == "interpreter";
    const bool is_flood = interpreted && load.waiting >= kFlood && turns < kMostFloodTurns;
    const std::tuple rank(task == Task::Recheck, task == Task::Shrink, !is_flood, interpreted, reduces, turns);
    if (best && rank >= best_rank) continue;
    best = key;
    best_rank = rank;
  }
  return best;
}

bool Triage::work(Executor& executor, const CampaignConfig& brief, std::uint64_t horizon) {
  std::unique_lock lock(mutex_);
  const std::optional<Key> key = most_urgent(executor.jobs(), horizon);
  if (!key) return false;
  Kept& kept = failures_.at(*key);
  const bool reduce = kept.waiting && kept.current;
  const auto unstored = changes_.failures.find(row_of(kept));
  const std::string text = unstored != changes_.failures.end() && !unstored->second.body.empty()
                               ? unstored->second.body
                               : store_.failure_body(row_of(kept));
  kept.task = ++tasks_;
  kept.reduces = reduce;
  kept.current = true;
  if (reduce) ++turns_[kept.symptom];
  const Kept before = kept;
  const bool owes_folder = kept.lesson && !kept.wrote && is_first_to_name(*key, kept.finding);
  const std::vector<Cause> learned = learned_for(*key);
  lock.unlock();

  auto body = parse_record<FailureBody>(text);
  std::optional<TriageResult> ruling;
  if (reduce || owes_folder || basis_of(learned, body) != before.basis) {
    ruling = executor.rule(brief, {body.lead, learned, reduce, before.is_rest});
    body.footprint = std::move(ruling->footprint);
  }
  const std::string basis = ruling ? basis_of(learned, body) : before.basis;

  lock.lock();
  const auto now = failures_.find(*key);
  if (now == failures_.end() || now->second.task != before.task) return true;  // it was a rest, and was withdrawn
  now->second.task = 0;
  if (ruling) {
    apply(*key, body, std::move(*ruling), basis);
  } else if (!now->second.waiting && now->second.current) {
    due_.erase(*key);
  }
  return true;
}

void Triage::apply(const Key& key, const FailureBody& body, TriageResult ruling, const std::string& basis) {
  using Kind = TriageResult::Kind;
  Kept& kept = failures_.at(key);
  const Key rest_key{kept.side, kept.index, true};
  const bool has_rest = !kept.is_rest && kept.lesson;
  if (ruling.kind == Kind::CutShort) {
    if (findings_.contains(kept.finding) && !findings_.at(kept.finding).blame && !findings_.at(kept.finding).known) {
      const auto& [c, failure, backend, results] = body.lead.specimen;
      ruling.files.emplace(kEvidenceFile, evidence_json({c, failure, body.lead.backend}));
      changes_.folders[kept.finding] = std::move(ruling.files);
    }
    return;
  }
  if (ruling.kind == Kind::Unconfirmed && kept.lesson) {  // it was confirmed once, and that stands
    kept.waiting = false;
    file(key);
    return;
  }
  if (ruling.kind == Kind::Unconfirmed) {
    if (++unconfirmed_ <= kMostUnconfirmedKept)
      changes_.others[fmt::format("unconfirmed/{}-{}.json", kept.finding, kept.index)] =
          case_text(body.lead.specimen.c);
    withdraw(key);
    return;
  }
  const bool had_footprint = kept.lesson.has_value();
  kept.basis = basis;
  kept.waiting = true;
  const bool is_named = ruling.kind == Kind::Named && count_named(kept, ruling);
  if (is_named || (ruling.kind == Kind::Duplicate && count_duplicate(kept, body.lead, ruling))) {
    if (has_rest) withdraw(rest_key);
    set_lesson(kept, is_named ? std::optional(ruling.cause) : std::nullopt);
  }
  if (settings_.in_order && (is_named || had_footprint)) set_body(kept, body);
  if (is_named && ruling.rest && !failures_.contains(rest_key)) {
    Lead rest{body.lead.backend, std::move(*ruling.rest)};
    enter({state_of(rest, kept.index, true), std::move(rest), {}, UINT64_MAX});
  }
  file(key);
}

bool Triage::is_idle() const {
  const std::scoped_lock lock(mutex_);
  return due_.empty();
}

bool Triage::is_behind() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(due_, [&](const Key& key) { return failures_.at(key).waiting; }) >= kMostWaiting;
}

bool Triage::has_news() const {
  const std::scoped_lock lock(mutex_);
  return has_news_;
}

void Triage::keep(const std::string& path, std::string text) {
  const std::scoped_lock lock(mutex_);
  changes_.others[path] = std::move(text);
}

void Triage::fill(Summary& summary) const {
  summary.unconfirmed = unconfirmed_;
  summary.findings.clear();
  for (const auto& [id, finding] : findings_) summary.findings.push_back(finding);
  summary.sort_findings();
}

void Triage::describe(Summary& summary) const {
  const std::scoped_lock lock(mutex_);
  fill(summary);
}

void Triage::commit(StoredCampaign& campaign) {
  const std::scoped_lock lock(mutex_);
  fill(campaign.summary);
  store_.commit(campaign, changes_);
  for (const Finding& finding : campaign.summary.findings) findings_.at(finding.id).dir = finding.dir;
  changes_ = {};
  has_news_ = false;
}

}  // namespace tridiff
