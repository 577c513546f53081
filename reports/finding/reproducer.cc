// The values for templates/repro.py.
#include <algorithm>
#include <cmath>

#include "backends/core/image.h"
#include "kernel/edits/edit.h"
#include "kernel/printing/source.h"
#include "kernel/program/host_descriptors.h"
#include "kernel/program/op.h"
#include "oracles/judge.h"
#include "oracles/signature.h"
#include "reports/finding/folder.h"
#include "reports/finding/numpy_source.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

// The longest run of the signature's words that the log has to the letter.
std::string_view literal_message(const Failure& failure) {
  const std::vector<std::string_view> words = split(failure.signature, " ");
  std::string_view best;
  for (auto first = words.begin(); first != words.end(); ++first) {
    for (auto last = first; last != words.end(); ++last) {
      const std::string_view run(first->begin(), last->end());
      if (run.size() > best.size() && failure.log.find(run) != std::string::npos) best = run;
    }
  }
  return best;
}

// How the script tells the bug from any other end of its child process.
Values verdict_values(const Failure& failure, const Traps& traps) {
  const bool is_trap = failure.kind == FailureKind::OverflowCheck;
  const bool is_crash = failure.kind == FailureKind::CompileCrash || failure.kind == FailureKind::Fault;
  const bool is_hang = failure.kind == FailureKind::Hang;
  const bool is_silent = failure.signature.starts_with("the process ended");
  const bool by_tool =
      is_crash && (is_silent || failure.signature.starts_with("a crash in ")) && !failed_tool(failure.log).empty();
  const std::string_view message = is_silent ? "" : literal_message(failure);
  return {{"timeout", is_hang ? 60 : 600},
          {"status_on_timeout", is_hang ? 1 : 125},
          {"judges_traps", is_trap},
          {"must_trap", is_trap && traps.certain},
          {"possible_traps", verbatim(json_text(traps.possible))},
          {"judges_result", !is_trap && !is_crash},
          {"judges_tool", by_tool},
          {"judges_signal", is_crash && !by_tool && message.empty()},
          {"judges_message", is_crash && !by_tool && !message.empty()},
          {"message", message},
          {"searches", is_trap || by_tool}};
}

// Enough runs, each with a new process and a new compilation, to miss the failure once in 1000 times. On a device a
// rate below 2% was measured over launches, which are cheap, so there each run also repeats its launch.
Values repeat_values(double failure_rate, bool on_device) {
  const double rate = std::clamp(failure_rate, 1e-4, 0.99);
  const double runs = std::ceil(std::log(1e-3) / std::log1p(-std::max(rate, on_device ? 0.02 : 0)));
  return {{"rare", failure_rate < 1},
          {"percent", verbatim(fmt::format("{:.2g}", 100 * rate))},
          {"more_runs", std::lround(runs) - 1},
          {"repeats_launch", failure_rate < 1 && on_device},
          {"launches_a_run", std::lround(std::ceil(100 / rate))}};
}

// Marker bytes on each side of every buffer.
std::size_t padding_for(const Case& c, const Failure& failure) {
  constexpr std::size_t kMost = std::size_t{1} << 24;
  // A write that was seen in one buffer may have come from any other, as far away as the backend had put them.
  if (failure.kind == FailureKind::StrayWrite)
    return c.buffers.size() == 1 ? ImageLayout::kGuard : std::min(ImageLayout(c).size(), kMost);
  // A wrong value may have been read from a guard band. Reduction then leaves only zeros in the buffer that the load
  // missed, and the fresh memory around it would hold zeros too.
  const auto is_blank = [](const std::vector<Bits>& data) {
    return !data.empty() && std::ranges::count(data, 0) == std::ssize(data);
  };
  const auto reads = [](const Statement* statement) { return statement->op->reads_memory; };
  const bool may_read_guard = failure.kind == FailureKind::WrongResult && failure.mismatch &&
                              std::ranges::any_of(c.inputs[0].buffers, is_blank) &&
                              std::ranges::any_of(list_statements(c.program), reads);
  return may_read_guard ? ImageLayout::kGuard : 0;
}

// The statements of a script that make the buffers and start the kernel. It interprets, compiles or launches.
struct Script {
  const Case& c;
  const Arch& arch;
  std::size_t padding;
  bool interprets;
  bool compiles;
  bool launches = !interprets && !compiles;
  bool for_npu = !interprets && arch.is_ascend();

  // In elements: 0 unless the buffer is sparse, and a multiple of 256 bytes.
  std::int64_t gap_before(std::size_t b) const {
    std::int64_t lowest = 0;
    for (std::size_t i = 0; i < c.params().size(); ++i) {
      if (c.program.type(c.params()[i]).pointer && c.bindings[i].buffer == b)
        lowest = std::min(lowest, c.bindings[i].offset);
    }
    return -(lowest & -256);
  }

  std::string buffer_source(std::size_t b) const {
    const auto [dtype, size] = c.buffers[b];
    const std::string name = buffer_name(c, b);
    const std::vector<Bits>& data = c.inputs[0].buffers[b];
    const std::string output = fmt::format("np.full({}, {}, {})  # a marker", size,
                                           bits_text(dtype, initial_bits(c, 0, {b, 0})), bits_dtype(dtype));
    std::string text = fmt::format("    {} = {}\n", name, data.empty() ? output : array_source(dtype, data));
    if (padding != 0) text += fmt::format("    {0} = padded({0})\n", name);
    if (launches) text += fmt::format("    {0} = to_device({0})\n", name);
    if (const std::int64_t gap = gap_before(b); gap != 0)
      text += fmt::format("    whole_{0}, {0} = at_far_end({0}, {1})\n", name, launches ? gap * size_of(dtype) : gap);
    return text;
  }

