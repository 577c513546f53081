#include "backends/core/arguments.h"

#include "backends/core/image.h"
#include "kernel/program/host_descriptors.h"

namespace tridiff {
namespace {

// Without TMA, the compiler has made of the descriptor its base, its numbers and some flags.
void pass_descriptor(std::vector<std::string>& passed, const Json& made, const Json& tensor, Bits address,
                     const MakeTensorMap& make_map) {
  const auto pass_numbers = [&] {
    for (const char* const key : {"sizes", "strides"}) {
      for (const Bits number : tensor.at(key)) passed.push_back(passed_number(number));
    }
  };
  if (made.contains("flags")) {
    passed.push_back(passed_number(address));
    pass_numbers();
    passed.insert(passed.end(), made["flags"].get<std::size_t>(), passed_number(0));
  } else {
    std::vector<Bits> sizes = tensor.at("sizes");
    std::vector<Bits> strides = tensor.at("strides");
    if (made.at("fp4_padded").get<bool>()) sizes.back() *= 2;
    for (Bits& stride : strides) stride *= made.at("elem_size").get<Bits>();
    passed.push_back(make_map({{"sizes", sizes},
                               {"strides", strides},
                               {"box", made.at("block_size")},
                               {"element_type", made.at("elem_type")},
                               {"swizzle", made.at("swizzle")},
                               {"fills_with_nan", false}},
                              address));
  }
  pass_numbers();
}

}  // namespace

Json describe_params(const Case& c) {
  const ImageLayout layout(c);
  Json params = Json::array();
  for (std::size_t i = 0; i < c.params().size(); ++i) {
    const Type& type = c.program.type(c.params()[i]);
    params.push_back({{"type", name_of(type.dtype)}});
    if (type.pointer) params.back()["at"] = layout.pointer(i);
  }
  for (const auto& [i, descriptor] : host_descriptors(c.program)) params[i]["block"] = descriptor->attrs.list("shape");
  return params;
}

Json describe_scalars(const Case& c, std::size_t set) {
  Json scalars = c.inputs[set].scalars;
  for (const auto& [i, descriptor] : host_descriptors(c.program)) {
    const auto [sizes, strides] = described_tensor(c, *descriptor, set);
    scalars[i] = {{"sizes", sizes}, {"strides", strides}};
  }
  return scalars;
}

std::string passed_number(Bits value) { return {reinterpret_cast<const char*>(&value), sizeof value}; }

std::vector<std::string> passed_arguments(const Json& facts, const Json& params, const Json& scalars,
                                          Bits image_address, const MakeTensorMap& make_map) {
  std::vector<std::string> passed;
  std::size_t descriptors = 0;
  for (const std::size_t i : facts.at("passed")) {
    const Json& param = params.at(i);
    if (!param.contains("at")) {
      const DType dtype = parse_dtype(param.at("type").get<std::string>());
      passed.push_back(passed_number(static_cast<Bits>(to_int(dtype, scalars.at(i)))));
      continue;
    }
    const Bits address = image_address + param["at"].get<Bits>();
    if (param.contains("block")) {
      pass_descriptor(passed, facts.at("descriptors").at(descriptors++), scalars.at(i), address, make_map);
    } else {
      passed.push_back(passed_number(address));
    }
  }
  return passed;
}

}  // namespace tridiff
