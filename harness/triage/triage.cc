#include "harness/triage/triage.h"

#include <algorithm>

#include "kernel/case_file/case_file.h"
#include "kernel/program/own_source.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Kind = TriageResult::Kind;
using Next = FailureRecord::Next;

// Of one symptom. More than these are only counted.
constexpr std::ptrdiff_t kMostWaiting = 500;
constexpr std::ptrdiff_t kMostWaitingCrashes = 20;
// Of unconfirmed failures, and of invalid cases.
constexpr std::int64_t kMostFiles = 100;
// Beyond this, a failure stays where it was first counted.
constexpr std::size_t kMostBytes = std::size_t{64} << 20;
// Added to a failure's part, for another that its triage meets.
constexpr std::uint64_t kPartBeside = 1000;

FailureState state_of(const FailureRecord& record, FailureKey key) {
  const Failure& failure = record.failing.failure;
  const bool keeps_id = record.next != Next::Name;
  std::string symptom = keeps_id
                            ? record.finding.key()
                            : fmt::format("{} {} {}", key.implementation, name_of(failure.kind), failure.signature);
  return {.key = std::move(key),
          .symptom = std::move(symptom),
          .has_name = keeps_id || has_specific_signature(failure),
          .is_timeout = failure.kind == FailureKind::Hang,
          .label = record.finding.cases.empty() ? "" : record.finding.cases.front()};
}

// A hash of the causes, and of those of their patterns, that can change what becomes of the failure. Empty if none can.
std::string dependency_hash_of(std::vector<Cause> causes, const FailureRecord& record, const std::set<Traits>& seen) {
  if (causes.empty() || record.next != Next::Name) return {};
  const Failure& failure = record.failing.failure;
  if (has_specific_signature(failure))
    return std::ranges::count(causes, failure.signature, &Cause::signature) != 0 ? "named" : "";
  const std::vector<Traits> own = traits_of(record.failing.c);
  // Any other failure may cover one of another kind, and a reduction keeps away from all causes.
  const bool needs_likeness = seen.empty() && symptom_class(failure.kind) == FailureKind::WrongResult;
  for (Cause& cause : causes) {
    cause.title.clear();
    std::erase_if(cause.patterns, [&](const Pattern& pattern) {
      const auto matches = [&](const Traits& traits) { return pattern.matches(traits); };
      return (needs_likeness && !cause.can_show_as(failure)) ||
             (std::ranges::none_of(own, matches) && std::ranges::none_of(seen, matches));
    });
  }
  std::erase_if(causes, [](const Cause& cause) { return cause.patterns.empty(); });
  return causes.empty() ? "" : stable_hash(causes_text(causes));
}

// One finding for all failures of a symptom that there is no room for.
Finding overflow_finding(Finding finding, const FailureState& failure) {
  if (failure.has_name) return finding;
  finding.id = fmt::format("{}-raw-more-{:.8}", failure.key.implementation, stable_hash(failure.symptom));
  finding.title = fmt::format("more failures than were kept: {}", finding.title);
  return finding;
}

// With what the record says of its case: its name, whether it is withheld, and what a gate made of it.
Finding about_same_case(Finding finding, const FailureRecord& record) {
  finding.cases = record.finding.cases;
  finding.withheld = record.finding.withheld;
  finding.difference = record.finding.difference;
  return finding;
}

}  // namespace

void Triage::adopt(const Summary& summary, const std::vector<KeptFailure>& failures, bool are_in_order) {
  const std::scoped_lock lock(mutex_);
  unconfirmed_ += summary.unconfirmed;
  not_kept_ += summary.not_kept;
  invalid_kept_ += summary.invalid;
  std::set<std::string> wrote_first;
  for (const KeptFailure& row : failures) {
    Kept kept{parse_failure_state(row.state)};
    const FailureKey key = kept.key;
    kept.waiting &= kept.bytes != 0;  // a withheld case was not stored, so its finding stays as it is
    kept.current = !kept.waiting && (are_in_order || kept.has_name);
    if (kept.wrote_folder && is_first_to_name(key, kept.finding)) wrote_first.insert(kept.finding);
    bytes_ += kept.bytes;
    if (kept.cause) with_cause_.insert(key);
    if (kept.waiting || (settings_.in_order && !kept.current && kept.bytes != 0)) due_.insert(key);
    if (!row.body.empty()) changes_.failures[row.key] = row;
    failures_[key] = std::move(kept);
  }
  for (const Finding& finding : summary.findings) findings_.adopt(finding, wrote_first.contains(finding.key()));
}

