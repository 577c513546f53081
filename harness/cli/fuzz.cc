// tridiff fuzz
#include <unistd.h>

#include <cstdio>
#include <random>

#include "harness/campaign.h"
#include "harness/cli/commands.h"
#include "reports/summary.h"

namespace tridiff {
namespace {

constexpr double kDefaultSeconds = 600;

// A terminal gets one line that is rewritten, and a log a new one now and then.
class Progress {
 public:
  void operator()(const Summary& summary) {
    if (terminal_) std::fputs(fmt::format("\r\033[K{}", progress_line(summary)).c_str(), stderr);
    if (terminal_ || summary.seconds < next_) return;
    note(progress_line(summary));
    next_ = summary.seconds + std::clamp(summary.seconds / 10, 10.0, 600.0);
  }
  void clear() const {
    if (terminal_) std::fputs("\r\033[K", stderr);
  }

 private:
  bool terminal_ = isatty(STDERR_FILENO) != 0;
  double next_ = 0;
};

}  // namespace

Action fuzz_command(Arguments arguments) {
  struct Given {
    RigSettings rig;
    CampaignSettings campaign;
    std::string profile = "default";
    std::string out = "tridiff-out";
    std::vector<std::string> known;
    bool guided = false;
    std::string corpus;
    bool json = false;
  };
  const auto given = std::make_shared<Given>();
  CampaignSettings& campaign = given->campaign;
  arguments.duration("--time", campaign.seconds, "How long to generate cases (default: 10m, unless --cases is given)");
  arguments.option("--cases", campaign.cases, 1, UINT64_MAX, "How many cases to generate");
  arguments.option("--seed", campaign.seed, 0, UINT64_MAX,
                   "Decides the cases (default: a random one, which is printed)");
  arguments.option("--profile", given->profile, fmt::format("One of {}", fmt::join(kProfileNames, ", ")));
  arguments.option("--input-sets", campaign.input_sets, 1, kMostGeneratedSets,
                   "Input sets for each kernel (default: 16)");
  arguments.option("--triage-share", campaign.triage_share, 0, 100,
                   "The percentage of the time that triage may take (default: 40)");
  arguments.option("--out", given->out, "The results folder");
  arguments.flag("--guided", given->guided, "Breed cases from those that made the compiler do something new");
  arguments.option("--corpus", given->corpus, "Where --guided keeps them (default: corpus in the results folder)");
  arguments.known(given->known);
  arguments.rig(given->rig);
  arguments.json(given->json);
  return [given, arguments] {
    CampaignSettings& settings = given->campaign;
    settings.out = given->out;
    if (arguments.given("--corpus") && !given->guided)
      throw BadInput("--corpus is for a guided campaign; add --guided");
    if (given->guided)
      settings.corpus = given->corpus.empty() ? settings.out / "corpus" : std::filesystem::path(given->corpus);
    settings.profile = parse_profile(given->profile);
    settings.known = load_known_issues(given->rig.installation, given->known);
    if (!arguments.given("--seed")) settings.seed = std::random_device()();
    if (!arguments.given("--time") && !arguments.given("--cases")) settings.seconds = kDefaultSeconds;
    settings.interrupted = catch_interrupts();

    const Rig rig(given->rig);
    note(fmt::format("Fuzzing Triton {} with seed {} on {}, into {}.", rig.toolchain().triton_version, settings.seed,
                     fmt::join(rig.backend_names(), " and "), given->out));
    if (!rig.no_device_reason().empty())
      note(fmt::format("There is no device: {}. Kernels are only compiled and interpreted.", rig.no_device_reason()));
    Progress progress;
    settings.progress = std::ref(progress);
    const Summary summary = run_campaign(rig, settings);
    progress.clear();
    print(given->json ? summary_json(summary) + "\n" : summary_text(summary));
    if (summary.new_findings() != 0) return kNewFindings;
    if (settings.interrupted()) throw CannotTest("interrupted before the campaign's end");
    return kNothingNew;
  };
}

}  // namespace tridiff
