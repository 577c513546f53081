// repro.py. Text from a compiler enters it only through python_string().
#include <algorithm>
#include <cmath>

#include "backends/core/image.h"
#include "kernel/edits/edit.h"
#include "kernel/printing/source.h"
#include "kernel/program/op.h"
#include "oracles/signature.h"
#include "reports/finding/folder.h"
#include "reports/finding/python_data.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

enum class Way : std::uint8_t { Interpret, Compile, Launch };

// JSON's strings are Python's too.
std::string python_string(std::string_view text) { return json_text(text); }

std::string_view long_name(DType type) { return type == DType::I1 ? "bool" : format_of(type).spelling.substr(3); }

constexpr std::string_view kHostTensor = R"(class Tensor:
    """As much of a tensor as Triton needs, so that PyTorch is not."""

    def __init__(self, array, dtype):
        self.array, self.dtype, self.device = array, collections.UserString(dtype), "cpu"

    def data_ptr(self):
        return self.array.ctypes.data

    def itself(self, *args, **kwargs):
        return self

    cpu = to = copy_ = set_ = new_empty = untyped_storage = storage_offset = size = stride = itself
    data = property(itself)
)";

constexpr std::string_view kPointer = R"(class Pointer:
    """As much of a tensor as compiling needs: its type and its alignment."""

    def __init__(self, dtype, address=0):
        self.dtype, self.address = dtype, address

    def data_ptr(self):
        return self.address
)";

constexpr std::string_view kToDevice = R"(def to_device(array):
    return torch.from_numpy(array.view(np.uint8)).to("{}")
)";

constexpr std::string_view kPadded = R"(def padded(array):
    """With {0} marker bytes on each side, in which a stray access shows."""
    return np.pad(array.view(np.uint8), {0}, constant_values={1:#x}).view(array.dtype)
)";

constexpr std::string_view kStrayed = R"(for array in ({0},):
    data = {1}
    if (data[:{2}] != {3:#x}).any() or (data[-{2}:] != {3:#x}).any():
        print("a write went outside its buffer")
        return False
)";

constexpr std::string_view kFarOnHost = R"(def at_far_end(array, gap):
    """A buffer that ends with the array, and the array in there. Nothing before it is touched."""
    whole = np.empty(gap + array.size, array.dtype)
    whole[gap:] = array
    return whole, whole[gap:]
)";

constexpr std::string_view kFarOnDevice = R"(def at_far_end(data, gap):
    """A buffer that ends with these bytes, and the bytes in there. Nothing before them is touched."""
    whole = torch.empty(gap + len(data), dtype=torch.uint8, device=data.device)
    whole[gap:] = data
    return whole, whole[gap:]
)";

constexpr std::string_view kAllocator =
    "triton.set_allocator(lambda size, alignment, stream: torch.empty(size, dtype=torch.int8, device=\"cuda\"))\n";

constexpr std::string_view kNoDriver = R"(triton.runtime.driver.set_active(  # compile without a GPU
    types.SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: triton.backends.compiler.GPUTarget("cuda", {}, 32),
    )
)
)";

constexpr std::string_view kNoNpu =
    R"(if package := importlib.util.find_spec("ascendnpuir"):  # it has bishengir-compile
    os.environ["PATH"] += os.pathsep + os.path.join(os.path.dirname(package.origin), "bin")
triton.runtime.driver.set_active(  # compile without an NPU
    types.SimpleNamespace(
        get_current_device=lambda: 0,
        get_current_stream=lambda device: 0,
        get_current_target=lambda: triton.backends.compiler.GPUTarget("npu", "{0}", 0),
    )
)
compiler = triton.backends.backends["ascend"].compiler.add_stages.__globals__
compiler["NPUUtils"] = lambda: types.SimpleNamespace(get_arch=lambda: "{0}")
try:
    {1}
except Exception as error:
    # Without CANN it gets as far as looking for hivmc, which is not the bug.
    tool = error.__context__
    said = getattr(tool, "stderr", b"")
    errors = said.count(b"error: ") - said.count(b"error: External hivmc")
    if b"Cannot find hivmc" not in said or tool.returncode < 0 or errors:
        raise
return True
)";

constexpr std::string_view kChecksOn =
    R"(builder = triton.runtime.interpreter.interpreter_builder  # it ignores debug=True
builder.options = dataclasses.replace(builder.options, debug=True, sanitize_overflow={})
)";

constexpr std::string_view kScript = R"("""Shows a bug in Triton {version}.