std::vector<Cause> Triage::learned_for(const FailureKey& key) const {
  std::vector<Cause> learned;
  for (const FailureKey& source : with_cause_) {
    if (source.implementation == key.implementation && (settings_.in_order ? source < key : source != key))
      learn(learned, failures_.at(source).cause.value());
  }
  return learned;
}

bool Triage::is_first_to_name(const FailureKey& key, const std::string& finding) const {
  return std::none_of(with_cause_.begin(), with_cause_.lower_bound(key),
                      [&](const FailureKey& source) { return failures_.at(source).finding == finding; });
}

std::vector<Triage::Matched> Triage::match(Executor& executor, const ActiveIssues& known, std::uint64_t index,
                                           std::vector<FailureRecord> records) const {
  std::vector<Matched> all;
  std::map<std::string, std::uint64_t> parts;
  for (FailureRecord& record : records) {
    // A gate's undecided failures are no duplicates of its regressions.
    const std::string implementation =
        implementation_of(record.failing.backend) + (record.finding.is(Change::Undecided) ? " undecided" : "");
    FailureState state = state_of(record, {implementation, index, parts[implementation]++});
    Matched& matched = all.emplace_back(Matched{std::move(state), std::move(record)});
    if (matched.record.next != Next::Name) continue;
    std::unique_lock lock(mutex_);
    matched.causes_version = causes_version_;
    const std::vector<Cause> learned = learned_for(matched.state.key);
    lock.unlock();
    matched.state.dependency_hash = dependency_hash_of(learned, matched.record, {});
    if (!matched.state.dependency_hash.empty()) matched.result = executor.triage(known, {matched.record, learned});
  }
  return all;
}

void Triage::add(std::vector<Matched> failures) {
  const std::scoped_lock lock(mutex_);
  for (Matched& matched : failures) enter(std::move(matched));
}

void Triage::enter(Matched matched) {
  const FailureRecord& record = matched.record;
  Kept kept{std::move(matched.state), record.next != Next::Name || matched.causes_version == causes_version_};
  kept.source = record.failing.c.source;
  kept.is_withheld = record.finding.withheld;
  const FailureKey key = kept.key;
  if (matched.result.other) enter_beside(kept, record, std::move(*matched.result.other), false);
  if (record.next == Next::Unconfirmed) {
    count_unconfirmed(key, record);
    return;
  }
  // One example is enough for a finding that keeps its id.
  if (record.next == Next::Count || (record.next != Next::Name && findings_.find(record.finding.key()) != nullptr)) {
    findings_.count(kept, record.finding, record);
    return;
  }
  if (matched.result.kind != Kind::Duplicate || !count_duplicate(kept, record, matched.result)) {
    const auto alike = std::ranges::count_if(due_, [&](const FailureKey& each) {
      const Kept& other = failures_.at(each);
      return other.waiting && other.symptom == kept.symptom;
    });
    const bool has_room = kept.has_name ? alike < kMostWaitingCrashes : settings_.keeps_all || alike < kMostWaiting;
    findings_.count(kept, has_room ? record.finding : overflow_finding(record.finding, kept), record);
    not_kept_ += has_room || kept.has_name ? 0 : 1;
    if (!has_room) return;
  }
  Kept& added = failures_[key] = std::move(kept);
  if (added.waiting || (settings_.in_order && !added.has_name)) set_body(added, {record});
  note_change(key);
}

void Triage::enter_beside(const FailureState& from, const FailureRecord& record, FailingCase failing,
                          bool is_residual) {
  const FailureKey key{from.key.implementation, from.key.index, from.key.part + (is_residual ? 0 : kPartBeside),
                       is_residual};
  // Only a gate can tell whether another symptom is the candidate's alone.
  if (failures_.contains(key) || (!is_residual && (record.finding.difference || !entered_beside_.insert(key).second)))
    return;
  FailureRecord beside = FailureRecord::unexplained(std::move(failing));
  beside.finding = about_same_case(std::move(beside.finding), record);
  // A message that differs every time would lead on for ever.
  if (key.part >= 3 * kPartBeside) beside.next = Next::Count;
  enter({state_of(beside, key), std::move(beside), {}, UINT64_MAX});
}

bool Triage::count_duplicate(Kept& kept, const FailureRecord& record, const TriageResult& result) {
  const Finding* const learned = findings_.find(record.finding.key_of(result.cause.id));
  if (!result.finding && learned == nullptr) {
    kept.current = false;
    return false;
  }
  findings_.count(kept, result.finding ? about_same_case(*result.finding, record) : *learned, record);
  kept.waiting = kept.wrote_folder = false;
  return true;
}

