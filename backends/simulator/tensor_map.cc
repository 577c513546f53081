#include "backends/simulator/tensor_map.h"

#include "support/error.h"

namespace tridiff::ptx {

std::string encode_tensor_map(const Json& map, Bits address) {
  const std::vector<Word> sizes = map.at("sizes");
  if (sizes.empty() || sizes.size() > TensorMap::kMostAxes) throw BadInput("a descriptor has 1 to 5 axes");
  TensorMap made{};
  made.address = address;
  made.last_axis = static_cast<Word>(sizes.size() - 1);
  for (std::size_t axis = 0; axis < sizes.size(); ++axis) {
    const std::size_t theirs = sizes.size() - 1 - axis;
    made.sizes.at(axis) = sizes[theirs];
    made.box.at(axis) = map.at("box").at(theirs);
    made.steps.at(axis) = 1;
    if (axis != 0) made.strides.at(axis - 1) = map.at("strides").at(theirs);
  }
  made.element_type = map.at("element_type");
  made.swizzle = map.at("swizzle");
  made.fills_with_nan = map.at("fills_with_nan").get<bool>() ? 1 : 0;
  return {reinterpret_cast<const char*>(&made), sizeof made};
}

}  // namespace tridiff::ptx
