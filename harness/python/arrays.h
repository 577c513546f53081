// Buffers as NumPy arrays. Part of tridiff_module.cc: a second file with pybind11 would double its build.
#pragma once

#include <pybind11/numpy.h>

#include <algorithm>
#include <cstring>

#include "kernel/model/model.h"
#include "kernel/program/verify.h"
#include "support/error.h"

namespace tridiff {

namespace py = pybind11;

// Any Python or NumPy integer. pybind11's own refusal of one that is out of range would not say why.
template <typename Number>
Number integer_of(std::string_view name, const py::handle& given, Number least, Number most) {
  const py::int_ value = py::module_::import("operator").attr("index")(given);
  if (value < py::int_(least) || value > py::int_(most)) {
    throw BadInput("{} takes a whole number from {} to {}, not {}", name, least, most, std::string(py::repr(value)));
  }
  return value.cast<Number>();
}

inline std::size_t set_of(const Case& c, const py::handle& given) {
  return integer_of<std::size_t>("input_set", given, 0, c.inputs.size() - 1);
}

inline py::dtype patterns_dtype(DType type) { return py::dtype(fmt::format("uint{}", 8 * size_of(type))); }

// Bit patterns stand in for the formats that NumPy lacks.
inline py::dtype numpy_dtype(DType type) {
  if (type == DType::I1) return py::dtype("bool");
  if (type == DType::BF16 || kFp8.has(type)) return patterns_dtype(type);
  return py::dtype(std::string(format_of(type).spelling.substr(std::string_view("tl.").size())));
}

inline py::array array_of(DType type, const std::vector<Bits>& data) {
  const py::array_t<Bits> wide(std::ssize(data), data.data());
  return wide.attr("astype")(patterns_dtype(type)).attr("view")(numpy_dtype(type));
}

// Nothing is converted, since a rounding here would test other numbers than were meant.
inline std::vector<Bits> buffer_from(const py::handle& given, const std::string& name, const Buffer& buffer) {
  const py::array array = py::module_::import("numpy").attr("asarray")(given);
  if (!array.dtype().equal(numpy_dtype(buffer.dtype)) && !array.dtype().equal(patterns_dtype(buffer.dtype))) {
    throw BadInput("{} holds {}, and takes an array of {}, not of {}", name, name_of(buffer.dtype),
                   std::string(py::str(numpy_dtype(buffer.dtype))), std::string(py::str(array.dtype())));
  }
  if (array.size() != buffer.size) throw BadInput("{} has {} elements, not {}", name, buffer.size, array.size());
  const py::array_t<Bits, py::array::c_style | py::array::forcecast> wide =
      array.attr("ravel")().attr("view")(patterns_dtype(buffer.dtype));
  return {wide.data(), wide.data() + wide.size()};
}

inline py::dict inputs_of(const Case& c, const py::object& set) {
  const InputSet& input = c.inputs[set_of(c, set)];
  const std::vector<std::string> names = param_names(c);
  py::dict values;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Type& type = c.program.type(c.params()[i]);
    const std::size_t buffer = c.bindings[i].buffer;
    if (!type.pointer) {
      values[py::str(names[i])] = array_of(type.dtype, {input.scalars[i]}).attr("item")();
    } else if (!input.buffers[buffer].empty()) {
      values[py::str(buffer_name(c, buffer))] = array_of(type.dtype, input.buffers[buffer]);
    }
  }
  return values;
}

inline InputSet input_set_from(const Case& c, const py::dict& values) {
  const std::vector<std::string> names = param_names(c);
  const py::dict allowed = inputs_of(c, py::int_(0));
  InputSet input = c.inputs.front();
  for (const auto& [key, value] : values) {
    if (!allowed.contains(key)) {
      throw BadInput("the case has no input {}; its inputs are {}", std::string(py::repr(key)),
                     std::string(py::repr(py::list(allowed))));
    }
    const auto name = key.cast<std::string>();
    const auto i = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    const Type& type = c.program.type(c.params()[i]);
    if (type.pointer) {
      input.buffers[c.bindings[i].buffer] = buffer_from(value, name, c.buffers[c.bindings[i].buffer]);
    } else if (is_float(type.dtype)) {
      input.scalars[i] = encode(type.dtype, py::float_(py::reinterpret_borrow<py::object>(value)));
    } else if (is_signed(type.dtype)) {
      const auto most = static_cast<std::int64_t>(max_int(type.dtype));
      input.scalars[i] = wrap(type.dtype, integer_of(name, value, -most - 1, most));
    } else {
      input.scalars[i] = integer_of<Bits>(name, value, 0, all_ones(type.dtype));
    }
  }
  return input;
}

inline Case with_inputs(const Case& c, const py::args& sets) {
  Case changed = c;
  changed.inputs.clear();
  for (const py::handle values : sets)
    changed.inputs.push_back(input_set_from(c, py::reinterpret_borrow<py::object>(values)));
  const py::gil_scoped_release unlocked;
  verify(changed);
  expect_all(changed);
  return changed;
}

inline py::dict expected_of(const Case& c, const py::object& given) {
  const std::size_t set = set_of(c, given);
  const Expectation expected = [&] {
    const py::gil_scoped_release unlocked;
    return expect(c, set);
  }();
  py::dict arrays;
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const auto& contents = expected.buffers[b];
    if (contents.written.empty()) continue;
    const DType type = c.buffers[b].dtype;
    std::vector<Bits> data;
    std::vector<Bits> open;
    for (std::size_t i = 0; i < contents.written.size(); ++i) {
      const Allowed allowed = contents.written[i]
                                  ? contents.allowed.allowed(i)
                                  : Allowed::exact(initial_bits(c, set, {b, static_cast<std::int64_t>(i)}));
      data.push_back(example_of(type, allowed));
      open.push_back(allowed.is_tight() ? 0 : 1);
    }
    arrays[py::str(buffer_name(c, b))] =
        py::module_::import("numpy.ma")
            .attr("array")(array_of(type, data), py::arg("mask") = array_of(DType::I1, open));
  }
  return arrays;
}

}  // namespace tridiff