bool Triage::count_named(Kept& kept, const FailureRecord& record, TriageResult& result) {
  const std::string key = record.finding.key_of(result.cause.id);
  const Finding* const existing = findings_.find(key);
  const bool has_folder = existing != nullptr && existing->blame;
  if (!result.finding && !has_folder) return false;
  Finding named = has_folder ? *existing : *result.finding;
  if (!result.cause.former_id.empty()) named.former_ids = {result.cause.former_id};
  findings_.count(kept, named, record);
  kept.waiting = false;
  kept.wrote_folder = result.finding && (!has_folder || (settings_.in_order && is_first_to_name(kept.key, key)));
  if (!kept.wrote_folder) return true;
  findings_.describe(std::move(*result.finding), std::move(result.files));
  has_news_ = true;
  for (const FailureKey& source : with_cause_) {
    Kept& other = failures_.at(source);
    if (&other == &kept || other.finding != key || !std::exchange(other.wrote_folder, false)) continue;
    changes_.failures[source.text()].state = stored_state(other);
  }
  return true;
}

void Triage::count_unconfirmed(const FailureKey& key, const FailureRecord& record) {
  not_kept_ += ++unconfirmed_ > kMostFiles ? 1 : 0;
  if (unconfirmed_ > kMostFiles) return;
  const std::string name = fmt::format("unconfirmed/{}-{}", record.finding.id, key.index);
  const bool withheld = record.finding.withheld;
  if (!withheld) changes_.others[name + ".json"] = case_text(record.failing.c);
  changes_.others[name + ".txt"] =
      fmt::format("On {}:\n{}\n", record.failing.backend,
                  withheld ? "The case comes from a captured kernel, so only --share-captured stores it and its log."
                           : record.failing.failure.log);
}

void Triage::set_cause(Kept& kept, std::optional<Cause> cause) {
  const auto text = [](const std::optional<Cause>& each) { return each ? causes_text({*each}) : ""; };
  if (text(kept.cause) == text(cause)) return;
  kept.cause = std::move(cause);
  if (kept.cause) {
    with_cause_.insert(kept.key);
  } else {
    with_cause_.erase(kept.key);
  }
  ++causes_version_;
  for (auto& [key, other] : failures_) {
    const bool has_body = other.bytes != 0 || !other.private_body.empty();
    const bool is_affected = settings_.in_order ? key > kept.key && has_body : other.waiting;
    if (!is_affected || key.implementation != kept.key.implementation) continue;
    other.current = false;
    due_.insert(key);
  }
}

// A compiler's message may quote a captured kernel.
std::string Triage::stored_state(const Kept& kept) const {
  if (!kept.is_withheld) return state_text(kept);
  FailureState state = kept;
  state.symptom = stable_hash(state.symptom);
  const Finding* const finding = findings_.find(kept.finding);
  if (finding == nullptr || finding->withheld) state.cause.reset();
  return state_text(state);
}

std::string Triage::body_of(const Kept& kept) const {
  if (!kept.private_body.empty()) return kept.private_body;
  const auto unstored = changes_.failures.find(kept.key.text());
  if (unstored != changes_.failures.end() && !unstored->second.body.empty()) return unstored->second.body;
  return store_->failure_body(kept.key.text());
}

void Triage::set_body(Kept& kept, const FailureBody& body) {
  bytes_ -= kept.bytes + kept.private_body.size();
  std::string text = body_text(body);
  bytes_ += text.size();
  const bool withheld = body.record.finding.withheld;
  kept.bytes = withheld ? 0 : text.size();
  kept.private_body = withheld ? std::exchange(text, "{}") : "";
  changes_.failures[kept.key.text()].body = std::move(text);
}

void Triage::note_change(const FailureKey& key) {
  Kept& kept = failures_.at(key);
  const bool is_final = !settings_.in_order || (kept.has_name && !kept.cause) || bytes_ > kMostBytes / settings_.shards;
  if (!kept.waiting && is_final) {
    std::vector<Cause> learned = kept.cause ? learned_for(key) : std::vector<Cause>();
    const std::string before = causes_text(learned);
    if (kept.cause) learn(learned, *kept.cause);
    if (causes_text(learned) == before) {
      forget(key);
      return;
    }
    bytes_ -= std::exchange(kept.bytes, 0) + std::exchange(kept.private_body, {}).size();
    changes_.failures[key.text()].body = "{}";
  }
  changes_.failures[key.text()].state = stored_state(kept);
  if (kept.waiting || (!kept.current && (kept.bytes != 0 || !kept.private_body.empty()))) {
    due_.insert(key);
  } else {
    due_.erase(key);
  }
}

