// How long a report takes for nights of 100,000 cases each. The findings are made up: each is a whole
// generated case, which is larger than a reduced one, with every seventh element of a buffer wrong.
//   ./dev bench report [FINDINGS [NIGHTS [FOLDER]]]
#include <algorithm>
#include <chrono>

#include "fuzzers/generator/generator.h"
#include "kernel/case_file/case_file.h"
#include "kernel/model/model.h"
#include "reports/site/site.h"
#include "reports/store/store.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr std::int64_t kCasesANight = 100'000;
constexpr double kSecondsANight = 8 * 3600;

Files folder_of(std::uint64_t index) {
  const Case c = generate({cuda_target(90), Profile::Default, 1}, 1, index);
  const Expectation expected = expect(c, 0);
  Failure failure{.rule = "Every element must hold a result that the language allows."};
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    std::vector<bool> wrong = expected.buffers[b].written;
    for (std::size_t i = 0; i < wrong.size(); ++i) wrong[i] = wrong[i] && i % 7 == 0;
    const auto first = static_cast<std::size_t>(std::ranges::find(wrong, true) - wrong.begin());
    if (first == wrong.size()) continue;
    const Allowed allowed = expected.buffers[b].allowed.allowed(first);
    failure.mismatch = {
        b, static_cast<std::int64_t>(first), allowed, allowed.lo ^ 1, std::ranges::count(wrong, true), wrong};
  }
  return {{"case.json", case_text(c)}, {std::string(kEvidenceFile), evidence_json({c, failure, "cuda"})}};
}

// A night meets the later half of the last one's findings again.
void write_night(const std::filesystem::path& dir, int night, int nights, std::int64_t findings) {
  StoredCampaign campaign;
  const std::string day = fmt::format("{}-{:02}-{:02}", 2025 + night / 336, night / 28 % 12 + 1, night % 28 + 1);
  campaign.started = day + "T01:00:00Z";
  campaign.updated = day + "T09:00:00Z";
  Summary& summary = campaign.summary;
  summary.triton = fmt::format("3.6.{}", night);
  summary.backends = {"cuda"};
  summary.cases = summary.judged = summary.compiled = kCasesANight;
  summary.executions = 17 * kCasesANight;
  summary.seconds = kSecondsANight;
  for (int n = 0; n < 10'000; ++n) summary.features[fmt::format("feature {}", n)] = n + 1;
  Changes changes;
  const std::int64_t end = findings * (night + 1) / nights;
  for (std::int64_t n = std::max<std::int64_t>(0, end - findings * 3 / 2 / nights - 1); n < end; ++n) {
    summary.findings.push_back({.id = fmt::format("cuda-{}", n),
                                .title = fmt::format("finding {} of the benchmark", n),
                                .backend = "cuda",
                                .blame = Blame{n % 3 == 0 ? "ptxas" : "unknown", "It is made up."},
                                .found_at = campaign.started,
                                .last_at = campaign.updated});
    changes.folders[summary.findings.back().id] = folder_of(static_cast<std::uint64_t>(n));
  }
  for (std::int64_t i = 1; i < 200; ++i) {
    campaign.samples.push_back({kSecondsANight * static_cast<double>(i) / 200, kCasesANight * i / 200, 0,
                                std::ssize(summary.findings) * i / 200});
  }
  Store(dir).commit(campaign, changes);
}

}  // namespace
}  // namespace tridiff

int main(int argc, char** argv) {
  using namespace tridiff;
  const ScratchDir scratch;
  const std::int64_t findings = argc > 1 ? parse_number<std::int64_t>(argv[1]) : 1000;
  const int nights = argc > 2 ? parse_number<int>(argv[2]) : 10;
  const std::filesystem::path dir = argc > 3 ? argv[3] : scratch.path();
  for (int night = 0; night < nights; ++night) write_night(dir, night, nights, findings);
  for (int run = 0; run < 3; ++run) {
    const auto start = std::chrono::steady_clock::now();
    const std::clock_t processor = std::clock();
    const Overview overview = read_overview(dir, false, Database::Detail::ForSite);
    write_site(overview);
    fmt::print("{} findings: {:.2f} s, of which {:.2f} s on the processor\n", overview.results.findings.size(),
               std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count(),
               static_cast<double>(std::clock() - processor) / CLOCKS_PER_SEC);
  }
}
