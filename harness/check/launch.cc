#include "harness/check/launch.h"

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "backends/core/arguments.h"
#include "backends/simulator/tensor_map.h"
#include "kernel/program/op.h"
#include "support/json.h"
#include "support/text.h"

namespace tridiff {
namespace {

// The model takes every integer as signed, as TTIR does.
Type type_of(const Json& param) {
  const DType named = parse_dtype(param.at("type").get<std::string>());
  const bool is_pointer = param.at("is_pointer");
  DType type = named == DType::E4B15 || (named == DType::I1 && is_pointer) ? DType::I8 : named;
  for (const DType each : kSigned.list())
    type = kUnsigned.has(named) && width_of(each) == width_of(named) ? each : type;
  return {type, {}, is_pointer};
}

Allocation allocation_of(const Json& json) {
  const Allocation allocation{json.at("address"), json.at("size"), json.at("starts_unwritten")};
  require(std::max<Bits>(allocation.address, allocation.size) < Bits{1} << 47, "a tensor lies beyond 2^47");
  return allocation;
}

Argument argument_of(const Json& json, const Type& type) {
  Argument argument{json.at("name"), type, json.at("bits")};
  argument.passed.push_back(json.contains("map") ? ptx::encode_tensor_map(json["map"], argument.bits)
                                                 : passed_number(argument.bits));
  for (const Bits more : list_member(json, "followed_by")) argument.passed.push_back(passed_number(more));
  if (!json.contains("allocation")) return argument;
  argument.allocation = allocation_of(json["allocation"]);
  const std::vector<Bits> shape = json.at("shape");
  const std::vector<Bits> strides = json.at("strides");
  const Bits element = json.at("element_bytes");
  std::vector<Extent::Axis> axes;
  axes.reserve(shape.size());
  for (std::size_t i = 0; i < shape.size(); ++i)
    axes.push_back({shape[i], json["strides"].at(i).get<Bits>() * element});
  argument.extent = {argument.bits, element, std::move(axes)};
  argument.layout = fmt::format("shape ({}) and strides ({})", fmt::join(shape, ", "), fmt::join(strides, ", "));
  return argument;
}

}  // namespace

Extent::Extent(Bits start, Bits element_bytes, std::vector<Axis> axes)
    : start_(start), bytes_(element_bytes), run_(element_bytes) {
  std::ranges::sort(axes, {}, &Axis::stride);
  bool overlaps = false;
  for (const Axis& axis : axes) {
    if (axis.size == 0) bytes_ = 0;
    if (bytes_ == 0 || axis.size == 1 || axis.stride == 0) continue;
    overlaps |= axis.stride < bytes_;
    if (axes_.empty() && axis.stride == run_) {
      run_ *= axis.size;
    } else {
      axes_.insert(axes_.begin(), axis);
    }
    bytes_ += (axis.size - 1) * axis.stride;
  }
  if (overlaps) axes_.clear();
}

bool Extent::is_in_no_gap(Bits address) const {
  Bits offset = address - start_;
  for (const Axis& axis : axes_) {
    if (offset / axis.stride >= axis.size) return false;
    offset %= axis.stride;
  }
  return offset < run_;
}

ScriptKernel::ScriptKernel(const Message& message) try {
  const Json json = Json::parse(message.header);
  name = json.at("name");
  is_gluon = json.at("is_gluon");
  capability = json.at("capability");
  options = {.fp_fusion = json.at("fp_fusion"),
             .debug = json.at("debug"),
             .sanitize_overflow = json.at("debug").get<bool>() && json.at("sanitize_overflow").get<bool>(),
             .flush_to_zero = json.at("flush_to_zero"),
             .allow_common_idioms = true};
  num_warps = json.at("num_warps");
  num_stages = json.at("num_stages");
  shape.threads = json.at("threads");
  shape.cluster = json.at("cluster");
  shape.shared_bytes = json.at("shared");
  scratch = json.at("scratch").get<std::vector<std::size_t>>();
  for (const Json& param : json.at("params")) params.push_back(type_of(param));
  const std::size_t ptx_bytes = std::min(json.at("ptx_bytes").get<std::size_t>(), message.payload.size());
  ir = message.payload.substr(ptx_bytes);
  try {
    code.emplace(message.payload.substr(0, ptx_bytes), json.at("entry").get<std::string>());
  } catch (const ptx::Refusal& refusal) {
    why_no_code = fmt::format("the simulator does not run {}", refusal.what());
  }
  try {
    require(!ir.empty(), text_at(json, "why_no_ir"));
    model = import_launched(ir, params, options);
  } catch (const BadInput& error) {
    why_no_model = fmt::format("the model cannot read the kernel ({})", error.what());
  }
} catch (const Json::exception& error) {
  throw BadInput("a kernel's description is malformed: {}", error.what());
}

std::string ScriptKernel::place(int line) const {
  if (!model || line <= 0) return "an unknown line";
  const auto& [file, number] = model->lines.at(static_cast<std::size_t>(line) - 1);
  std::ifstream source(file);
  std::string text;
  for (int i = 0; i < number && std::getline(source, text);) ++i;
  const std::string here = std::filesystem::current_path().string() + "/";
  const std::string shown = fmt::format("{}:{}", file.substr(file.starts_with(here) ? here.size() : 0), number);
  return source ? fmt::format("{} `{:.120}`", shown, trim(text)) : shown;
}

ScriptLaunch::ScriptLaunch(const ScriptKernel& compiled, const Message& message) try : kernel(compiled) {
  const Json json = Json::parse(message.header);
  grid = json.at("grid");
  for (std::size_t axis = 0; axis < grid.size(); ++axis) {
    const std::int64_t most = axis == 0 ? INT32_MAX : 65'535;
    if (grid.at(axis) > 0 && grid.at(axis) <= most) continue;
    throw InvalidLaunch("Its grid has {} programs along axis {}, where a GPU takes from 1 to {}.{}", grid.at(axis),
                        axis, most, axis == 0 ? "" : " Put the longest axis first.");
  }
  require(Int{grid[0]} * grid[1] * grid[2] <= INT32_MAX, "its grid has 2^31 programs or more");
  std::vector<Allocation> all;
  for (const Type& type : kernel.params) {
    const Argument& argument = arguments.emplace_back(argument_of(json.at("arguments").at(arguments.size()), type));
    if (argument.allocation) all.push_back(*argument.allocation);
  }
  for (const Json& other : list_member(json, "other_allocations")) all.push_back(allocation_of(other));
  std::ranges::sort(all, {}, &Allocation::address);
  for (const Allocation& each : all) {
    if (!allocations.empty() && each.address < allocations.back().end()) {
      allocations.back().size = std::max(allocations.back().end(), each.end()) - allocations.back().address;
    } else if (each.size != 0) {
      allocations.push_back(each);
    }
  }
} catch (const Json::exception& error) {
  throw BadInput("a launch's description is malformed: {}", error.what());
}

std::string ScriptLaunch::program_text(std::int64_t number) const {
  return fmt::format("program ({})", fmt::join(program_id(grid, number), ", "));
}

const Allocation* ScriptLaunch::allocation_at(Bits address) const {
  const auto found = std::ranges::upper_bound(allocations, address, {}, &Allocation::end);
  return found != allocations.end() && found->address <= address ? &*found : nullptr;
}

std::string ScriptLaunch::element_text(Bits address, DType type, std::size_t param) const {
  auto argument = arguments.begin() + static_cast<std::ptrdiff_t>(std::min(param, arguments.size()));
  if (argument == arguments.end())
    argument = std::ranges::find_if(arguments, [&](const Argument& each) { return each.extent.spans(address); });
  if (argument == arguments.end()) return fmt::format("the address {:#x}", address);
  return fmt::format("element {} of {}", static_cast<std::int64_t>(address - argument->bits) / size_of(type),
                     argument->name);
}

}  // namespace tridiff
