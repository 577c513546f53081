#include "harness/triage/match.h"

#include <algorithm>
#include <array>
#include <tuple>
#include <utility>

#include "harness/triage/isolate.h"
#include "harness/triage/match_evidence.h"
#include "kernel/case_file/case_file.h"
#include "kernel/edits/edit.h"
#include "kernel/program/own_source.h"
#include "kernel/program/verify.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

using Stage = Blame::Stage;

constexpr int kLayers = 3;             // a crash may cover a fault, which covers a trap, which covers a wrong value
constexpr std::size_t kLaunches = 16;  // on a device, where they are cheap

// A cause that can show as the failure, and that matches statements of its case.
struct Suspect {
  std::size_t position;
  const Cause* cause;
  Sites sites;
};
using Suspects = std::vector<Suspect>;

Sites sites_of(const Suspects& suspects) {
  Sites all;
  for (const Suspect& suspect : suspects) all.insert(suspect.sites.begin(), suspect.sites.end());
  return all;
}

Site site_for(const Pattern& pattern, std::size_t number, const Statement& statement) {
  constexpr std::string_view kAttribute = "attr:";
  const auto is_about_literals = [](const std::string& clause) {
    return clause.starts_with("literal:") || clause.starts_with("argument:");
  };
  for (const std::string& clause : pattern.clauses) {
    if (!statement.regions.empty() && clause.starts_with(kAttribute) && clause.find('|') == std::string::npos)
      return {number, clause.substr(kAttribute.size())};
  }
  return {.statement = number, .literals = std::ranges::all_of(pattern.clauses, is_about_literals)};
}

Sites find_sites(const std::vector<Pattern>& patterns, const Case& c, const std::vector<Traits>& traits) {
  const std::vector<const Statement*> statements = list_statements(c.program);
  Sites sites;
  for (std::size_t n = 0; n < statements.size(); ++n) {
    for (const Pattern& pattern : patterns) {
      if (pattern.matches(traits[n])) sites.insert(site_for(pattern, n, *statements[n]));
    }
  }
  return sites;
}

// The patterns without the traits that version 1 of the known-issue format lacked. The bundles of that time hold the
// kernels without the statements that these wider patterns match.
std::vector<Pattern> as_in_version_1(std::vector<Pattern> patterns) {
  constexpr std::array<std::string_view, 10> kNewer{"after0", "after1",  "after2", "feeds", "holds",
                                                    "within", "operand", "bounds", "edge",  "carries"};
  for (Pattern& pattern : patterns) {
    std::erase_if(pattern.clauses, [&](const std::string& clause) {
      return std::ranges::count(kNewer, split(clause, "!:").front()) != 0;
    });
  }
  std::erase_if(patterns, [](const Pattern& pattern) { return pattern.clauses.empty(); });
  return patterns;
}

// A kernel without statements still has its options.
std::vector<Traits> traits_or_options(const Case& c) {
  std::vector<Traits> traits = traits_of(c);
  if (traits.empty()) add_option_traits(c.options, traits.emplace_back());
  return traits;
}

bool is_identical(const Failure& a, const Failure& b) {
  if (!a.mismatch || !b.mismatch) return is_alike(a, b);
  const auto key = [](const Mismatch& each) { return std::tie(each.buffer, each.index, each.actual, each.count); };
  return key(*a.mismatch) == key(*b.mismatch) && (a.mismatch->wrong.empty() || a.mismatch->wrong == b.mismatch->wrong);
}

Sites isolatable(const Case& c, Sites sites) {
  const std::vector<const Statement*> statements = list_statements(c.program);
  std::erase_if(sites, [&](const Site& site) { return !can_isolate(c.program, *statements[site.statement], site); });
  return sites;
}

// What the matched statements' own results say.
struct OwnResults {
  std::optional<std::size_t> cause = {};  // whose statement is wrong in its way, while all else is right
  std::optional<FailingCase> rest = {};   // a failure that none of the causes can have
};

