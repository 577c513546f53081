// tridiff show
#include "harness/capture/case_files.h"
#include "harness/cli/commands.h"
#include "kernel/case_file/case_file.h"
#include "kernel/printing/source.h"

namespace tridiff {

Action show_command(Arguments arguments) {
  const auto path = std::make_shared<std::string>();
  arguments.option("case", *path, "A case file, or a finding's folder", true);
  return [path] {
    print(annotated_source(load_case(case_file_in(*path))));
    return ExitStatus::Pass;
  };
}

}  // namespace tridiff
