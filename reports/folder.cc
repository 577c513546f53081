#include "reports/folder.h"

#include <algorithm>

#include "kernel/case_file.h"
#include "kernel/text.h"
#include "reports/exhibit.h"
#include "reports/markdown.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

bool blames(const Dossier& dossier, std::string_view word) {
  return dossier.finding.blame && dossier.finding.blame->culprit.find(word) != std::string::npos;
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

std::string next_steps(const Dossier& dossier) {
  if (blames(dossier, "ptxas")) {
    const std::string command = fmt::format("ptxas -lineinfo{} --gpu-name=sm_{}{} ir/kernel.ptx",
                                            dossier.evidence.c.options.fp_fusion ? "" : " --fmad=false",
                                            dossier.arch.capability, dossier.arch.capability >= 90 ? "a" : "");
    return "\nThe PTX is attached. With the ptxas in Triton's `backends/nvidia/bin`, the first command is Triton's, "
           "and the second does not optimize:\n\n" +
           code_block("sh", fmt::format("{0} -o default.cubin\n{0} --opt-level 0 -o unoptimized.cubin", command));
  }
  if (mlir_reproducer(dossier.evidence.failure.log).empty()) return {};
  return "\nThe attached `reproducer.mlir` has the IR and the pipeline:\n\n" +
         code_block("sh", "triton-opt --run-reproducer reproducer.mlir");
}

void copy_dumps(const Dossier& dossier, const fs::path& dumps) {
  constexpr std::array<std::string_view, 7> kStages{".source", ".ttir",      ".ttgir", ".llir",
                                                    ".ptx",    ".ttadapter", ".hivm"};
  const fs::path& folder = dossier.finding.dir;
  const auto copy = [](const fs::path& from, const fs::path& to) {
    fs::create_directories(to.parent_path());
    fs::copy_file(from, to, fs::copy_options::overwrite_existing);
  };
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(dumps)) {
    const fs::path& path = entry.path();
    if (path.stem() == "kernel" && std::ranges::count(kStages, path.extension()) != 0)
      copy(path, folder / "ir" / path.filename());
  }
  if (const std::string_view module = mlir_reproducer(dossier.evidence.failure.log); !module.empty())
    write_file(folder / "reproducer.mlir", module);
}

// A report to paste into Triton's tracker.
std::string issue_text(const Dossier& dossier) {
  const Finding& finding = dossier.finding;
  const Toolchain& toolchain = dossier.toolchain;
  const bool interpreted = finding.backend == "interpreter";
  std::string text = fmt::format("# {}: {}\n\n## What goes wrong\n\n{}",
                                 interpreted                ? "Interpreter"
                                 : dossier.arch.is_ascend() ? "Ascend backend"
                                                            : "NVIDIA backend",
                                 code_span(finding.title), code_block("text", explain(dossier.evidence)));
  if (dossier.evidence.failure.mismatch) text += "\n\"model\" is what Triton's documentation and IEEE 754 allow.\n";
  if (finding.failure_rate < 1)
    text += fmt::format("\nIt is flaky: it failed in {:.0f}% of the runs.\n", 100 * finding.failure_rate);
  if (finding.blame)
    text += fmt::format("\n## Where\n\n{}. {}\n{}", code_span(finding.blame->culprit), finding.blame->evidence,
                        next_steps(dossier));
  if (!dossier.sanitizer_log.empty())
    text += "\ncompute-sanitizer says:\n\n" + code_block("text", dossier.sanitizer_log.substr(0, 1200));
  text += "\n## Script\n\n" + code_block("python", reproducer(dossier));
  const std::string where = interpreted              ? "none: TRITON_INTERPRET=1"
                            : dossier.device.empty() ? fmt::format("none: compiled for {}", dossier.arch.name())
                                                     : dossier.device;
  std::string environment = fmt::format("Triton  {}\nPython  {}\nNumPy   {}\nDevice  {}", toolchain.triton_version,
                                        toolchain.python_version, toolchain.numpy_version, where);
  if (toolchain.ascend && !toolchain.ascend->bishengir.empty())
    environment += "\nbishengir-compile " + toolchain.ascend->bishengir;
  return text + "\n## Environment\n\n" + code_block("text", environment);
}

}  // namespace

void write_folder(const Dossier& dossier, const fs::path& dumps) {
  const fs::path& folder = dossier.finding.dir;
  save_case(dossier.evidence.c, folder / "case.json");
  write_file(folder / kEvidenceFile, evidence_json(dossier.evidence));
  write_file(folder / "repro.py", reproducer(dossier));
  if (dossier.limitation.empty()) {
    write_file(folder / "issue.md", issue_text(dossier));
  } else {
    write_file(folder / "limitation.txt", dossier.limitation + "\n\n" + explain(dossier.evidence));
  }
  if (!dossier.evidence.failure.log.empty()) write_file(folder / "log.txt", dossier.evidence.failure.log);
  if (!dossier.sanitizer_log.empty()) write_file(folder / "sanitizer.txt", dossier.sanitizer_log);
  copy_dumps(dossier, dumps);
}

}  // namespace tridiff
