#include "harness/bisect/bisect.h"

#include <algorithm>
#include <cstring>

#include "backends/core/named_toolchain.h"
#include "harness/bisect/checkout.h"
#include "harness/check/check.h"
#include "support/files.h"
#include "support/json.h"
#include "support/lists.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;
using Result = BisectStep::Result;
using Names = std::vector<std::string>;

// Makes the toolchain of this name, and returns its Python. Throws CannotTest if it cannot be had.
using Prepare = std::function<std::string(const std::string&)>;

// Those from one to the other, in the order of versions.
Names between(Names all, const std::string& one, const std::string& other, std::string_view what) {
  const auto is_older = [](const std::string& a, const std::string& b) { return strverscmp(a.c_str(), b.c_str()) < 0; };
  std::ranges::sort(all, is_older);
  for (const std::string& end : {one, other}) {
    if (std::ranges::count(all, end) == 0)
      throw BadInput("'{}' is none of the {}: {:.400}", end, what, fmt::format("{}", fmt::join(all, ", ")));
  }
  if (one == other) throw BadInput("--good and --bad are the same");
  const auto [oldest, newest] = std::minmax(one, other, is_older);
  return {std::ranges::find(all, oldest), std::ranges::find(all, newest) + 1};
}

// "3.6.0" for "triton==3.6.0" or for "3.6".
std::string version_in(std::string name) {
  if (name.starts_with("triton==")) name.erase(0, name.find('=') + 2);
  return std::ranges::count(name, '.') == 1 ? name + ".0" : name;
}

class Bisection {
 public:
  explicit Bisection(const BisectSettings& settings)
      : settings_(settings),
        subject_(settings.subject, {.recorder = {.seconds = CheckSettings().seconds,
                                                 .slower_by = static_cast<double>(settings.slower_by)},
                                    .seconds = kForever,
                                    .interrupted = settings.console.interrupted}) {
    const TestbedSettings& machine = settings.testbed.checked();
    const Names identity{subject_.digest, settings.good,       settings.bad,      settings.wheels, settings.repository,
                         settings.build,  settings.llvm_build, machine.toolchain, machine.arch,    this_build()};
    make_folders(settings.out);
    file_ =
        fs::path(settings.out) / stable_hash(fmt::format("{} {} {}", identity, machine.backends, settings.slower_by));
    if (fs::exists(file_)) resume();
  }

  BisectResults run() && {
    if (!settings_.repository.empty()) {
      over_commits();
    } else if (!settings_.wheels.empty()) {
      over_wheels();
    } else {
      const std::string good = version_in(settings_.good);
      const std::string bad = version_in(settings_.bad);
      results_.culprit.boundary =
          search(between(published_releases(settings_.testbed.installation), good, bad, "releases"), bad,
                 [](const std::string& version) { return "triton==" + version; });
    }
    fs::remove(file_);
    return std::move(results_);
  }

 private:
  void over_wheels() {
    if (!fs::is_directory(settings_.wheels)) throw BadInput("there is no folder {}", settings_.wheels);
    Names wheels;
    for (const fs::directory_entry& entry : fs::directory_iterator(settings_.wheels)) {
      if (entry.path().extension() == ".whl") wheels.push_back(entry.path().filename());
    }
    const std::string bad = fs::path(settings_.bad).filename();
    results_.culprit.boundary =
        search(between(wheels, fs::path(settings_.good).filename(), bad, "wheels"), bad,
               [&](const std::string& wheel) { return (fs::path(settings_.wheels) / wheel).string(); });
  }

  void over_commits() {
    const auto built = [](const Checkout& checkout, const std::string& commit) {
      if (const std::string problem = checkout.build(commit); !problem.empty()) throw CannotTest("{}", problem);
    };
    const Checkout triton(settings_.repository, settings_.build, file_.string() + ".triton",
                          settings_.console.interrupted);
    const std::string bad = triton.commit(settings_.bad);
    const Boundary boundary =
        search(triton.commits_between(triton.commit(settings_.good), bad), bad, [&](const std::string& commit) {
          built(triton, commit);
          return settings_.testbed.toolchain;
        });
    const std::string& culprit = boundary.suspects.back();
    results_.culprit = {boundary, triton.subject(culprit)};
    const auto move = boundary.suspects.size() == 1 ? triton.llvm_move(culprit) : std::nullopt;
    results_.only_moves_llvm = move.has_value();
    if (!move || settings_.llvm_repository.empty()) return;
    const Checkout llvm(settings_.llvm_repository, settings_.llvm_build, file_.string() + ".llvm",
                        settings_.console.interrupted);
    const std::string before = llvm.commit(move->first);
    const std::string after = llvm.commit(move->second);
    const bool is_fix = results_.is_fix;
    const Boundary inner =
        search(llvm.commits_between(before, after), is_fix ? before : after, [&](const std::string& commit) {
          built(llvm, commit);
          built(triton, culprit);
          return settings_.testbed.toolchain;
        });
    if (results_.is_fix != is_fix)
      throw CannotTest("the commit {:.12} moves LLVM backward; bisect that by hand", culprit);
    results_.in_llvm = {inner, llvm.subject(inner.suspects.back())};
  }

