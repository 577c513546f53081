// tridiff._native, which the Python package re-exports. tridiff/_native.pyi has its types.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <cstring>
#include <future>
#include <thread>

#include "fuzzers/guidance/steering.h"
#include "harness/capture/case_files.h"
#include "harness/python/arrays.h"
#include "harness/python/runner.h"
#include "kernel/case_file/case_file.h"
#include "kernel/ops/casts.h"
#include "kernel/printing/source.h"
#include "reports/site/overview.h"
#include "support/error.h"

namespace tridiff {
namespace {

namespace fs = std::filesystem;
using namespace py::literals;

// Messages quote files and compilers, which need not write UTF-8.
py::str text_of(std::string_view text) { return py::bytes(text).attr("decode")("utf-8", "backslashreplace"); }

Case load(const fs::path& path) { return load_case(case_file_in(path)); }

Case generate_case(const py::object& seed, const py::object& index, const std::string& profile,
                   const py::object& input_sets, const std::string& arch) {
  const auto campaign = integer_of<std::uint64_t>("seed", seed, 0, UINT64_MAX);
  const auto nth = integer_of<std::uint64_t>("index", index, 0, UINT64_MAX);
  const GeneratorSettings settings{portable_target(Arch::parse(arch)), parse_profile(profile),
                                   integer_of<std::uint64_t>("input_sets", input_sets, 1, kMostGeneratedSets)};
  const py::gil_scoped_release unlocked;
  return campaign_case(settings, campaign, nth);
}

// pip puts share/ under the prefix that also holds the module, but how far up depends on the scheme.
Installation this_installation() {
  const auto module = fs::absolute(py::module_::import("tridiff._native").attr("__file__").cast<fs::path>());
  for (Installation above{module.parent_path()}; above.prefix.has_relative_path();
       above.prefix = above.prefix.parent_path()) {
    if (fs::exists(above.worker("probe.py"))) return above;
  }
  throw CannotTest("there is no share/tridiff in a folder above {}; install tridiff again", module.string());
}

// Python runs its signal handlers only in its own thread, so the work gets another. If a handler raises, work that
// does not end soon after `cancel` is left to end by itself; it must therefore own all that it uses.
template <typename Value>
Value interruptibly(const std::function<Value()>& work, const std::function<void()>& cancel) {
  using namespace std::chrono_literals;
  std::packaged_task<Value()> task(work);
  std::future<Value> result = task.get_future();
  std::thread(std::move(task)).detach();
  const auto ends_within = [&](std::chrono::milliseconds time) {
    const py::gil_scoped_release unlocked;
    return result.wait_for(time) == std::future_status::ready;
  };
  while (!ends_within(50ms)) {
    if (PyErr_CheckSignals() == 0) continue;
    cancel();
    ends_within(2s);
    throw py::error_already_set();
  }
  return result.get();
}

using Names = std::optional<std::vector<std::string>>;

// A call that is under way keeps the workers, even if another thread closes this.
class OpenRunner {
 public:
  OpenRunner(const Names& backends, const std::optional<fs::path>& toolchain, const std::optional<std::string>& arch,
             const std::vector<fs::path>& known) {
    if (backends && backends->empty()) throw BadInput("backends is empty; pass None for the default ones");
    const TestbedSettings settings{
        .installation = this_installation(),
        .toolchain = toolchain ? *toolchain : py::module_::import("sys").attr("executable").cast<fs::path>(),
        .backends = backends.value_or(std::vector<std::string>()),
        .arch = arch.value_or("")};
    const auto start = [settings, places = std::vector<std::string>(known.begin(), known.end())] {
      return std::make_shared<Runner>(
          settings, places.empty() ? std::vector<KnownIssue>() : load_known_issues(settings.installation, places));
    };
    runner_ = interruptibly<std::shared_ptr<Runner>>(start, [] {});
  }

