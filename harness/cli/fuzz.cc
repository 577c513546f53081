// tridiff fuzz
#include <random>

#include "harness/campaign/campaign.h"
#include "harness/campaign/cluster.h"
#include "harness/capture/case_files.h"
#include "harness/cli/commands.h"
#include "reports/summary/summary.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr double kDefaultSeconds = 600;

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

struct FuzzOptions {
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

// Throws BadInput.
CampaignSettings settings_of(const FuzzOptions& options, Arguments arguments) {
  CampaignSettings settings = options.campaign;
  if (arguments.given("--corpus") && !options.guided) throw BadInput("--corpus is for a guided campaign; add --guided");
  if (options.guided)
    settings.corpus =
        options.corpus.empty() ? path_inside(options.out, "corpus") : std::filesystem::path(options.corpus);
  settings.profile = parse_profile(options.profile);
  settings.known = load_known_issues(options.testbed.installation, options.known);
  parse_shard(options.shard, settings);
  if (settings.cases < settings.shard)
    throw BadInput("shard {} would have none of the {}", settings.shard,
                   counted(static_cast<std::int64_t>(settings.cases), "case"));
  if (!options.from.empty() && (options.guided || arguments.given("--profile")))
    throw BadInput("--from varies given cases, so --guided and --profile cannot go with it");
  if (!options.from.empty()) settings.source = variations_of(options.from, settings.input_sets, note);
  settings.any_seed = !arguments.given("--seed");
  if (settings.any_seed) settings.seed = std::random_device()();
  if (!arguments.given("--time") && !arguments.given("--cases")) settings.seconds = kDefaultSeconds;
  settings.console = terminal_console(progress_line);
  options.testbed.checked();
  return settings;
}

ExitStatus fuzz(const FuzzOptions& options, Arguments arguments) {
  const StoredCampaign campaign = with_results(options.out, CommandName::Fuzz, [&](const auto& open_store) {
    const CampaignSettings settings = settings_of(options, arguments);
    Store& store = open_store();
    if (!options.scheduler.empty())
      return run_campaign(*connect_cluster(options.scheduler, options.testbed, settings.console.interrupted), store,
                          settings);
    const Testbed testbed(options.testbed);
    for (const std::string& sentence : Testbed::untested_devices()) note(sentence);
    LocalExecutor executor(testbed);
    return run_campaign(executor, store, settings);
  });
  const Conclusion conclusion = conclude(campaign);
  print(summary_output(campaign.summary, conclusion, options.json));
  if (!campaign.finished) note("The campaign was interrupted before its end; the same command continues it.");
  return conclusion.status();
}

}  // namespace

Action fuzz_command(Arguments arguments) {
  const auto given = std::make_shared<FuzzOptions>();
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
  arguments.flag("--share-captured", campaign.share_captured, kShareHelp);
  arguments.option("--shard", given->shard, "I/N: run every Nth case from the Ith on, for merge to join");
  arguments.option("--scheduler", given->scheduler, "The address of a Dask scheduler, whose workers do the testing");
  arguments.known(given->known);
  arguments.testbed(given->testbed);
  arguments.json(given->json);
  return [=] { return fuzz(*given, arguments); };
}

}  // namespace tridiff
