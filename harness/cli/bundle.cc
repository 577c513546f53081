// tridiff bundle
#include "harness/cli/gate_options.h"
#include "harness/gate/pack.h"
#include "reports/summary/summary.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

struct BundleOptions {
  TestbedSettings testbed;
  SidesOptions sides;
  WorkOptions work;
  std::string out;
  bool json = false;
};

// Before the compiling, which may take hours.
void require_writable(const fs::path& out) {
  if (fs::exists(out) && !Bundle::is_one(out))
    throw BadInput("{} exists and is not a bundle; choose another --out", out.string());
  if (out.has_parent_path()) fs::create_directories(out.parent_path());
  const ScratchDir trial(fs::absolute(out).parent_path());
}

void print_result(const BundleOptions& options, const std::vector<const Testbed*>& testbeds, const Packed& packed,
                  double seconds) {
  Json json{{"bundle", options.out},
            {"bytes", fs::file_size(options.out)},
            {"arch", testbeds.front()->target().name},
            {"seed", options.work.settings.seed},
            {"seconds", seconds},
            {"invalid", packed.invalid}};
  std::int64_t total = 0;
  std::vector<std::string> suites;
  for (const auto& [suite, cases] : packed.cases) {
    total += cases;
    json["suites"][name_of(suite)] = cases;
    suites.push_back(fmt::format("{} {}", name_of(suite), cases));
  }
  json["cases"] = total;
  std::string text = fmt::format("Wrote {}: {} ({}) for {} with seed {}, {:.1f} MB, in {:.0f} s.\n", options.out,
                                 counted(total, "case"), fmt::join(suites, ", "), testbeds.front()->target().name,
                                 options.work.settings.seed, json["bytes"].get<double>() / 1e6, seconds);
  for (std::size_t side = 0; side < testbeds.size(); ++side) {
    const Toolchain& toolchain = testbeds[side]->toolchain();
    json["toolchains"].push_back({{"triton", toolchain.triton_version},
                                  {"fingerprint", toolchain.fingerprint},
                                  {"crashes", packed.crashes[side]}});
    text += fmt::format("Triton {} crashed or hung on {} of them.\n", toolchain.triton_version, packed.crashes[side]);
  }
  text += fmt::format("Nothing is judged yet. On the GPU: tridiff {} {}\n",
                      testbeds.size() == 2 ? "gate --bundle" : "run", options.out);
  print(options.json ? json_text(json, 2) + "\n" : printable(text));
}

ExitStatus bundle(BundleOptions& options, Arguments arguments) {
  const Stopwatch clock;
  const bool for_gate = options.sides.any_given();
  if (for_gate && !options.testbed.toolchain.empty())
    throw BadInput("give either --toolchain, or --baseline and --candidate");
  WorkOptions& work = options.work;
  std::vector<Suite> suites;
  if (for_gate) suites = {Suite::Known, Suite::Corpus, Suite::Sweeps};
  if (for_gate || work.paths.empty() || arguments.given("--cases")) suites.push_back(Suite::Fresh);
  work.resolve(arguments, options.testbed.installation, suites);
  work.settings.overlaps_sets = true;
  require_writable(options.out);

  options.testbed.backends = {"cuda-compile"};
  const BySide<std::unique_ptr<Testbed>> owned =
      for_gate ? options.sides.start(options.testbed)
               : BySide<std::unique_ptr<Testbed>>{std::make_unique<Testbed>(options.testbed)};
  std::vector<const Testbed*> testbeds{owned.front().get()};
  if (for_gate) testbeds.push_back(owned.back().get());
  note(fmt::format("Compiling for {} with seed {}.", testbeds.front()->target().name, work.settings.seed));
  const std::function<bool()> interrupted = catch_interrupts();
  const auto go_on = [&, tick = progress_writer()](std::int64_t cases) mutable {
    tick(fmt::format("{:.0f} s: {}", clock.seconds(), counted(cases, "case")));
    return !interrupted();
  };
  const Packed packed = pack_bundle(testbeds, work.settings, {options.out, work.seconds, go_on});
  print_result(options, testbeds, packed, clock.seconds());
  if (interrupted()) throw CannotTest("interrupted; the bundle has the cases so far");
  const auto done = [&](Suite suite) { return packed.cases.contains(suite) ? packed.cases.at(suite) : 0; };
  if (done(Suite::User) < std::ssize(work.settings.files))
    throw CannotTest("the time ran out before all your cases were compiled");
  if (std::ranges::count(work.settings.suites, Suite::Known) != 0 &&
      done(Suite::Known) < std::ssize(work.settings.known))
    throw CannotTest("the time ran out before all known issues were compiled, and no gate passes without them");
  return ExitStatus::Pass;
}

}  // namespace

Action bundle_command(Arguments arguments) {
  const auto options = std::make_shared<BundleOptions>();
  arguments.option("--out", options->out, "The file to write, such as upgrade.bundle", true);
  arguments.option("--toolchain", options->testbed.toolchain,
                   "For 'run': the Python that compiles (default: the one beside tridiff, else python3)");
  options->sides.declare(arguments);
  options->work.declare(arguments);
  arguments.machine(options->testbed);
  arguments.json(options->json);
  return [=] { return bundle(*options, arguments); };
}

}  // namespace tridiff