// The matching of one failure.
class Matcher {
 public:
  // It adds to `others` the failures of other kinds that it meets.
  Matcher(Backend& backend, const FailingCase& failing, std::span<const Cause> causes, std::size_t tries,
          std::vector<FailingCase>& others)
      : backend_(backend), failing_(failing), causes_(causes), tries_(tries), others_(others) {}

  Match match(int layers);

 private:
  const std::vector<Traits>& traits();
  std::optional<std::size_t> with_signature();
  Suspects find_suspects(const Failure& failure);
  Match with_own_symptom(int layers);
  std::optional<std::size_t> in_one_cta(int layers);
  std::optional<std::size_t> with_wrong_value_before();
  std::optional<std::size_t> by_ladder(std::size_t claimant);
  bool has_rival(const Cause& claimant);
  std::optional<FailingCase> without_its_setting(const Cause& claimant);
  void keep_those_cured(Suspects& suspects);
  Match take_out(const Suspects& suspects, int layers);
  OwnResults isolate(const Suspects& suspects);
  std::optional<std::size_t> with_variants_of_old_bundle(const Suspects& suspects);
  std::size_t likeliest(Suspects suspects);

  bool can_run_again() const;
  bool recurs(const Suspects& suspects);
  bool is_no_luck(const Suspects& suspects);
  bool needs_them_each_time(const Suspects& suspects);
  Job job_for(const Case& c, const Switches& switches = {}) const;
  Trial run(const Case& c, const std::vector<Expectation>& expected, const Switches& switches = {},
            bool insists = true);
  std::optional<std::pair<Case, Trial>> run_without(const Sites& sites, bool insists = true);
  void note(const Case& c, const Trial& trial);
  Match unexplained() const { return {.rest = failing_}; }

  Backend& backend_;
  const FailingCase& failing_;
  std::span<const Cause> causes_;
  std::size_t tries_;
  std::vector<FailingCase>& others_;
  std::size_t launches_ = backend_.device() && !failing_.c.options.debug ? kLaunches : 1;
  bool softens_traps_ = failing_.c.options.debug;  // until the failure proves to need the driver's
  bool has_variant_crashed_ = false;               // in the compiler
  std::optional<std::vector<Traits>> traits_;
  std::vector<Expectation> expected_;
};

const std::vector<Traits>& Matcher::traits() {
  if (!traits_) traits_ = traits_or_options(failing_.c);
  return *traits_;
}

// A cause that was learned in a campaign has no patterns, and takes the crashes that no known issue matches.
std::optional<std::size_t> Matcher::with_signature() {
  std::optional<std::size_t> learned;
  for (std::size_t i = 0; i < causes_.size(); ++i) {
    if (causes_[i].signature != failing_.failure.signature) continue;
    if (causes_[i].patterns.empty()) {
      learned = learned.value_or(i);
    } else if (causes_[i].matches_any(traits())) {
      return i;
    }
  }
  return learned;
}

Suspects Matcher::find_suspects(const Failure& failure) {
  Suspects suspects;
  for (std::size_t i = 0; i < causes_.size(); ++i) {
    const Cause& cause = causes_[i];
    if (!cause.signature.empty() || !cause.can_show_as(failure)) continue;
    Sites sites = find_sites(cause.patterns, failing_.c, traits());
    if (sites.empty() || !cause.may_be_its_overrun(failing_.c, failure)) continue;
    suspects.push_back({i, &cause, std::move(sites)});
  }
  return suspects;
}

// Drops the causes that go away without an optimizer, if this failure does not.
void Matcher::keep_those_cured(Suspects& suspects) {
  for (const Optimizer& optimizer : kOptimizers) {
    const auto needs_it = [&](const Suspect& suspect) { return suspect.cause->goes_away_with == &optimizer; };
    if (std::ranges::none_of(suspects, needs_it)) continue;
    const Switches off{{{std::string(optimizer.off), "1"}}};
    const Trial trial = run(failing_.c, expected_, off);
    if (trial.passed()) continue;
    std::erase_if(suspects, needs_it);
    // A failure that comes with the switch every time is not one of the toolchain under test.
    if (trial.failure && !is_alike(failing_.failure, *trial.failure)) {
      const std::optional<Failure> again = run(failing_.c, expected_, off).failure;
      if (!again || !is_alike(*again, *trial.failure)) note(failing_.c, trial);
    }
  }
}

