// tridiff bisect
#include "harness/bisect/bisect.h"

#include "harness/cli/commands.h"
#include "reports/formats/printable.h"
#include "support/json.h"

namespace tridiff {
namespace {

bool is_found(const Culprit& culprit) { return culprit.boundary.suspects.size() == 1; }

std::string text_of(const Culprit& culprit, bool is_fix, std::string_view where) {
  const auto& [before, suspects] = culprit.boundary;
  const std::string_view now = is_fix ? "good" : "bad";
  const std::string found =
      is_found(culprit)
          ? fmt::format("The first {} one{} is {}{}{}", now, where, suspects.back(),
                        culprit.subject.empty() ? "" : ": ", culprit.subject)
          : fmt::format("The first {} one{} is among these, of which all but the last had to be skipped:\n  {}", now,
                        where, fmt::join(suspects, "\n  "));
  return fmt::format("{}\nThe last {} one{} is {}\n", found, is_fix ? "bad" : "good", where, before);
}

Json json_of(const Culprit& culprit, bool is_fix) {
  const Json first = is_found(culprit) ? Json(culprit.boundary.suspects.back()) : Json();
  const Json last = culprit.boundary.before;
  return {{"first_bad", is_fix ? Json() : first},  {"last_good", is_fix ? Json() : last},
          {"first_good", is_fix ? first : Json()}, {"last_bad", is_fix ? last : Json()},
          {"suspects", culprit.boundary.suspects}, {"subject", culprit.subject}};
}

ExitStatus run_bisect(BisectSettings settings, bool as_json) {
  settings.console = {.interrupted = catch_interrupts(), .say = [](std::string_view text) { note(printable(text)); }};
  const BisectResults results = bisect(settings);
  Json json = json_of(results.culprit, results.is_fix);
  std::string text = text_of(results.culprit, results.is_fix, "");
  json["llvm"] = results.in_llvm ? json_of(*results.in_llvm, results.is_fix) : Json();
  if (results.in_llvm) text += text_of(*results.in_llvm, results.is_fix, " in LLVM");
  if (results.only_moves_llvm && !results.in_llvm)
    text += "It only moves LLVM. Add --llvm-repo and --llvm-build to go on there.\n";
  for (const auto& [name, result, detail] : results.steps)
    json["steps"].push_back({{"name", name}, {"result", name_of(result)}, {"detail", detail}});
  print(as_json ? json_text(json) + "\n" : printable(text));
  return is_found(results.in_llvm.value_or(results.culprit)) ? ExitStatus::Pass : ExitStatus::CouldNotTest;
}

}  // namespace

Action bisect_command(Arguments arguments) {
  const auto options = std::make_shared<std::pair<BisectSettings, bool>>();
  BisectSettings& settings = options->first;
  arguments.option("case", settings.subject, "A finding's folder, a case file, or a script that ends in .py", true);
  arguments.option("--good", settings.good, "A release such as 3.4.0, a wheel or a commit on which it passes", true);
  arguments.option("--bad", settings.bad, "One on which it fails; if that is the older, the fix is looked for", true);
  arguments.option("--wheels", settings.wheels, "Bisect over the wheels in this folder");
  arguments.option("--repo", settings.repository, "Bisect over the commits of this checkout");
  arguments.option("--build", settings.build,
                   "The command that builds a commit there, and installs it into --toolchain");
  arguments.option("--llvm-repo", settings.llvm_repository, "A checkout of LLVM, for a commit that only moves LLVM");
  arguments.option("--llvm-build", settings.llvm_build, "The command that builds LLVM there, for --build to use");
  arguments.option("--slower-by", settings.slower_by, 1, 1'000'000,
                   "On a GPU, a launch of the script that takes over this many percent more time is bad (default: 10)");
  arguments.option("--out", settings.out, "The folder that keeps its steps until it ends");
  arguments.testbed(settings.testbed);
  arguments.json(options->second);
  return [=] { return run_bisect(options->first, options->second); };
}

}  // namespace tridiff
