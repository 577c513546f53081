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
                                            report.evidence.c.options.fp_fusion ? "" : " --fmad=false",
                                            report.arch.capability, report.arch.capability >= 90 ? "a" : "");
    return "\nThe PTX is attached. With the ptxas in Triton's `backends/nvidia/bin`, the first command is Triton's, "
           "and the second does not optimize:\n\n" +
           code_block("sh", fmt::format("{0} -o default.cubin\n{0} --opt-level 0 -o unoptimized.cubin", command));
  }
  if (mlir_reproducer(report.evidence.failure.log).empty()) return {};
  return "\nThe attached `reproducer.mlir` has the IR and the pipeline:\n\n" +
         code_block("sh", "triton-opt --run-reproducer reproducer.mlir");
}

void copy_dumps(const FindingReport& report, const fs::path& dumps) {
  constexpr std::array<std::string_view, 7> kStages{".source", ".ttir",      ".ttgir", ".llir",
                                                    ".ptx",    ".ttadapter", ".hivm"};
  const fs::path& folder = report.finding.dir;
  const auto copy = [](const fs::path& from, const fs::path& to) {
    fs::create_directories(to.parent_path());
    fs::copy_file(from, to, fs::copy_options::overwrite_existing);
  };
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(dumps)) {
    const fs::path& path = entry.path();
    if (path.stem() == "kernel" && std::ranges::count(kStages, path.extension()) != 0)
      copy(path, folder / "ir" / path.filename());
  }
  if (const std::string_view module = mlir_reproducer(report.evidence.failure.log); !module.empty())
    write_file(folder / "reproducer.mlir", module);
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
                                 code_span(finding.title), code_block("text", explain(report.evidence)));
  if (report.evidence.failure.mismatch) text += "\n\"model\" is what Triton's documentation and IEEE 754 allow.\n";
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

void write_folder(const FindingReport& report, const fs::path& dumps) {
  const fs::path& folder = report.finding.dir;
  save_case(report.evidence.c, folder / "case.json");
  write_file(folder / kEvidenceFile, evidence_json(report.evidence));
  write_file(folder / "repro.py", reproducer(report));
  if (report.limitation.empty()) {
    write_file(folder / "issue.md", issue_text(report));
  } else {
    write_file(folder / "limitation.txt", report.limitation + "\n\n" + explain(report.evidence));
  }
  if (!report.evidence.failure.log.empty()) write_file(folder / "log.txt", report.evidence.failure.log);
  if (!report.sanitizer_log.empty()) write_file(folder / "sanitizer.txt", report.sanitizer_log);
  copy_dumps(report, dumps);
}

}  // namespace tridiff