Job Matcher::job_for(const Case& c, const Switches& switches) const {
  return {.c = c,
          .sets = std::vector<std::size_t>(launches_, 0),
          .switches = switches,
          .time_limit = time_limit_to_finish(failing_.failure),
          .trapping = softens_traps_ ? launches_ : 0};
}

// Until it fails or is skipped, `tries_` times at most. If it `insists`, the interpreter gets more time where needed.
Trial Matcher::run(const Case& c, const std::vector<Expectation>& expected, const Switches& switches, bool insists) {
  for (std::size_t n = 1;; ++n) {
    Trial trial = try_case(backend_, job_for(c, switches), expected);
    // An exception may have cut short a kernel that takes the interpreter long.
    if (insists && !failing_.failure.needs_long_limit && trial.is_skipped() && trial.outcomes.back().ran_out_of_time())
      trial = try_case(backend_, {c, {0}, switches, TimeLimit::Long}, expected);
    has_variant_crashed_ |= trial.failure && trial.failure->is_in_compiler();
    if (n >= tries_ || !trial.passed()) return trial;
  }
}

// Nothing if the case is not valid without them.
std::optional<std::pair<Case, Trial>> Matcher::run_without(const Sites& sites, bool insists) {
  try {
    Case changed = without_sites(failing_.c, sites);
    Trial trial = run(changed, expect_all(changed), {}, insists);
    return std::pair(std::move(changed), std::move(trial));
  } catch (const BadInput&) {
    return {};
  }
}

void Matcher::note(const Case& c, const Trial& trial) {
  if (trial.failure && !is_alike(failing_.failure, *trial.failure)) others_.push_back({c, *trial.failure});
}

bool Matcher::can_run_again() const {
  if (backend_.info().needs_device()) return backend_.device().has_value();
  return !backend_.only_compiles() || failing_.failure.is_in_compiler();
}

// A rare failure passes without any statement, so that cure alone proves nothing.
bool Matcher::recurs(const Suspects& suspects) {
  const Failure& first = failing_.failure;
  const auto again = [&] {
    Job job = job_for(failing_.c);
    job.time_limit = time_limit_for(first);
    Trial trial = try_case(backend_, job, expected_);
    if (softens_traps_ && backend_.device() && !(trial.failure && is_alike(first, *trial.failure))) {
      softens_traps_ = false;
      job.trapping = 0;
      trial = try_case(backend_, job, expected_);
    }
    note(failing_.c, trial);
    return trial;
  };
  for (std::size_t n = 0; n < tries_; ++n) {
    const Trial trial = again();
    // On the interpreter, a loop that never ends is a skip.
    const auto varies = [&](const Suspect& each) {
      return each.cause->varies && each.cause->can_show_as(trial.failure.value_or(Failure{FailureKind::Hang}));
    };
    if (!trial.failure && trial.ran_out_of_time() && std::ranges::any_of(suspects, varies)) return true;
    if (!trial.failure) continue;
    if (std::ranges::any_of(suspects, varies)) {
      if (!is_alike(first, *trial.failure)) others_.pop_back();
      return true;
    }
    if (!is_alike(first, *trial.failure)) continue;
    // Each variant gets enough launches for a failure of this rate to show.
    if (launches_ > 1 && std::cmp_less(trial.failures, kLaunches)) {
      const std::size_t period = trial.outcomes.size() / static_cast<std::size_t>(trial.failures);
      launches_ = std::clamp<std::size_t>(10 * period, 2 * kLaunches, 16 * kLaunches);
    }
    if (backend_.device() || tries_ > 1 || is_identical(first, *trial.failure)) return true;
    // Either the wrong bits differ in every run, or a rare failure came on top of a steady one.
    const std::optional<Failure> third = again().failure;
    return third && is_alike(first, *third) && !is_identical(*trial.failure, *third);
  }
  return false;
}