  std::vector<std::string> backends() const { return open()->backends(); }
  RunResult run(const Case& c) const {
    const std::shared_ptr<Runner> runner = open();
    // The thread must not be the last to let go of the workers, or they would outlive close().
    const auto work = [weak = std::weak_ptr(runner), c] { return std::shared_ptr(weak)->run(c); };
    return interruptibly<RunResult>(work, [&] { runner->cancel(); });
  }
  void close() { runner_.reset(); }

 private:
  const std::shared_ptr<Runner>& open() const {
    if (!runner_) throw BadInput("the runner is closed");
    return runner_;
  }

  std::shared_ptr<Runner> runner_;
};

RunResult run(const Case& c, const Names& backends, const std::optional<fs::path>& toolchain,
              const std::optional<std::string>& arch, const std::vector<fs::path>& known) {
  return OpenRunner(backends, toolchain, arch, known).run(c);
}

py::dict outputs_of(const RunResult& result, const std::string& backend, const py::object& set) {
  const std::vector<std::vector<Bits>> memory = result.memory(backend, set_of(result.c, set));
  py::dict arrays;
  for (std::size_t b = 0; b < memory.size(); ++b)
    arrays[py::str(buffer_name(result.c, b))] = array_of(result.c.buffers[b].dtype, memory[b]);
  return arrays;
}

using Patterns = py::array_t<Bits, py::array::c_style | py::array::forcecast>;

// A signed array as wide as the type holds its patterns as they lie in memory. In any other, a
// negative number is no pattern.
Patterns patterns_of(const py::object& given, DType type) {
  py::array array = py::module_::import("numpy").attr("asarray")(given);
  if (array.size() == 0) return array;
  const std::string dtype = py::str(array.dtype());
  if (array.dtype().kind() == 'f') {
    throw BadInput("convert takes bit patterns, not {} values; pass an array of them as array.view('uint{}')", dtype,
                   8 * array.itemsize());
  }
  if (std::string_view("uib").find(array.dtype().kind()) == std::string_view::npos) {
    throw BadInput("convert takes bit patterns as integers of at most 64 bits, not an array of {}", dtype);
  }
  if (array.dtype().kind() == 'i' && 8 * array.itemsize() == width_of(type)) {
    return array.attr("astype")(fmt::format("uint{}", width_of(type)));
  }
  for (const char* const end : {"min", "max"}) {
    const py::int_ value = array.attr(end)().attr("item")();
    if (value < py::int_(0) || value > py::int_(all_ones(type))) {
      throw BadInput("{} is not a bit pattern of {}, whose patterns go from 0 to {:#x}",
                     std::string(py::str("{:#x}").format(value)), name_of(type), all_ones(type));
    }
  }
  return array;
}

py::array convert_array(const py::object& bits, const std::string& source, const std::string& target,
                        const std::string& rounding_name) {
  const DType from = parse_dtype(source);
  const DType to = parse_dtype(target);
  const Rounding rounding = parse_rounding(rounding_name);
  if (from != to && !is_conversion(from, to, rounding)) {
    throw BadInput("Triton has no conversion from {} to {}{}", source, target,
                   is_conversion(from, to, Rounding::NearestEven)
                       ? " with rounding 'rtz', which is only for a float to a narrower float"
                       : "; convert to fp32 first");
  }
  const Patterns patterns = patterns_of(bits, from);
  py::array results(patterns_dtype(to), std::vector(patterns.shape(), patterns.shape() + patterns.ndim()));
  const std::span in(patterns.data(), static_cast<std::size_t>(patterns.size()));
  auto* const out = static_cast<char*>(results.mutable_data());
  const auto size = static_cast<std::size_t>(size_of(to));
  {
    const py::gil_scoped_release unlocked;
    for (std::size_t i = 0; i < in.size(); ++i) {
      const Allowed allowed = from == to ? Allowed::exact(in[i]) : convert(from, in[i], to, rounding);
      if (allowed.is_unknown()) {
        throw BadInput("converting {} from {} to {} has no defined result (element {} of the flattened array)",
                       describe(from, in[i]), source, target, i);
      }
      const Bits result = example_of(to, allowed);
      static_assert(std::endian::native == std::endian::little);
      std::memcpy(out + i * size, &result, size);
    }
  }
  return results;
}

void define_errors(py::module_& m) {
  py::exception<BadInput>(m, "BadInput", PyExc_ValueError).doc() = "A case or an argument is not valid.";
  py::exception<CannotTest>(m, "CannotTest", PyExc_RuntimeError).doc() =
      "A backend is missing, the toolchain is broken or a file cannot be written.";
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    const auto raise = [](const char* name, const std::exception& error) {
      py::set_error(py::module_::import("tridiff._native").attr(name), text_of(error.what()));
    };
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const BadInput& error) {
      raise("BadInput", error);
    } catch (const CannotTest& error) {
      raise("CannotTest", error);
    } catch (const Cancelled& error) {
      raise("CannotTest", error);
    } catch (const std::system_error& error) {
      raise("CannotTest", error);
    }
  });
}