Exits 1 while the bug is there, 0 when it is gone, and 125 when it cannot tell, as `git bisect run` expects.
"""

{imports}

os.environ["TRITON_INTERPRET"] = "{interpret}"
try:
{libraries}except Exception as error:
    print(f"cannot tell: {{error}}")
    sys.exit(125)


{kernel}

{helpers}

def works():
{body}

def main():
    # In a process of its own, which may crash, and with an empty cache.
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, __file__, "--child"]
        environment = dict(os.environ, TRITON_CACHE_DIR=cache)
        try:
            child = subprocess.run(command, env=environment, capture_output=True, text=True, errors="replace", timeout={timeout})
        except subprocess.TimeoutExpired:
            return {on_timeout}
    output = child.stdout + child.stderr
    print(output[:4000], end="")
{verdict}

if __name__ == "__main__":
    if "--child" in sys.argv:
        sys.exit(0 if {call} else 3)
    status = main()
    print({{0: "the bug is gone", 1: "the bug is there", 125: "cannot tell"}}[status])
    sys.exit(status)
)";

// The longest run of the signature's words that the log has to the letter.
std::string literal_symptom(const Failure& failure) {
  const std::vector<std::string_view> words = split(failure.signature, " ");
  std::string_view best;
  for (auto first = words.begin(); first != words.end(); ++first) {
    for (auto last = first; last != words.end(); ++last) {
      const std::string_view run(first->begin(), last->end());
      if (run.size() > best.size() && failure.log.find(run) != std::string::npos) best = run;
    }
  }
  return std::string(best);
}

std::string verdict_source(const Failure& failure, const Traps& traps, Way way) {
  if (failure.kind == FailureKind::OverflowCheck) {
    std::vector<std::string> messages;
    std::ranges::transform(traps.possible, std::back_inserter(messages), python_string);
    const std::string finished =
        fmt::format("if child.returncode == 0:\n    return {}\n", traps.certain ? "1  # it must trap" : "0");
    // Only the kernel's own checks count, and no assertion in the compiler or in PyTorch.
    const std::string_view trap = way == Way::Interpret ? R"(in create_assert\n(?: .*\n)*AssertionError: (.*))"
                                                        : R"(thread: \[.*\] Assertion `(.*)` failed)";
    return finished + fmt::format(R"py(traps = re.findall(r"{}", output)
if not traps:
    return 125
return 0 if all(message in [{}] for message in traps) else 1
)py",
                                  trap, fmt::join(messages, ", "));
  }
  if (failure.kind != FailureKind::CompileCrash && failure.kind != FailureKind::Fault)
    return "return {0: 0, 3: 1}.get(child.returncode, 125)\n";
  const std::string symptom = literal_symptom(failure);
  const bool says_nothing =
      failure.signature.starts_with("the process ended") || failure.signature.starts_with("a crash in ");
  // Python's words for the end of a program that Triton ran.
  const std::string shows =
      says_nothing && !failed_tool(failure.log).empty() ? R"(re.search("died with|returned non-zero", output))"
      : symptom.empty() || failure.signature.starts_with("the process ended") ? "child.returncode < 0"
                                                                              : python_string(symptom) + " in output";
  return fmt::format("if child.returncode == 0:\n    return 0\nreturn 1 if {} else 125\n", shows);
}

// The wrong value may be a guard band's. Reduction then leaves only zeros in the buffer that was missed, and
// zeros are what fresh memory around it would hold.
bool may_read_guard(const Case& c, const Failure& failure) {
  if (failure.kind != FailureKind::WrongResult || !failure.mismatch) return false;
  const auto is_blank = [](const std::vector<Bits>& data) {
    return !data.empty() && std::ranges::count(data, 0) == std::ssize(data);
  };
  const auto reads = [](const Statement* statement) { return statement->op->reads_memory; };
  return std::ranges::any_of(c.inputs[0].buffers, is_blank) && std::ranges::any_of(list_statements(c.program), reads);
}

std::size_t padding_for(const Case& c, const Failure& failure) {
  if (failure.kind != FailureKind::StrayWrite) return may_read_guard(c, failure) ? ImageLayout::kGuard : 0;
  // A write that was seen in one buffer may have come from any other, as far away as the backend had put them.
  constexpr std::size_t kMost = std::size_t{1} << 24;
  return c.buffers.size() == 1 ? ImageLayout::kGuard : std::min(ImageLayout(c).size(), kMost);
}

class Script {
 public:
  explicit Script(const FindingReport& report)
      : dossier_(report),
        c_(report.failing.c),
        failure_(report.failing.failure),
        expected_(expect(c_, 0)),
        padding_(padding_for(c_, failure_)) {
    way_ = report.failing.backend == "interpreter" ? Way::Interpret
           : failure_.is_in_compiler()             ? Way::Compile
                                                   : Way::Launch;
  }

  std::string write() const {
    const double rate = dossier_.finding.failure_rate;
    std::string helpers = way_ == Way::Launch ? fmt::format(kToDevice, device())
                                              : std::string(way_ == Way::Interpret ? kHostTensor : kPointer);
    if (padding_ != 0) helpers += "\n\n" + fmt::format(kPadded, padding_, kMarker);
    if (way_ != Way::Compile && std::ranges::any_of(c_.bindings, [](const Binding& each) { return each.offset < 0; }))
      helpers += fmt::format("\n\n{}", way_ == Way::Launch ? kFarOnDevice : kFarOnHost);
    std::string version = dossier_.toolchain.triton_version;
    std::erase_if(version, [](unsigned char c) { return std::isalnum(c) == 0 && c != '.' && c != '+'; });
    return fmt::format(
        kScript, fmt::arg("version", version), fmt::arg("imports", imports()),
        fmt::arg("interpret", way_ == Way::Interpret ? 1 : 0), fmt::arg("libraries", indent(libraries(), "    ")),
        fmt::arg("kernel", kernel_functions(c_)), fmt::arg("helpers", helpers),
        fmt::arg("body", indent(body(), "    ")), fmt::arg("timeout", failure_.kind == FailureKind::Hang ? 60 : 600),
        fmt::arg("on_timeout", failure_.kind == FailureKind::Hang ? 1 : 125),
        fmt::arg("verdict", indent(verdict_source(failure_, expected_.traps, way_), "    ")),
        fmt::arg("call",
                 rate == 1 ? "works()" : fmt::format("all(works() for _ in range({:.0f}))", std::ceil(100 / rate))));
  }

 private:
  bool switches_checks_on() const { return way_ == Way::Interpret && c_.options.debug; }

  bool is_ascend() const { return way_ != Way::Interpret && dossier_.arch.is_ascend(); }
  std::string_view device() const { return is_ascend() ? "npu" : "cuda"; }

  // With what the fork chooses by itself where it detects a 950, which 3.2.0 never does.
  std::string launch_line(const std::vector<std::string>& arguments) const {
    std::string launch = launch_source(c_, arguments);
    const std::string& chip = dossier_.arch.chip;
    if (!is_ascend() || (!chip.starts_with("Ascend950") && !chip.starts_with("Ascend910_95"))) return launch;
    launch.pop_back();
    for (const std::string_view option : {"compile_on_910_95=True", "enable_select_analysis=True", "multibuffer=False",
                                          "enable_auto_bind_sub_block=False"}) {
      if (!c_.options.tuning.starts_with(option.substr(0, option.find('='))))
        launch += fmt::format("{}{}", launch.ends_with('(') ? "" : ", ", option);
    }
    return launch + ")";
  }

  std::string imports() const {
    const bool searches = failure_.kind == FailureKind::OverflowCheck || !failed_tool(failure_.log).empty();
    return fmt::format("{}{}{}import os\n{}import subprocess\nimport sys\nimport tempfile{}",
                       way_ == Way::Interpret ? "import collections\n" : "",
                       switches_checks_on() ? "import dataclasses\n" : "",
                       way_ == Way::Compile && is_ascend() ? "import importlib.util\n" : "",
                       searches ? "import re\n" : "", way_ == Way::Compile ? "\nimport types" : "");
  }

  std::string libraries() const {
    return fmt::format("{}{}{}", way_ == Way::Compile ? "" : "import numpy as np\n",
                       way_ != Way::Launch ? ""
                       : is_ascend()       ? "import torch\nimport torch_npu\n"
                                           : "import torch\n",
                       kernel_imports(c_));
  }

  // In elements: 0 unless the buffer is sparse, and a multiple of 256 bytes.
  std::int64_t gap_before(std::size_t b) const {
    std::int64_t lowest = 0;
    for (std::size_t i = 0; i < c_.params().size(); ++i) {
      if (c_.program.type(c_.params()[i]).pointer && c_.bindings[i].buffer == b)
        lowest = std::min(lowest, c_.bindings[i].offset);
    }
    return -(lowest & -256);
  }

  std::string buffer_source(std::size_t b) const {
    const Buffer& buffer = c_.buffers[b];
    const std::string name = buffer_name(c_, b);
    const std::vector<Bits>& data = c_.inputs[0].buffers[b];
    std::string text = data.empty()
                           ? fmt::format("{} = np.full({}, {}, {})  # a marker\n", name, buffer.size,
                                         bits_text(buffer.dtype, initial_bits(c_, 0, {b, 0})), bits_dtype(buffer.dtype))
                           : array_source(name, buffer.dtype, data);
    if (padding_ != 0) text += fmt::format("{0} = padded({0})\n", name);
    if (way_ == Way::Launch) text += fmt::format("{0} = to_device({0})\n", name);
    if (const std::int64_t gap = gap_before(b); gap != 0)
      text += fmt::format("whole_{0}, {0} = at_far_end({0}, {1})\n", name,
                          way_ == Way::Launch ? gap * size_of(buffer.dtype) : gap);
    return text;
  }

  std::string argument(std::size_t i) const {
    const Type& type = c_.program.type(c_.params()[i]);
    if (!type.pointer) return python_literal(type.dtype, c_.inputs[0].scalars[i]);
    const std::int64_t size = size_of(type.dtype);
    const std::int64_t gap = gap_before(c_.bindings[i].buffer);
    const std::int64_t offset = gap + c_.bindings[i].offset + static_cast<std::int64_t>(padding_) / size;
    const std::string name = (gap == 0 ? "" : "whole_") + buffer_name(c_, c_.bindings[i].buffer);
    const std::string slice = offset == 0 ? "" : fmt::format("[{}:]", offset);
    const std::string_view dtype = long_name(type.dtype);
    if (way_ == Way::Interpret) return fmt::format("Tensor({}{}, \"{}\")", name, slice, dtype);
    if (way_ == Way::Compile)
      return fmt::format("Pointer(\"{}\"{})", dtype,
                         offset * size % 16 == 0 ? "" : fmt::format(", {}", offset * size % 16));
    if (kFp8.has(type.dtype)) return fmt::format("triton.reinterpret({}{}, tl.{})", name, slice, dtype);
    return fmt::format("{}.view(torch.{}){}", name, dtype, slice);
  }

  std::string other_paddings_check() const {
    std::vector<std::string> names;
    for (std::size_t b = 0; b < c_.buffers.size(); ++b) {
      if (!failure_.mismatch || b != failure_.mismatch->buffer) names.push_back(buffer_name(c_, b));
    }
    return fmt::format(kStrayed, fmt::join(names, ", "),
                       way_ == Way::Launch ? "array.cpu().numpy()" : "array.view(np.uint8)", padding_, kMarker);
  }

  std::string body() const {
    std::vector<std::string> arguments;
    arguments.reserve(c_.params().size());
    for (std::size_t i = 0; i < c_.params().size(); ++i) arguments.push_back(argument(i));
    const std::string launch = launch_line(arguments);
    if (way_ == Way::Compile) {
      const std::string_view inside = std::string_view(launch).substr(launch.find("](") + 2);
      const std::string compile = fmt::format("kernel.run({}{}grid=(1,), warmup=True)",
                                              inside.substr(0, inside.size() - 1), inside.size() > 1 ? ", " : "");
      return is_ascend() ? fmt::format(kNoNpu, dossier_.arch.chip, compile)
                         : fmt::format(kNoDriver, dossier_.arch.capability) + compile + "\nreturn True\n";
    }
    std::string text =
        switches_checks_on() ? fmt::format(kChecksOn, c_.options.sanitize_overflow ? "True" : "False") : "";
    const bool describes = std::ranges::any_of(list_statements(c_.program),
                                               [](const Statement* s) { return s->op->name == "make_descriptor"; });
    if (describes && way_ == Way::Launch && !is_ascend()) text += kAllocator;
    for (std::size_t b = 0; b < c_.buffers.size(); ++b) text += buffer_source(b);
    text += launch + (way_ == Way::Launch ? fmt::format("\ntorch.{}.synchronize()\n", device()) : "\n");
    if (failure_.kind == FailureKind::StrayWrite && c_.buffers.size() > 1) text += other_paddings_check();
    return text + check_source(c_, expected_, failure_, padding_, [&](std::size_t b) {
             return fmt::format("{}{}.view({})", buffer_name(c_, b), way_ == Way::Launch ? ".cpu().numpy()" : "",
                                bits_dtype(c_.buffers[b].dtype));
           });
  }

  const FindingReport& dossier_;
  const Case& c_;
  const Failure& failure_;
  Expectation expected_;
  std::size_t padding_;
  Way way_;
};

}  // namespace

std::string reproducer(const FindingReport& report) { return Script(report).write(); }

}  // namespace tridiff