void Triage::forget(const FailureKey& key) {
  const Kept& kept = failures_.at(key);
  bytes_ -= kept.bytes + kept.private_body.size();
  changes_.failures[key.text()] = {};
  with_cause_.erase(key);
  due_.erase(key);
  failures_.erase(key);
}

void Triage::withdraw(const FailureKey& key) {
  if (!failures_.contains(key)) return;
  set_cause(failures_.at(key), {});
  findings_.uncount(failures_.at(key));
  forget(key);
}

Triage::Task Triage::task_of(const Kept& kept) {
  if (!kept.waiting) return Task::Rematch;
  return !kept.current ? Task::Match : kept.has_name ? Task::Describe : Task::Investigate;
}

// Time may run out. So the first time-outs come first, since the kernel may only be slow. A failure that may be
// anything comes before one that has its name, a device's before the interpreter's, and a rare symptom before a common
// one. A flood on the interpreter comes first for a while, since each of its causes accounts for hundreds.
std::optional<FailureKey> Triage::most_urgent(std::size_t jobs, std::uint64_t horizon) {
  constexpr int kFlood = 16;
  constexpr int kMostFloodTurns = 64;
  // Matching is quick, and any thread may do it. More reductions of one symptom at once than this would mostly be of
  // the same common bug.
  const int most = std::max(2, static_cast<int>(jobs / 4));
  struct Load {
    int waiting = 0;
    int investigating = 0;
  };
  std::map<std::string_view, Load> loads;  // by symptom
  for (const FailureKey& key : due_) {
    const Kept& kept = failures_.at(key);
    loads[kept.symptom].waiting += kept.waiting ? 1 : 0;
    loads[kept.symptom].investigating += kept.task != 0 && kept.investigates ? 1 : 0;
  }
  std::optional<FailureKey> best;
  std::tuple<bool, bool, bool, bool, bool, bool, int> best_rank;
  std::map<std::string_view, int> ahead;  // that wait, by implementation
  for (const FailureKey& key : due_) {
    const Kept& kept = failures_.at(key);
    const Load& load = loads[kept.symptom];
    const Task task = task_of(kept);
    const bool investigates = task == Task::Investigate || task == Task::Describe;
    // What is learned from the failures before it may call for doing it again.
    const bool is_early = settings_.in_order && task != Task::Match &&
                          (key.index >= horizon || (task == Task::Rematch && ahead[key.implementation] >= most));
    ahead[key.implementation] += kept.waiting && !kept.has_name ? 1 : 0;
    // Once the common bugs are known, the failures that are left mostly differ.
    const bool are_mixed = !settings_.in_order && std::cmp_greater_equal(turns_[kept.symptom], jobs);
    const int most_alike = kept.has_name ? 1 : are_mixed ? 2 * most : most;
    if (kept.task != 0 || is_early || (investigates && load.investigating >= most_alike)) continue;
    // Where all will be triaged, the order of the cases wastes least.
    const int turns = settings_.keeps_all ? kMostFloodTurns : turns_[kept.symptom];
    const bool interpreted = is_interpreter(key.implementation);
    const bool is_flood = interpreted && load.waiting >= kFlood && turns < kMostFloodTurns;
    const std::tuple rank(task == Task::Rematch, !kept.is_timeout || turns_[kept.symptom] > 2, task == Task::Describe,
                          !is_flood, interpreted, investigates, turns);
    if (best && rank >= best_rank) continue;
    best = key;
    best_rank = rank;
  }
  return best;
}

