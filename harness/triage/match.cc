#include "harness/triage/match.h"

#include <algorithm>
#include <set>

#include "kernel/edits/edit_values.h"
#include "kernel/program/own_source.h"

namespace tridiff {
namespace {

// A statement's number, and for a loop or a branch the option that is suspected, if it is only that.
using Site = std::pair<std::size_t, std::string>;
using Sites = std::set<Site>;

struct Suspect {
  std::size_t cause;
  Sites statements;
};

struct Retrial {
  Case c;
  Trial trial;
};

// Unless `insists`, the interpreter may run out of its usual time.
std::optional<Retrial> try_without(Backend& backend, const Case& c, const Sites& sites, bool insists = true) {
  try {
    Case changed = c;
    std::vector<std::size_t> numbers;
    for (const auto& [number, option] : sites) {
      if (option.empty()) numbers.push_back(number);
      locate(changed.program, number).statement().attrs.items.erase(option);
    }
    changed = without_statements(changed, numbers);
    // A launch on a device is cheap, and a flaky bug must not pass for a known one by luck.
    const std::size_t launches = backend.device() && !changed.options.debug ? 16 : 1;
    Trial trial = try_case(backend, {changed, std::vector<std::size_t>(launches, 0)}, expect_all(changed));
    // An exception may have cut short a kernel that takes the interpreter long.
    if (insists && !trial.failure && !trial.passed() && backend.is_interpreter())
      trial = try_case(backend, {.c = changed, .sets = {0}, .time_limit = TimeLimit::Long}, expect_all(changed));
    return Retrial{std::move(changed), std::move(trial)};
  } catch (const BadInput&) {
    return {};
  }
}

std::string option_in(const Pattern& pattern) {
  constexpr std::string_view kPrefix = "attr:";
  for (const std::string& clause : pattern.clauses) {
    if (clause.starts_with(kPrefix) && clause.find('|') == std::string::npos) return clause.substr(kPrefix.size());
  }
  return {};
}

std::vector<Suspect> suspects_for(Backend& backend, const FailingCase& failing, std::span<const Cause> causes) {
  const std::vector<Traits> traits = causes.empty() ? std::vector<Traits>() : traits_of(failing.c);
  const std::vector<const Statement*> statements = list_statements(failing.c.program);
  std::vector<Suspect> suspects;
  for (std::size_t i = 0; i < causes.size(); ++i) {
    const Cause& cause = causes[i];
    if (!cause.can_show_as(failing.failure)) continue;
    Suspect suspect{i, {}};
    for (std::size_t n = 0; n < traits.size(); ++n) {
      for (const Pattern& pattern : cause.patterns) {
        if (pattern.matches(traits[n]))
          suspect.statements.emplace(n, statements[n]->regions.empty() ? "" : option_in(pattern));
      }
    }
    if (suspect.statements.empty()) continue;
    if (cause.goes_away_with.empty() ||
        try_case(backend, {failing.c, {0}, {cause.goes_away_with}}, expect_all(failing.c)).passed()) {
      suspects.push_back(std::move(suspect));
    }
  }
  return suspects;
}

// Together they account for the failure. It goes to the first that still fails without the others.
std::size_t likeliest(Backend& backend, const FailingCase& failing, const std::vector<Suspect>& suspects,
                      const Sites& all) {
  for (std::size_t s = 0; s + 1 < suspects.size(); ++s) {
    Sites others = all;
    std::erase_if(others, [&](const Site& site) { return suspects[s].statements.contains(site); });
    const std::optional<Retrial> retrial = try_without(backend, failing.c, others);
    if (retrial && retrial->trial.failure && retrial->trial.failure->kind == failing.failure.kind)
      return suspects[s].cause;
  }
  return suspects.back().cause;
}

// Two bugs may end in one assertion. Then the cause whose patterns match comes first, and one with other patterns last.
std::optional<std::size_t> with_signature(const FailingCase& failing, std::span<const Cause> causes) {
  std::optional<std::size_t> found;
  for (std::size_t i = 0; i < causes.size(); ++i) {
    if (causes[i].signature != failing.failure.signature) continue;
    if (may_account_for(causes.subspan(i, 1), failing)) return i;
    if (!found || !causes[*found].patterns.empty()) found = i;
  }
  return found;
}

Match attribute(Backend& backend, const FailingCase& failing, std::span<const Cause> causes, int layers) {
  if (has_specific_signature(failing.failure)) {
    if (const std::optional<std::size_t> same = with_signature(failing, causes)) return {same};
    if (failing.failure.kind != FailureKind::Hang) return {.rest = failing};
  }
  const std::vector<Suspect> suspects = suspects_for(backend, failing, causes);
  // With a statement taken out, the case no longer runs its own source. That alone must not be the cure.
  if (!suspects.empty() && runs_own_source(failing.c)) {
    const Case printed = without_source(failing.c);
    const std::optional<Failure> failure = try_case(backend, {printed, {0}}, expect_all(printed)).failure;
    if (!failure || !failure->looks_like(failing.failure)) return {.rest = failing};
  }
  Sites all;
  for (const Suspect& suspect : suspects) all.insert(suspect.statements.begin(), suspect.statements.end());
  const auto same = std::ranges::find_if(suspects, [&](const Suspect& each) {
    return !failing.failure.signature.empty() && causes[each.cause].symptom == failing.failure.signature;
  });
  std::optional<Retrial> retrial =
      suspects.empty() ? std::nullopt : try_without(backend, failing.c, all, same == suspects.end());
  if (retrial && retrial->trial.passed()) return {likeliest(backend, failing, suspects, all)};
  // The rest is skipped, as it would be by itself. That leaves the message to go by.
  if (retrial && !retrial->trial.failure && same != suspects.end()) return {same->cause};
  if (!retrial || !retrial->trial.failure) return {.rest = failing};

  const FailingCase rest{std::move(retrial->c), retrial->trial.failure.value()};
  // A compiler stops at its first crash, so what is left may meet a second one that is known too.
  if (failing.failure.is_in_compiler() && has_specific_signature(rest.failure))
    return attribute(backend, rest, causes, 0);
  if (symptom_class(rest.failure.kind) == symptom_class(failing.failure.kind)) return {.rest = rest};
  // A failure that comes earlier than the first one says nothing about that one.
  const bool earlier = symptom_class(failing.failure.kind) == FailureKind::WrongResult || rest.failure.is_in_compiler();
  if (earlier || layers == 0) return {.rest = failing};
  // The first symptom is gone, and has uncovered another.
  const Match below = attribute(backend, rest, causes, layers - 1);
  return below.cause ? Match{likeliest(backend, failing, suspects, all)} : below;
}

}  // namespace

bool may_account_for(std::span<const Cause> causes, const FailingCase& failing) {
  const auto has_patterns = [](const Cause& cause) { return !cause.patterns.empty(); };
  if (std::ranges::none_of(causes, has_patterns)) return false;
  return std::ranges::any_of(traits_of(failing.c), [&](const Traits& traits) {
    return std::ranges::any_of(causes, [&](const Cause& cause) { return cause.matches(traits); });
  });
}

Match attribute(Backend& backend, const FailingCase& failing, std::span<const Cause> causes) {
  constexpr int kLayers = 3;  // a crash may cover a fault, which covers a trap, which covers a wrong value
  return attribute(backend, failing, causes, kLayers);
}

}  // namespace tridiff
