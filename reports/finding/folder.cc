#include "reports/finding/folder.h"

#include <algorithm>

#include "kernel/case_file/case_file.h"
#include "reports/finding/evidence.h"
#include "reports/formats/markdown.h"
#include "reports/formats/template.h"
#include "support/files.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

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

// A test for Triton's lit suite, which fails while the pass crashes or makes the module that is wrong.
std::string lit_test(const Proof& proof, const Blame& blame) {
  std::string checks;
  for (const std::string_view line : split(proof.after, "\n")) {
    if (line.starts_with(' ')) checks += fmt::format("// CHECK{{LITERAL}}: {}\n", trim(line));
  }
  std::string pipeline = proof.pipeline;
  std::erase_if(pipeline, [](char c) { return c == '\'' || c == '\n'; });
  std::string comment = proof.after.empty() ? "The pass must not fail on this module." : blame.evidence;
  std::ranges::replace(comment, '\n', ' ');
  return render("test.mlir", {{"pipeline", verbatim(pipeline)},
                              {"comment", verbatim(comment)},
                              {"module", verbatim(trim(proof.before))},
                              {"has_output", !checks.empty()},
                              {"checks", verbatim(trim(checks))}});
}

// A report to paste into Triton's tracker, about these files.
std::string issue_text(const FindingReport& report, const Files& files) {
  const Finding& finding = report.finding;
  const Toolchain& toolchain = report.toolchain;
  const Blame blame = finding.blame.value_or(Blame());
  const bool interpreted = is_interpreter(finding.backend);
  const auto block = [](std::string_view language, std::string_view text) {
    return verbatim(text.empty() ? "" : code_block(language, text));
  };
  const std::string ptxas = blame.stage == Blame::Stage::Ptxas && files.contains("ir/kernel.ptxas")
                                ? fmt::format("{0} -o default.cubin\n{0} --opt-level 0 -o unoptimized.cubin",
                                              trim(files.at("ir/kernel.ptxas")))
                                : "";
  const char* const backend = report.arch.is_ascend() ? "Ascend backend" : "NVIDIA backend";
  const BackendInfo* const info = find_backend(finding.backend);
  const std::string device = info != nullptr && info->simulates()
                                 ? fmt::format("none: tridiff simulated the PTX for {}", report.arch.name())
                             : report.device.empty() ? "none: compiled for " + report.arch.name()
                                                     : report.device;
  return render("issue.md", {{"component", verbatim(interpreted ? "Interpreter" : backend)},
                             {"title", finding.title},
                             {"explanation", block("text", explain(report.failing))},
                             {"has_model", report.failing.failure.mismatch.has_value()},
                             {"flaky", finding.failure_rate < 1},
                             {"percent", verbatim(fmt::format("{:.2g}", std::min(99.0, 100 * finding.failure_rate)))},
                             {"culprit", blame.culprit},
                             {"stage", verbatim(blame.stage == Blame::Stage::Unknown ? "" : name_of(blame.stage))},
                             {"has_lit_test", files.contains("test.mlir")},
                             {"evidence", verbatim(plain_text(blame.evidence))},
                             {"ptxas", block("sh", ptxas)},
                             {"has_smallest_ptx", files.contains("smallest.ptx")},
                             {"has_mlir", files.contains("reproducer.mlir")},
                             {"sanitizer", block("text", report.sanitizer_log.substr(0, 1200))},
                             {"script", block("python", files.at("repro.py"))},
                             {"triton", toolchain.triton_version},
                             {"python", toolchain.python_version},
                             {"numpy", toolchain.numpy_version},
                             {"device", interpreted ? "none: TRITON_INTERPRET=1" : device},
                             {"bishengir", toolchain.ascend ? toolchain.ascend->bishengir : ""}});
}

}  // namespace

Files failure_files(const FailingCase& failing) {
  return {{"case.json", case_text(failing.c)}, {std::string(kEvidenceFile), evidence_json(failing)}};
}

Files proof_files(const Proof& proof, const Blame& blame) {
  Files files;
  const std::string_view extension = proof.is_llvm ? "ll" : "mlir";
  if (!proof.before.empty()) files[fmt::format("ir/before.{}", extension)] = proof.before;
  if (!proof.after.empty()) files[fmt::format("ir/after.{}", extension)] = proof.after;
  if (!proof.pipeline.empty()) files["test.mlir"] = lit_test(proof, blame);
  return files;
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
  files["test_kernel.py"] = reproducer(report, ScriptForm::Pytest);
  files.merge(proof_files(report.proof, report.finding.blame.value_or(Blame())));
  if (report.proof.reduce_ptx) files["smallest.ptx"] = report.proof.reduce_ptx();
  files["log.txt"] = report.failing.failure.log;
  files["reproducer.mlir"] = mlir_reproducer(report.failing.failure.log);
  files["sanitizer.txt"] = report.sanitizer_log;
  std::erase_if(files, [](const auto& file) { return file.second.empty(); });
  if (report.limitation.empty()) {
    files["issue.md"] = issue_text(report, files);
  } else {
    files["limitation.txt"] = report.limitation + "\n\n" + explain(report.failing);
  }
  return files;
}

bool holds_captured_kernel(const fs::path& folder) {
  // A variation of a captured case has the user's statements and tensors without the source, so only its note tells.
  constexpr std::array kMarks{R"("source")", R"("note": "a launch of )", R"("note": "a variation of )"};
  return std::ranges::any_of(std::array{"case.json", "original.json"}, [&](const char* name) {
    try {
      const fs::path file = path_inside(folder, name);
      // A search is quicker than parsing, and also works on a damaged file.
      const std::string text = fs::exists(file) ? read_file(file, kMaxCaseFileBytes) : "";
      return std::ranges::any_of(kMarks, [&](const char* mark) { return text.find(mark) != std::string::npos; });
    } catch (const std::runtime_error&) {
      return true;
    }
  });
}

}  // namespace tridiff