bool Triage::work(Executor& executor, const ActiveIssues& known, std::uint64_t horizon) {
  std::unique_lock lock(mutex_);
  const std::optional<FailureKey> key = most_urgent(executor.jobs(), horizon);
  if (!key) return false;
  Kept& kept = failures_.at(*key);
  const std::string text = body_of(kept);
  kept.task = ++tasks_;
  kept.investigates = kept.waiting && kept.current;
  kept.current = true;
  if (kept.investigates) ++turns_[kept.symptom];
  const Kept before = kept;
  const bool owes_folder = kept.cause && !kept.wrote_folder && is_first_to_name(*key, kept.finding);
  const bool is_withheld = findings_.find(kept.finding) != nullptr && findings_.find(kept.finding)->withheld;
  const std::vector<Cause> learned = learned_for(*key);
  lock.unlock();

  FailureBody body = parse_failure_body(text);
  Case as_given;
  as_given.source = before.source;
  trust_as_before(body.record.failing.c, as_given);
  body.record.finding.withheld |= is_withheld;  // format 2 has that only in the finding
  std::optional<TriageResult> result;
  std::string hash = before.dependency_hash;
  if (before.investigates || owes_folder || dependency_hash_of(learned, body.record, body.statements_seen) != hash) {
    result = executor.triage(known, {body.record, learned, before.investigates, key->is_residual});
    body.statements_seen = std::move(result->statements_seen);
    hash = dependency_hash_of(learned, body.record, body.statements_seen);
  }

  lock.lock();
  const auto now = failures_.find(*key);
  if (now == failures_.end() || now->second.task != before.task) return true;  // it was a residual, and was withdrawn
  now->second.task = 0;
  if (result) {
    apply(*key, body, std::move(*result), hash);
  } else if (!now->second.waiting && now->second.current) {
    due_.erase(*key);
  }
  return true;
}

void Triage::apply(const FailureKey& key, const FailureBody& body, TriageResult result,
                   const std::string& dependency_hash) {
  Kept& kept = failures_.at(key);
  const FailureRecord& record = body.record;
  if (result.other) enter_beside(kept, record, std::move(*result.other), false);
  if (result.kind == Kind::CutShort) {
    const Finding* const finding = findings_.find(kept.finding);
    if (finding != nullptr && !finding->blame && !finding->known) findings_.describe(*finding, std::move(result.files));
    return;
  }
  const bool did_not_recur = result.kind == Kind::Unconfirmed || result.kind == Kind::Slow;
  // If a gate or an earlier investigation has seen it recur, that stands.
  if (did_not_recur && !kept.cause && !record.finding.difference) {
    if (result.kind == Kind::Unconfirmed) count_unconfirmed(key, record);
    withdraw(key);
    return;
  }
  const bool had_cause = kept.cause.has_value();
  kept.dependency_hash = dependency_hash;
  kept.waiting = !did_not_recur && result.kind != Kind::Described;
  if (result.kind == Kind::Described && !had_cause) {
    findings_.count(kept, *result.finding, record);
    findings_.describe(std::move(*result.finding), std::move(result.files));
    has_news_ = true;
  }
  const bool is_named = result.kind == Kind::Named && count_named(kept, record, result);
  if (is_named || (result.kind == Kind::Duplicate && count_duplicate(kept, record, result))) {
    if (had_cause && !key.is_residual) withdraw({key.implementation, key.index, key.part, true});
    set_cause(kept, is_named ? std::optional(result.cause) : std::nullopt);
  }
  if (settings_.in_order && (is_named || had_cause)) set_body(kept, body);
  if (!kept.waiting && result.residual) enter_beside(kept, record, std::move(*result.residual), true);
  note_change(key);
}

bool Triage::is_idle() const {
  const std::scoped_lock lock(mutex_);
  return due_.empty();
}

bool Triage::is_behind() const {
  const std::scoped_lock lock(mutex_);
  return std::ranges::count_if(due_, [&](const FailureKey& key) { return failures_.at(key).waiting; }) >= kMostWaiting;
}

bool Triage::has_news() const {
  const std::scoped_lock lock(mutex_);
  return has_news_;
}

void Triage::keep_invalid(const std::string& name, std::string text) {
  const std::scoped_lock lock(mutex_);
  if (++invalid_kept_ <= kMostFiles) changes_.others[name] = std::move(text);
  not_kept_ += invalid_kept_ > kMostFiles ? 1 : 0;
}

void Triage::fill(Summary& summary) const {
  summary.unconfirmed = unconfirmed_;
  summary.not_kept = not_kept_;
  findings_.list_in(summary);
}

void Triage::describe(Summary& summary) const {
  const std::scoped_lock lock(mutex_);
  fill(summary);
}

void Triage::commit(StoredCampaign& campaign) {
  const std::scoped_lock lock(mutex_);
  fill(campaign.summary);
  has_news_ = false;
  if (store_ == nullptr) return;
  changes_.folders = findings_.changed_folders();
  store_->commit(campaign, changes_);
  findings_.take_folders_from(campaign.summary);
  changes_ = {};
}

}  // namespace tridiff
