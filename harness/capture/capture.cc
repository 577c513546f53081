#include "harness/capture/capture.h"

#include <algorithm>
#include <mutex>

#include "backends/core/front_end.h"
#include "kernel/case_file/case_file.h"
#include "kernel/model/model.h"
#include "kernel/program/op.h"
#include "kernel/program/own_source.h"
#include "kernel/program/verify.h"
#include "kernel/ttir/import.h"
#include "support/files.h"
#include "support/parallel.h"
#include "support/text.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;

// A buffer that the kernel only writes loses what it held, which is often uninitialized, and gets the marker.
void mark_outputs(Case& c) {
  std::vector<bool> read(c.buffers.size());
  const Expectation expected = expect(c, 0, [&](const Frame& frame, const Statement& statement) {
    if (!statement.op->reads_memory && statement.op->family != Family::Atomic) return;
    const TileRef pointers = frame.get(statement.operands[0]);
    const bool window = frame.type(statement.operands[0]).window != Window::None;
    for (std::size_t i = 0; i < (window ? 1 : pointers->size()); ++i) {
      if (pointers->is_exact(i)) read.at(Address::of(pointers->bits()[i]).buffer) = true;
    }
  });
  for (std::size_t b = 0; b < read.size(); ++b) {
    if (!read[b] && !expected.buffers[b].written.empty()) c.inputs[0].buffers[b].clear();
  }
}

Assessment import_and_assess(FrontEnd& front_end, Case& c) {
  OwnSource source = *c.source;
  const bool made_up = source.unjudged == "its arguments are made up";  // as tridiff_launch.py says
  // It comes from the script that the user has just asked us to run.
  trust_source(c);
  Assessment assessment;
  try {
    Case imported = front_end.import(c);
    source.unjudged.clear();
    attach(imported, source);
    assessment = assess(imported);
    if (made_up && !assessment.undefined.empty()) assessment = {{}, c.source->unjudged, {}};
    if (assessment.unjudged.empty()) {
      c = std::move(imported);
      if (assessment.undefined.empty()) mark_outputs(c);
      return assessment;
    }
  } catch (const NotImportable& error) {
    const std::string place = describe_line(source, error.line);
    assessment.unjudged =
        fmt::format("it cannot be imported: {}{}", error.what(), place.empty() ? "" : ", at " + place);
  }
  source.unjudged = assessment.unjudged;
  attach(c, std::move(source));
  return assessment;
}

std::vector<fs::path> files_in(const fs::path& folder, std::string_view extension) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder)) {
    if (entry.path().extension() == extension) files.push_back(entry);
  }
  std::ranges::sort(files);
  return files;
}

}  // namespace

Captured capture(const Toolchain& toolchain, const CaptureSettings& settings) {
  std::error_code error;
  fs::create_directories(settings.out, error);
  if (error) throw CannotTest("cannot make the folder {}: {}", settings.out.string(), error.message());
  const ScratchDir raw;
  ScriptCommand script = settings.script;
  script.variables.push_back(fmt::format("TRIDIFF_CAPTURE={} {} {} {}", kCaseFormat, kMaxCaseElements,
                                         settings.most_cases, raw.path().string()));
  Captured captured{run_script(toolchain.installation, toolchain.python, script), {}, {}};
  for (const fs::path& file : files_in(raw.path(), ".left")) captured.left_out.push_back(read_file(file, 1 << 20));

  const std::vector<fs::path> files = files_in(raw.path(), ".json");
  FrontEnd front_end(toolchain, settings.arch, settings.jobs);
  std::mutex mutex;
  parallel_for(files.size(), settings.jobs, [&](std::size_t i) {
    Captured::Launch launch{settings.out / files[i].filename()};
    launch.is_new = !fs::exists(launch.file);
    try {
      if (launch.is_new) {
        // Outputs are still in it, and so it may be longer than a case file.
        Case c = parse_case(read_file(files[i], 8 * kMaxCaseFileBytes));
        launch.assessment = import_and_assess(front_end, c);
        const std::string text = case_text(c);
        if (text.size() > kMaxCaseFileBytes)
          throw BadInput("its case file would exceed {} MiB", kMaxCaseFileBytes >> 20);
        write_file(launch.file, text);
      }
    } catch (const BadInput& refusal) {
      const std::scoped_lock lock(mutex);
      captured.left_out.push_back(fmt::format("{}: {}", files[i].stem().string(), refusal.what()));
      return;
    }
    const std::scoped_lock lock(mutex);
    captured.launches.push_back(std::move(launch));
  });
  std::ranges::sort(captured.launches, {}, &Captured::Launch::file);
  std::ranges::sort(captured.left_out);
  return captured;
}

}  // namespace tridiff