void define_case(py::module_& m) {
  const auto grid = [](const Case& c) { return py::make_tuple(c.grid[0], c.grid[1], c.grid[2]); };
  const auto options = [](const Case& c) {
    py::dict all("num_warps"_a = c.options.num_warps, "num_stages"_a = c.options.num_stages,
                 "enable_fp_fusion"_a = c.options.fp_fusion, "debug"_a = c.options.debug,
                 "sanitize_overflow"_a = c.options.sanitize_overflow);
    // Not every release knows these.
    if (!c.options.flush_to_zero) all["enable_reflect_ftz"] = false;
    if (c.options.num_ctas != 1) all["num_ctas"] = c.options.num_ctas;
    if (c.options.maxnreg != 0) all["maxnreg"] = c.options.maxnreg;
    return all;
  };
  const auto repr = [](const Case& c) {
    return fmt::format("<tridiff.Case kernel[{}]({}), input_sets={}>", fmt::join(c.grid, ", "),
                       fmt::join(param_names(c), ", "), c.inputs.size());
  };
  py::class_<Case>(m, "Case", py::is_final(), "A program, how it is launched, and its input sets. It never changes.")
      .def_static("load", load, "path"_a, "Read a case file, or the one in a finding's folder.")
      .def_static("parse", parse_case, "text"_a, "Read the text of a case file.")
      .def("save", save_case, "path"_a, "Write the case file, replacing it in one step.")
      .def("text", case_text, "The text of the case file.")
      .def("source", kernel_source, "A Python module that defines the Triton function `kernel`.")
      .def("inputs", inputs_of, "input_set"_a = 0, "The scalars and the input buffers of an input set, by name.")
      .def("with_inputs", with_inputs,
           "The same program with an input set for each mapping. What one leaves out stays as in input set 0.")
      .def("expected", expected_of, "input_set"_a = 0,
           "The model's result for each buffer that is written, masked where it allows more than one.")
      .def_property_readonly("grid", grid, "The number of programs along each axis.")
      .def_property_readonly(
          "input_sets", [](const Case& c) { return c.inputs.size(); }, "How many input sets it has.")
      .def_property_readonly("params", param_names, "The names of the kernel's parameters.")
      .def_property_readonly("options", options, "The launch options, by Triton's names.")
      .def_readonly("note", &Case::note, "Where it came from.")
      .def("__repr__", repr)
      .def(py::pickle([](const Case& c) { return case_text(c); },
                      [](const std::string& text) { return parse_case(text); }));
}

