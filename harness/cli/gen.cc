// tridiff gen
#include "fuzzers/guidance/steering.h"
#include "harness/cli/commands.h"
#include "kernel/case_file/case_file.h"
#include "support/files.h"

namespace tridiff {

Action gen_command(Arguments arguments) {
  struct Given {
    std::uint64_t seed = 0;
    std::uint64_t index = 0;
    std::uint64_t input_sets = GeneratorSettings().input_sets;
    std::string profile = "default";
    std::string arch = "sm_90";
    std::string out;
  };
  const auto given = std::make_shared<Given>();
  arguments.option("--seed", given->seed, 0, UINT64_MAX, "The campaign's seed", true);
  arguments.option("--index", given->index, 0, UINT64_MAX, "Which of its cases (default: 0)");
  arguments.option("--input-sets", given->input_sets, 1, kMostGeneratedSets, "Input sets of the case (default: 16)");
  arguments.option("--profile", given->profile, fmt::format("One of {}", fmt::join(kProfileNames, ", ")));
  arguments.option("--arch", given->arch, "The architecture whose features it may use");
  arguments.option("--out", given->out, "The case file to write (default: stdout)");
  return [given] {
    const GeneratorSettings settings{portable_target(Arch::parse(given->arch)), parse_profile(given->profile),
                                     given->input_sets};
    const Case c = campaign_case(settings, given->seed, given->index);
    if (given->out.empty()) {
      print(case_text(c));
    } else {
      write_output(given->out, case_text(c));
    }
    return ExitStatus::Pass;
  };
}

}  // namespace tridiff