// Where neither a statement's result, a message nor many launches speak for the causes, more runs must.
bool Matcher::is_no_luck(const Suspects& suspects) {
  const bool has_message = std::ranges::any_of(suspects, [&](const Suspect& suspect) {
    return !failing_.failure.signature.empty() && !(suspect.cause->symptom.empty() && suspect.cause->messages.empty());
  });
  if (!can_run_again()) return false;
  if (has_message || launches_ > 1 || tries_ > 1 || failing_.failure.kind == FailureKind::Hang) return true;
  return needs_them_each_time(suspects);
}

// A failure that comes at random, at any rate, does so for less than one case in a thousand.
bool Matcher::needs_them_each_time(const Suspects& suspects) {
  constexpr int kRounds = 4;
  for (int round = 0; round < kRounds; ++round) {
    if (!recurs(suspects)) return false;
    const auto without = run_without(sites_of(suspects), false);
    if (!without || !without->second.failure) continue;
    if (is_alike(failing_.failure, *without->second.failure)) return false;
    note(without->first, without->second);
  }
  return true;
}

// They say nothing if the statements' results do not fit in a case.
OwnResults Matcher::isolate(const Suspects& suspects) try {
  const Sites all = sites_of(suspects);
  Sites kept = isolatable(failing_.c, all);
  // A compiler's bug may need a statement's users, so there only a cause that describes the result is held to it.
  for (const Suspect& suspect : suspects) {
    if (backend_.is_interpreter() || suspect.cause->describes_result()) continue;
    for (const Site& site : suspect.sites) kept.erase(site);
  }
  if (kept.empty()) return {};
  const Isolation isolation(failing_.c, all, kept);
  const Trial trial = run(isolation.variant(), isolation.expected());
  const bool all_described =
      kept == all && std::ranges::all_of(suspects, &Cause::describes_result,
                                         [](const Suspect& each) { return std::cref(*each.cause); });
  if (trial.failure && !isolation.is_in_kept_site(*trial.failure)) {
    // The failure is elsewhere in the kernel, or the statements do more harm than a wrong result.
    const auto without = run_without(all);
    if (without && without->second.failure && is_alike(failing_.failure, *without->second.failure))
      return {.rest = FailingCase{without->first, *without->second.failure}};
    if (without) note(without->first, without->second);
    const bool is_theirs = !all_described && std::ranges::any_of(suspects, [&](const Suspect& suspect) {
      return suspect.cause->can_show_as(*trial.failure);
    });
    if (is_theirs && run(isolation.variant(), isolation.expected()).failure) return {};
    note(isolation.variant(), trial);
    // If the variant does not compile, nothing shows that the statements are wrong in the ways that their causes say.
    const bool is_open =
        is_alike(failing_.failure, *trial.failure) || (all_described && trial.failure->is_in_compiler());
    return is_open ? OwnResults{.rest = failing_} : OwnResults{};
  }
  if (trial.outcomes.back().status != Outcome::Status::Ran) return {};

  OwnResults results;
  Sites odd;
  for (const Outcome& outcome : trial.outcomes) {
    isolation.each_wrong(outcome.image, [&](const Site& site, const WrongValue& element) {
      const auto found = std::ranges::find_if(suspects, [&](const Suspect& suspect) {
        const auto fits = [&](Deviation deviation) { return explains(deviation, element); };
        return suspect.sites.contains(site) &&
               (!suspect.cause->describes_result() || std::ranges::any_of(suspect.cause->deviations, fits));
      });
      if (found == suspects.end()) odd.insert(site);
      // Known issues come first, and a learned cause is needed only for what they leave.
      if (found != suspects.end()) results.cause = std::max(results.cause.value_or(0), found->position);
    });
  }
  if (odd.empty() && !results.cause && all_described && isolation.is_exact()) return {.rest = failing_};
  // A failure in a kept site may cover one elsewhere.
  if (odd.empty()) return trial.failure ? OwnResults() : results;
  // Reduction must not be led to the statements that are wrong in known ways.
  const Case alone = odd == all ? failing_.c : Isolation(failing_.c, all, odd).variant();
  const std::optional<Failure> failure = run(alone, expect_all(alone)).failure;
  return {.rest = failure ? FailingCase{alone, *failure} : failing_};
} catch (const BadInput&) {
  return {};
}