void define_result(py::module_& m) {
  py::class_<RunFailure>(m, "Failure", py::is_final(), "The first thing that one backend got wrong.")
      .def_readonly("backend", &RunFailure::backend)
      .def_readonly("kind", &RunFailure::kind, "'wrong-result', 'compile-crash', 'fault', ...")
      .def_readonly("known", &RunFailure::known, "The id of the known issue that accounts for it, or None.")
      .def_property_readonly("explanation", [](const RunFailure& f) { return text_of(f.explanation); })
      .def("__repr__",
           [](const RunFailure& f) { return fmt::format("<tridiff.Failure {} on {}>", f.kind, f.backend); });
  py::class_<RunSkip>(m, "Skip", py::is_final(), "A backend that could not take the case.")
      .def_readonly("backend", &RunSkip::backend)
      .def_property_readonly("reason", [](const RunSkip& s) { return text_of(s.reason); })
      .def("__repr__",
           [](const RunSkip& s) { return text_of(fmt::format("<tridiff.Skip on {}: {}>", s.backend, s.reason)); });
  py::class_<RunResult>(m, "Result", py::is_final(), "What run() found. It is true if the case passed.")
      .def_property_readonly("passed", &RunResult::passed,
                             "No backend failed, and one checked the output, unless all only compile.")
      .def_readonly("backends", &RunResult::backends, "The backends that were tried.")
      .def_readonly("failures", &RunResult::failures)
      .def_readonly("skips", &RunResult::skips)
      .def("outputs", outputs_of, "backend"_a, "input_set"_a = 0, "Every buffer as the backend left it, by name.")
      .def("__bool__", &RunResult::passed)
      .def("__repr__", [](const RunResult& r) {
        return py::str("<tridiff.Result passed={}, backends={}, failures={}, skips={}>")
            .format(r.passed(), r.backends, r.failures, r.skips);
      });
}

void define_runner(py::module_& m) {
  py::class_<OpenRunner>(m, "Runner", py::is_final(), "Workers that stay, to run many cases on. A context manager.")
      .def(py::init<const Names&, const std::optional<fs::path>&, const std::optional<std::string>&,
                    const std::vector<fs::path>&>(),
           "backends"_a = py::none(), "toolchain"_a = py::none(), "arch"_a = py::none(), "known"_a = py::tuple())
      .def_property_readonly("backends", &OpenRunner::backends)
      .def("run", &OpenRunner::run, "case"_a, "Run all input sets and judge the outcomes by the model.")
      .def("close", &OpenRunner::close, "End the workers.")
      .def("__enter__", [](const py::object& self) { return self; })
      .def("__exit__", [](OpenRunner& self, const py::args&) { self.close(); });
}

void define_module(py::module_& m) {
  m.attr("__version__") = TRIDIFF_VERSION;
  define_errors(m);
  define_case(m);
  define_result(m);
  define_runner(m);
  for (const char* const name : {"BadInput", "CannotTest", "Case", "Failure", "Skip", "Result", "Runner"}) {
    m.attr(name).attr("__module__") = "tridiff";
  }
  m.def("load", load, "path"_a, "Read a case file, or the one in a finding's folder.");
  m.def("generate", generate_case, "seed"_a, "index"_a = 0, "profile"_a = "default",
        "input_sets"_a = GeneratorSettings().input_sets, "arch"_a = "sm_90",
        "The case that `tridiff gen` writes for the same options.");
  m.def("show", annotated_source, "case"_a, "The case as Triton source, as `tridiff show` prints it.");
  m.def("run", run, "case"_a, "backends"_a = py::none(), "toolchain"_a = py::none(), "arch"_a = py::none(),
        "known"_a = py::tuple(),
        "Run all input sets and judge the outcomes by the model.\n\n"
        "The default backends are the interpreter and the device, or cuda-sim where there is none.\n"
        "The toolchain is the Python whose Triton is tested, by default this one.");
  m.def("executable", [] { return this_installation().prefix / "bin" / "tridiff"; });
  m.def("find_cases", [](const fs::path& path) { return find_cases({path}); });
  m.def("results_json", [](const fs::path& folder) {
    const py::gil_scoped_release unlocked;
    return overview_json(read_overview(folder));
  });
  m.def("convert", convert_array, "bits"_a, "source"_a, "target"_a, "rounding"_a = "rtne",
        "Map bit patterns of one Triton type to those of another, as x.to(target) must.\n\n"
        "Returns an unsigned array of the target's width and the same shape.");
}

}  // namespace
}  // namespace tridiff

PYBIND11_MODULE(_native, m) { tridiff::define_module(m); }
