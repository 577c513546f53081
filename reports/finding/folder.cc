#include "reports/finding/folder.h"

#include <algorithm>

#include "kernel/case_file/case_file.h"
#include "reports/finding/evidence.h"
#include "reports/formats/markdown.h"
#include "support/files.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

bool blames(const FindingReport& report, std::string_view word) {
  return report.finding.blame && report.finding.blame->culprit.find(word) != std::string::npos;
}

// When a pass fails, MLIR prints the module that the pipeline started from, and then the pipeline.
std::string_view mlir_reproducer(std::string_view log) {
  constexpr std::string_view kEnd = "\n#-}\n";
  const std::size_t end = log.find(kEnd);
  std::size_t start = end == std::string_view::npos ? end : log.rfind("module ", log.rfind("\n{-#", end));
  while (start != std::string_view::npos && start > 0 && log[start - 1] != '\n')
    start = log.rfind("module ", start - 1);
  if (start == std::string_view::npos) return {};
  // The names of its layouts come before it, one a line.
  while (start > 1) {
    const std::size_t line = log.rfind('\n', start - 2) + 1;
    if (log[line] != '#') break;
    start = line;
  }
  return log.substr(start, end + kEnd.size() - start);
}

std::string next_steps(const FindingReport& report) {
  if (blames(report, "ptxas")) {
    const std::string command = fmt::format("ptxas -lineinfo{} --gpu-name=sm_{}{} ir/kernel.ptx",
                                            report.failing.c.options.fp_fusion ? "" : " --fmad=false",
                                            report.arch.capability, report.arch.capability >= 90 ? "a" : "");
    return "\nThe PTX is attached. With the ptxas in Triton's `backends/nvidia/bin`, the first command is Triton's, "
           "and the second does not optimize:\n\n" +
           code_block("sh", fmt::format("{0} -o default.cubin\n{0} --opt-level 0 -o unoptimized.cubin", command));
  }
  if (mlir_reproducer(report.failing.failure.log).empty()) return {};
  return "\nThe attached `reproducer.mlir` has the IR and the pipeline:\n\n" +
         code_block("sh", "triton-opt --run-reproducer reproducer.mlir");
}

// A report to paste into Triton's tracker.
std::string issue_text(const FindingReport& report) {
  const Finding& finding = report.finding;
  const Toolchain& toolchain = report.toolchain;
  const bool interpreted = finding.backend == "interpreter";
  std::string text = fmt::format("# {}: {}\n\n## What goes wrong\n\n{}",
                                 interpreted               ? "Interpreter"
                                 : report.arch.is_ascend() ? "Ascend backend"
                                                           : "NVIDIA backend",
                                 code_span(finding.title), code_block("text", explain(report.failing)));
  if (report.failing.failure.mismatch) text += "\n\"model\" is what Triton's documentation and IEEE 754 allow.\n";
  if (finding.failure_rate < 1)
    text += fmt::format("\nIt is flaky: it failed in {:.0f}% of the runs.\n", 100 * finding.failure_rate);
  if (finding.blame)
    text += fmt::format("\n## Where\n\n{}. {}\n{}", code_span(finding.blame->culprit), finding.blame->evidence,
                        next_steps(report));
  if (!report.sanitizer_log.empty())
    text += "\ncompute-sanitizer says:\n\n" + code_block("text", report.sanitizer_log.substr(0, 1200));
  text += "\n## Script\n\n" + code_block("python", reproducer(report));
  const std::string where = interpreted             ? "none: TRITON_INTERPRET=1"
                            : report.device.empty() ? fmt::format("none: compiled for {}", report.arch.name())
                                                    : report.device;
  std::string environment = fmt::format("Triton  {}\nPython  {}\nNumPy   {}\nDevice  {}", toolchain.triton_version,
                                        toolchain.python_version, toolchain.numpy_version, where);
  if (toolchain.ascend && !toolchain.ascend->bishengir.empty())
    environment += "\nbishengir-compile " + toolchain.ascend->bishengir;
  return text + "\n## Environment\n\n" + code_block("text", environment);
}

}  // namespace

Files failure_files(const FailingCase& failing) {
  return {{"case.json", case_text(failing.c)}, {std::string(kEvidenceFile), evidence_json(failing)}};
}

Files finding_files(const FindingReport& report, const fs::path& dumps) {
  constexpr std::array<std::string_view, 8> kDumps{".source", ".ttir",  ".ttgir",     ".llir",
                                                   ".ptx",    ".ptxas", ".ttadapter", ".hivm"};
  Files files = failure_files(report.failing);
  for (auto& [name, text] : dumps.empty() ? Files() : read_files(dumps)) {
    const fs::path file = fs::path(name).filename();
    if (file.stem() == "kernel" && std::ranges::count(kDumps, file.extension()) != 0)
      files["ir" / file] = std::move(text);
  }
  files["repro.py"] = reproducer(report);
  files["log.txt"] = report.failing.failure.log;
  files["reproducer.mlir"] = mlir_reproducer(report.failing.failure.log);
  files["sanitizer.txt"] = report.sanitizer_log;
  if (report.limitation.empty()) {
    files["issue.md"] = issue_text(report);
  } else {
    files["limitation.txt"] = report.limitation + "\n\n" + explain(report.failing);
  }
  std::erase_if(files, [](const auto& file) { return file.second.empty(); });
  return files;
}

bool holds_captured_kernel(const fs::path& folder) {
  return std::ranges::any_of(std::array{"case.json", "original.json"}, [&](const char* name) {
    try {
      const fs::path file = path_inside(folder, name);
      // A search for the key is quicker than parsing, and also works on a damaged file.
      return fs::exists(file) && read_file(file, kMaxCaseFileBytes).find(R"("source")") != std::string::npos;
    } catch (const std::runtime_error&) {
      return true;
    }
  });
}

}  // namespace tridiff
