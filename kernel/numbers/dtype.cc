#include "kernel/numbers/dtype.h"

#include "support/error.h"

namespace tridiff {

DType parse_dtype(std::string_view name) {
  std::vector<std::string_view> names;
  for (const DType type : kAllTypes.list()) {
    if (name_of(type) == name) return type;
    names.push_back(name_of(type));
  }
  throw BadInput("unknown type '{:.40}'; the types are {}", name, fmt::join(names, ", "));
}

std::vector<DType> DTypeSet::list() const {
  std::vector<DType> types;
  for (std::size_t i = 0; i < kFormats.size(); ++i) {
    if (has(static_cast<DType>(i))) types.push_back(static_cast<DType>(i));
  }
  return types;
}

}  // namespace tridiff