std::optional<std::size_t> Matcher::with_variants_of_old_bundle(const Suspects& suspects) {
  const auto cures = [&](const Sites& sites) {
    const auto without = run_without(sites);
    if (without) note(without->first, without->second);
    return without && without->second.passed();
  };
  Suspects wider = suspects;
  for (Suspect& suspect : wider) {
    if (cures(suspect.sites)) return suspect.position;
    suspect.sites = find_sites(as_in_version_1(suspect.cause->patterns), failing_.c, traits());
    if (cures(suspect.sites)) return suspect.position;
  }
  return cures(sites_of(wider)) ? std::optional(suspects.front().position) : std::nullopt;
}

// Together they account for the failure. It goes to the first that still fails without the others.
std::size_t Matcher::likeliest(Suspects suspects) {
  const Sites all = sites_of(suspects);
  const auto lacks_message = [&](const Suspect& suspect) {
    return suspect.cause->symptom != failing_.failure.signature;
  };
  if (!std::ranges::all_of(suspects, lacks_message)) std::erase_if(suspects, lacks_message);
  for (const Suspect& suspect : std::span(suspects).first(suspects.size() - 1)) {
    Sites others = all;
    std::erase_if(others, [&](const Site& site) { return suspect.sites.contains(site); });
    if (others.empty()) return suspect.position;
    const auto without = run_without(others);
    if (!without || !without->second.failure) continue;
    note(without->first, without->second);
    if (without->second.failure->kind == failing_.failure.kind) return suspect.position;
  }
  return suspects.back().position;
}

Match Matcher::take_out(const Suspects& suspects, int layers) {
  const Failure& failure = failing_.failure;
  const auto same = std::ranges::find_if(suspects, [&](const Suspect& each) {
    return !failure.signature.empty() && each.cause->symptom == failure.signature;
  });
  const auto claimed = [&] {
    const std::size_t cause = likeliest(suspects);
    return is_no_luck(suspects) ? Match{cause} : unexplained();
  };
  auto without = run_without(sites_of(suspects), same == suspects.end());
  if (!without) return unexplained();
  auto& [changed, trial] = *without;
  if (trial.passed()) return claimed();
  if (!trial.failure) {
    // The rest is skipped, as it would be by itself. That leaves the message to go by.
    if (same != suspects.end()) return {same->position};
    const bool is_missing = trial.outcomes.back().skip.reason == Skip::Reason::NotInBundle;
    const std::optional<std::size_t> cause = is_missing ? with_variants_of_old_bundle(suspects) : std::nullopt;
    return cause && is_no_luck(suspects) ? Match{cause} : unexplained();
  }
  const FailingCase rest{std::move(changed), *trial.failure};
  // A compiler stops at its first crash, so what is left may meet a second one that is known too.
  const bool is_second_crash = failure.is_in_compiler() && has_specific_signature(rest.failure);
  if (!is_second_crash && symptom_class(rest.failure.kind) == symptom_class(failure.kind)) return {.rest = rest};
  // A failure that comes earlier than the first one says nothing about that one.
  const bool earlier = symptom_class(failure.kind) == FailureKind::WrongResult || rest.failure.is_in_compiler();
  if (!is_second_crash && (earlier || layers == 0)) {
    others_.push_back(rest);
    return unexplained();
  }
  // The first symptom is gone, and has uncovered another.
  Match below = Matcher(backend_, rest, causes_, tries_, others_).match(is_second_crash ? 0 : layers - 1);
  // A second crash may come earlier in the compiler, so only its message can tie the first one to the suspects.
  return below.cause && (!is_second_crash || same != suspects.end()) ? claimed() : below;
}