  std::string argument(std::size_t i) const {
    const Type& type = c.program.type(c.params()[i]);
    if (!type.pointer) return python_literal(type.dtype, c.inputs[0].scalars[i]);
    const std::int64_t size = size_of(type.dtype);
    const std::int64_t gap = gap_before(c.bindings[i].buffer);
    const std::int64_t offset = gap + c.bindings[i].offset + static_cast<std::int64_t>(padding) / size;
    const std::string name = (gap == 0 ? "" : "whole_") + buffer_name(c, c.bindings[i].buffer);
    const std::string slice = offset == 0 ? "" : fmt::format("[{}:]", offset);
    const std::string_view dtype = type.dtype == DType::I1 ? "bool" : format_of(type.dtype).spelling.substr(3);
    const std::int64_t address = offset * size % 16;
    if (interprets) return fmt::format("Tensor({}{}, \"{}\")", name, slice, dtype);
    if (compiles && host_descriptors(c.program).contains(i)) return fmt::format("Pointer(tl.{})", dtype);
    if (compiles) return fmt::format("Pointer(\"{}\"{})", dtype, address == 0 ? "" : fmt::format(", {}", address));
    if (kFp8.has(type.dtype)) return fmt::format("triton.reinterpret({}{}, tl.{})", name, slice, dtype);
    return fmt::format("{}.view(torch.{}){}", name, dtype, slice);
  }

  std::string launch() const {
    std::vector<std::string> arguments(c.params().size());
    for (std::size_t i = 0; i < arguments.size(); ++i) arguments[i] = argument(i);
    // triton-ascend chooses these by itself where it detects a 950, which its release 3.2.0 never does.
    const bool is_950 = for_npu && (arch.chip.starts_with("Ascend950") || arch.chip.starts_with("Ascend910_95"));
    for (const std::string_view option : {"compile_on_910_95=True", "enable_select_analysis=True", "multibuffer=False",
                                          "enable_auto_bind_sub_block=False"}) {
      if (is_950 && !c.options.tuning.starts_with(option.substr(0, option.find('=')))) arguments.emplace_back(option);
    }
    if (compiles) arguments.emplace_back("grid=(1,), warmup=True");
    const std::string call = launch_source(c, arguments);
    return compiles ? "kernel.run" + call.substr(call.find("](") + 1) : call;
  }
};

}  // namespace

std::string reproducer(const FindingReport& report, ScriptForm form) {
  const Case& c = report.failing.c;
  const Failure& failure = report.failing.failure;
  const bool interprets = is_interpreter(report.failing.backend);
  const Script script{c, report.arch, padding_for(c, failure), interprets, !interprets && failure.is_in_compiler()};
  std::string buffers;
  std::vector<std::string> after;
  std::vector<std::string> guarded;  // the bytes of the buffers that are not compared whole
  for (std::size_t b = 0; b < c.buffers.size() && !script.compiles; ++b) {
    buffers += script.buffer_source(b);
    const std::string on_host = buffer_name(c, b) + (script.launches ? ".cpu().numpy()" : "");
    after.push_back(fmt::format("{}.view({})", on_host, bits_dtype(c.buffers[b].dtype)));
    if (failure.kind == FailureKind::StrayWrite && (!failure.mismatch || b != failure.mismatch->buffer))
      guarded.push_back(on_host + ".view(np.uint8)");
  }
  std::string version = report.toolchain.triton_version;
  std::erase_if(version, [](unsigned char each) { return std::isalnum(each) == 0 && each != '.' && each != '+'; });
  const bool has_descriptor = std::ranges::any_of(list_statements(c.program),
                                                  [](const Statement* s) { return is_op<"make_descriptor">(s->op); });
  const bool is_sparse = std::ranges::any_of(c.bindings, [](const Binding& each) { return each.offset < 0; });
  Values values{{"version", verbatim(version)},
                {"interpret", interprets ? "1" : "0"},
                {"interprets", interprets},
                {"compiles", script.compiles},
                {"compiles_for_npu", script.compiles && script.for_npu},
                {"launches", script.launches},
                {"launches_on_gpu", script.launches && !script.for_npu},
                {"launches_on_npu", script.launches && script.for_npu},
                {"device", script.for_npu ? "npu" : "cuda"},
                {"arch", script.for_npu ? Values(report.arch.chip) : Values(report.arch.capability)},
                {"warp_size", script.for_npu ? 0 : 32},
                {"switches_checks_on", interprets && c.options.debug},
                {"sanitize_overflow", verbatim(c.options.sanitize_overflow ? "True" : "False")},
                {"allocates", has_descriptor && script.launches && !script.for_npu},
                {"has_host_descriptor", !host_descriptors(c.program).empty()},
                {"has_sparse_buffer", is_sparse && !script.compiles},
                {"pads", script.padding != 0},
                {"padding", script.padding},
                {"marker", verbatim(fmt::format("{:#x}", kMarker))},
                {"kernel_imports", verbatim(indent(kernel_imports(c), "    "))},
                {"kernel", verbatim(kernel_functions(c))},
                {"buffers", verbatim(buffers)},
                {"launch", verbatim(script.launch())},
                {"guarded", verbatim(guarded.empty() ? "" : fmt::format("[{}]", fmt::join(guarded, ", ")))}};
  const Expectation expected = expect(c, 0, accuracy_of(report.failing.backend, c.options));
  values.update(memory_check(c, expected, script.compiles ? Failure() : failure, script.padding, after));
  values.update(verdict_values(failure, expected.traps));
  values.update(repeat_values(report.finding.failure_rate, script.launches));
  const bool is_test = form == ScriptForm::Pytest;
  values["is_test"] = is_test;
  if (is_test) values["searches"] = false;
  return render("repro.py", values);
}

}  // namespace tridiff
