// tridiff fuzz
#include <unistd.h>

#include <cstdio>
#include <random>

#include "harness/campaign/campaign.h"
#include "harness/campaign/cluster.h"
#include "harness/capture/variations.h"
#include "harness/cli/commands.h"
#include "reports/summary/summary.h"
#include "support/text.h"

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

void parse_shard(std::string_view text, CampaignSettings& settings) {
  constexpr std::uint64_t kMostShards = 100'000;
  const std::size_t slash = std::min(text.find('/'), text.size());
  try {
    settings.shard = parse_number<std::uint64_t>(text.substr(0, slash));
    settings.shards = parse_number<std::uint64_t>(text.substr(std::min(slash + 1, text.size())));
    if (settings.shard >= 1 && settings.shard <= settings.shards && settings.shards <= kMostShards) return;
  } catch (const BadInput&) {  // NOLINT(bugprone-empty-catch): the message below says more
  }
  throw BadInput("--shard takes I/N, with I from 1 to N and N up to {}, not '{}'", kMostShards, text);
}

}  // namespace

Action fuzz_command(Arguments arguments) {
  struct Given {
    TestbedSettings testbed;
    CampaignSettings campaign;
    std::string profile = "default";
    std::string out = "tridiff-out";
    std::vector<std::string> known;
    bool guided = false;
    std::string corpus;
    std::vector<std::string> from;
    std::string shard = "1/1";
    std::string scheduler;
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
                   "The percentage of the time that triage may take (default: 50)");
  arguments.option("--out", given->out, "The results folder; the same command on it continues the campaign");
  arguments.flag("--guided", given->guided, "Breed cases from those that made the compiler do something new");
  arguments.option("--corpus", given->corpus, "Where --guided keeps them (default: corpus in the results folder)");
  arguments.option("--from", given->from, "Vary these cases, or folders of them, in place of generating; may repeat");
  arguments.option("--shard", given->shard, "I/N: run every Nth case from the Ith on, for merge to join");
  arguments.option("--scheduler", given->scheduler, "The address of a Dask scheduler, whose workers do the testing");
  arguments.known(given->known);
  arguments.testbed(given->testbed);
  arguments.json(given->json);
  return [given, arguments] {
    CampaignSettings& settings = given->campaign;
    settings.out = given->out;
    if (arguments.given("--corpus") && !given->guided)
      throw BadInput("--corpus is for a guided campaign; add --guided");
    if (given->guided)
      settings.corpus = given->corpus.empty() ? settings.out / "corpus" : std::filesystem::path(given->corpus);
    settings.profile = parse_profile(given->profile);
    settings.known = load_known_issues(given->testbed.installation, given->known);
    parse_shard(given->shard, settings);
    if (!given->from.empty() && (given->guided || arguments.given("--profile")))
      throw BadInput("--from varies given cases, so --guided and --profile cannot go with it");
    if (!given->from.empty()) settings.source = variations_of(given->from, settings.input_sets, note);
    settings.any_seed = !arguments.given("--seed");
    if (settings.any_seed) settings.seed = std::random_device()();
    if (!arguments.given("--time") && !arguments.given("--cases")) settings.seconds = kDefaultSeconds;
    settings.interrupted = catch_interrupts();

    Progress progress;
    settings.progress = std::ref(progress);
    settings.say = note;
    const Summary summary =
        given->scheduler.empty()
            ? run_campaign(Testbed(given->testbed), settings)
            : run_campaign(*connect_cluster(given->scheduler, given->testbed, settings.interrupted), settings);
    progress.clear();
    print(given->json ? summary_json(summary) + "\n" : summary_text(summary));
    if (summary.new_findings() != 0) return kNewFindings;
    if (settings.interrupted())
      throw CannotTest("interrupted before the campaign's end; the same command continues it");
    return kNothingNew;
  };
}

}  // namespace tridiff