Match Matcher::with_own_symptom(int layers) {
  Suspects suspects = find_suspects(failing_.failure);
  if (suspects.empty()) return unexplained();
  expected_ = expect_all(failing_.c);
  if (can_run_again() && !recurs(suspects)) return unexplained();
  keep_those_cured(suspects);
  if (suspects.empty()) return unexplained();
  // With a statement taken out, the case no longer runs its own source. That alone must not be the cure.
  if (runs_own_source(failing_.c)) {
    const Case printed = without_source(failing_.c);
    const Trial trial = run(printed, expect_all(printed));
    note(printed, trial);
    if (!trial.failure || !is_alike(failing_.failure, *trial.failure)) return unexplained();
  }
  if (symptom_class(failing_.failure.kind) == FailureKind::WrongResult) {
    OwnResults results = isolate(suspects);
    if (results.cause || results.rest) return {results.cause, std::move(results.rest)};
  }
  return take_out(suspects, layers);
}

// With several CTAs, the variants that matching needs often crash the compiler. One CTA will do if it leaves the same
// memory.
std::optional<std::size_t> Matcher::in_one_cta(int layers) try {
  if (failing_.c.options.num_ctas == 1 || !failing_.failure.mismatch || !has_variant_crashed_ || !can_run_again())
    return {};
  Case plain = failing_.c;
  plain.options.num_ctas = 1;
  verify(plain);
  const Trial trial = run(plain, expected_);
  if (!trial.failure || !trial.failure->mismatch ||
      !std::ranges::equal(run(failing_.c, expected_).outcomes, trial.outcomes, {}, &Outcome::image, &Outcome::image))
    return {};
  const FailingCase alike{std::move(plain), *trial.failure};
  return Matcher(backend_, alike, causes_, tries_, others_).match(layers).cause;
} catch (const BadInput&) {
  return {};
}

// A wrong value can become an address or break an assumption. Then its statement runs on the side without a fault.
std::optional<std::size_t> Matcher::with_wrong_value_before() {
  Suspects suspects = find_suspects({FailureKind::WrongResult});
  for (Suspect& suspect : suspects) suspect.sites = isolatable(failing_.c, std::move(suspect.sites));
  std::erase_if(suspects, [](const Suspect& suspect) { return suspect.sites.empty(); });
  if (suspects.empty() || runs_own_source(failing_.c)) return {};
  expected_ = expect_all(failing_.c);
  const std::optional<std::size_t> cause = recurs(suspects) ? isolate(suspects).cause : std::nullopt;
  return cause && needs_them_each_time(suspects) ? cause : std::nullopt;
}

// The statements may be a cause's, and the bug still lie where none of the causes does. Returns the cause that stands.
std::optional<std::size_t> Matcher::by_ladder(std::size_t claimant) {
  const Cause& own = causes_[claimant];
  if (own.evidence.stage == Stage::Unknown) return claimant;
  // Its deviations say more than the op would.
  const Evidence claimed = own.deviations.empty() ? own.evidence : Evidence{own.evidence.stage};
  const std::optional<Evidence> climbed = climb_towards(backend_, failing_, claimed);
  if (climbed && climbed->stage == Stage::Unknown && own.evidence.needs_proof()) return {};
  const Evidence found = climbed.value_or(Evidence());
  if (claimed.may_agree_with(found)) {
    // The ladder stops at the first pass that is wrong, which must not cover a bug in a later stage.
    if (!has_rival(own) && fails_without_pass(backend_, failing_, own.evidence)) return {};
    return claimant;
  }
  const auto dead_fold = std::ranges::find(causes_, found, &Cause::evidence);
  if (found.flaw == Flaw::DeadFold && dead_fold != causes_.end())
    return static_cast<std::size_t>(dead_fold - causes_.begin());
  // Another known bug of the kernel may come earlier in the compiler.
  const auto earlier = std::ranges::find_if(causes_, [&](const Cause& cause) {
    return cause.evidence.stage != Stage::Unknown && cause.evidence.may_agree_with(found) && cause.signature.empty() &&
           cause.matches_any(traits());
  });
  if (earlier == causes_.end()) return {};
  const bool is_proved = earlier->evidence == found && !found.place.empty() && earlier->can_show_as(failing_.failure);
  if (is_proved) return static_cast<std::size_t>(earlier - causes_.begin());
  if (found.stage <= claimed.stage) return claimant;
  // The case is right after the claimant's stage, so the other causes must account for the failure without it.
  std::vector<Cause> rivals(causes_.begin(), causes_.end());
  rivals[claimant].patterns.clear();
  return Matcher(backend_, failing_, rivals, tries_, others_).match(kLayers).cause;
}