  Boundary search(const Names& names, const std::string& bad, const Prepare& prepare) {
    results_.is_fix = bad == names.front();
    const std::string& good = results_.is_fix ? names.back() : names.front();
    const bool may_be_slowdown = symptom_.kind.empty() || symptom_.is_slowdown;
    if (!subject_.c && may_be_slowdown && subject_.good_launches.empty() && simulated_arch(settings_.testbed).empty()) {
      settings_.console.say(
          fmt::format("Recording the script's launches on {}, to time the others beside them.", good));
      TestbedSettings machine = settings_.testbed;
      machine.toolchain = prepare(good);
      subject_.good_launches = subject_.run_script(machine).launches;
    }
    for (const Result wanted : {Result::Bad, Result::Good}) {
      const BisectStep end = test(wanted == Result::Bad ? bad : good, prepare);
      if (end.result == wanted) continue;
      fs::remove(file_);
      throw CannotTest("{} is named as {}, but {}{}{}", end.name, wanted == Result::Bad ? "bad" : "good",
                       end.result == Result::Skipped ? "cannot be tested"
                       : end.result == Result::Bad   ? "fails"
                                                     : "passes",
                       end.detail.empty() ? "" : ": ", end.detail);
    }
    return find_boundary(names, results_.is_fix ? Result::Good : Result::Bad,
                         [&](const std::string& name) { return test(name, prepare).result; });
  }

  BisectStep test(const std::string& name, const Prepare& prepare) {
    if (const auto done = std::ranges::find(results_.steps, name, &BisectStep::name); done != results_.steps.end())
      return *done;
    BisectStep step;
    try {
      TestbedSettings machine = settings_.testbed;
      machine.toolchain = prepare(name);
      step = subject_.test(machine, symptom_);
    } catch (const CannotTest& error) {
      step.detail = error.what();
    } catch (const Cancelled&) {
      step.result = Result::Skipped;
    }
    // Ctrl-C may have ended what was being tested.
    if (settings_.console.interrupted())
      throw CannotTest("the bisection was interrupted; the same command goes on from here");
    step.name = name;
    settings_.console.say(
        fmt::format("{}: {}{}{}", name, name_of(step.result), step.detail.empty() ? "" : ", ", step.detail));
    results_.steps.push_back(step);
    Json steps = Json::array();
    for (const auto& [its_name, result, detail] : results_.steps) steps.push_back({its_name, name_of(result), detail});
    write_synced(
        file_,
        json_text(
            {{"symptom", {symptom_.kind, symptom_.is_slowdown, symptom_.backend, symptom_.launches, symptom_.compiles}},
             {"steps", steps}}));
    return step;
  }

  void resume() try {
    const Json json = Json::parse(read_file(file_, 1 << 26));
    const Json& symptom = json.at("symptom");
    symptom_ = {symptom.at(0), symptom.at(1), symptom.at(2), symptom.at(3), symptom.at(4)};
    for (const Json& step : json.at("steps"))
      results_.steps.push_back({step.at(0),
                                parse_name<Result>(BisectStep::kResultNames, step.at(1).get<std::string>(), "result"),
                                step.at(2)});
    settings_.console.say(fmt::format("Going on after {}.", counted(std::ssize(results_.steps), "step")));
  } catch (const Json::exception&) {
    throw BadInput("{} is damaged; remove it to start again", file_.string());
  }

  const BisectSettings& settings_;
  BisectSubject subject_;
  fs::path file_;
  Symptom symptom_;
  BisectResults results_;
};

}  // namespace

BisectResults bisect(const BisectSettings& settings) {
  if (!settings.wheels.empty() && !settings.repository.empty()) throw BadInput("name --wheels or --repo, and not both");
  if (settings.repository.empty() != settings.build.empty()) throw BadInput("--repo and --build go together");
  if (settings.llvm_repository.empty() != settings.llvm_build.empty() ||
      (settings.repository.empty() && !settings.llvm_build.empty()))
    throw BadInput("--llvm-repo and --llvm-build go together, and with --repo");
  if (settings.repository.empty() ? !settings.testbed.toolchain.empty() : is_requirement(settings.testbed.toolchain))
    throw BadInput("--toolchain is the Python that --build installs into, and is only for --repo");
  return Bisection(settings).run();
}

}  // namespace tridiff