// Whether a cause in another place may have the same symptom in this kernel.
bool Matcher::has_rival(const Cause& claimant) {
  return std::ranges::any_of(find_suspects(failing_.failure),
                             [&](const Suspect& suspect) { return suspect.cause->evidence != claimant.evidence; });
}

// Taking a statement out also cures any other bug of its op. So where the cause needs a certain operand, user or
// option, the statement must be right without it. Returns the failure that is left otherwise.
std::optional<FailingCase> Matcher::without_its_setting(const Cause& claimant) try {
  if (!claimant.needs_setting) return {};
  const Case plain = in_plain_setting(failing_.c, find_sites(claimant.patterns, failing_.c, traits()));
  const Trial trial = run(plain, expect_all(plain));
  note(plain, trial);
  if (!trial.failure || !is_alike(failing_.failure, *trial.failure)) return {};
  const FailingCase rest{plain, *trial.failure};
  std::vector<Cause> rivals;
  std::ranges::copy_if(causes_, std::back_inserter(rivals), [](const Cause& cause) { return !cause.needs_setting; });
  return Matcher(backend_, rest, rivals, tries_, others_).match(0).rest;
} catch (const BadInput&) {
  return {};
}

Match Matcher::match(int layers) {
  if (has_specific_signature(failing_.failure)) {
    if (const std::optional<std::size_t> same = with_signature()) return {same};
    if (failing_.failure.kind != FailureKind::Hang) return unexplained();
  }
  Match match = with_own_symptom(layers);
  if (match.cause && !backend_.is_interpreter() && !failing_.failure.is_in_compiler()) {
    if (std::optional<FailingCase> rest = without_its_setting(causes_[*match.cause])) return {.rest = std::move(rest)};
    match.cause = by_ladder(*match.cause);
    if (!match.cause) return unexplained();
  }
  // A smaller case that still fails has a bug of its own, whatever one CTA does.
  if (match.cause || (!backend_.is_interpreter() && case_text(match.rest.value().c) != case_text(failing_.c)))
    return match;
  const bool has_raised = failing_.failure.kind == FailureKind::Fault;
  const std::optional<std::size_t> cause = !backend_.is_interpreter() ? in_one_cta(layers)
                                           : has_raised               ? with_wrong_value_before()
                                                                      : std::nullopt;
  return cause ? Match{cause} : match;
}

}  // namespace

std::function<bool(const Cause&)> bears_on(const Case& c) {
  return [traits = traits_or_options(c)](const Cause& cause) {
    return cause.matches_any(traits) || cause.evidence.flaw == Flaw::DeadFold;
  };
}

Match match_cause(Backend& backend, const Target& target, const FailingCase& failing, std::span<const Cause> causes,
                  std::size_t tries) {
  constexpr std::size_t kMostOthers = 8;  // matching one may meet more
  std::vector<FailingCase> others;
  Match match = Matcher(backend, failing, causes, tries, others).match(kLayers);
  // Taking statements out may leave a kernel that Triton need not compile, such as a specialized loop without a dot.
  const auto is_spoilt = [&](const FailingCase& variant) {
    return !target.offers(variant.c) && target.offers(failing.c);
  };
  if (match.rest && is_spoilt(*match.rest)) match.rest = failing;
  for (std::size_t i = 0; i < others.size() && !match.other; ++i) {
    const FailingCase other = others[i];
    if (is_spoilt(other)) continue;
    match.other = i < kMostOthers ? Matcher(backend, other, causes, tries, others).match(kLayers).rest : other;
    if (match.other && is_spoilt(*match.other)) match.other = other;
  }
  if (match.rest) match.rest->backend = backend.name();
  if (match.other) match.other->backend = backend.name();
  return match;
}

}  // namespace tridiff
