#include "kernel/program/type.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

#include "support/error.h"
#include "support/text.h"

namespace tridiff {
namespace {

// By Window.
constexpr std::array<std::string_view, 3> kPointerPrefixes{"*", "block *", "descriptor *"};

}  // namespace

std::int64_t count_of(const Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::int64_t{1}, std::multiplies<>());
}

void check_shape(const Shape& shape) {
  if (shape.size() > kMaxRank) throw BadInput("a tile has more than {} axes", kMaxRank);
  std::int64_t count = 1;
  for (const std::int64_t size : shape) {
    if (size < 1 || !std::has_single_bit(static_cast<std::uint64_t>(size))) {
      throw BadInput("tile size {} is not a power of two", size);
    }
    if (size > kMaxTileElements / count) throw BadInput("a tile has more than {} elements", kMaxTileElements);
    count *= size;
  }
}

bool broadcasts_to(const Shape& from, const Shape& to) {
  return from.empty() || std::ranges::equal(from, to, [](auto a, auto b) { return a == 1 || a == b; });
}

Shape common_shape(const Shape& a, const Shape& b) {
  Shape shape = a.empty() ? b : a;
  for (std::size_t i = 0; i < std::min(shape.size(), b.size()); ++i) shape[i] = std::max(shape[i], b[i]);
  if (!broadcasts_to(a, shape) || !broadcasts_to(b, shape)) {
    throw BadInput("shapes [{}] and [{}] do not broadcast", fmt::join(a, ","), fmt::join(b, ","));
  }
  return shape;
}

std::string type_text(const Type& type) {
  const std::string_view prefix = type.pointer ? kPointerPrefixes.at(static_cast<std::size_t>(type.window)) : "";
  const std::string element = fmt::format("{}{}", prefix, name_of(type.dtype));
  return type.is_scalar() ? element : fmt::format("{}[{}]", element, fmt::join(type.shape, ","));
}

Type parse_type(std::string_view text) {
  Type type;
  for (std::size_t i = 0; i < kPointerPrefixes.size() && !type.pointer; ++i) {
    if (!text.starts_with(kPointerPrefixes[i])) continue;
    text.remove_prefix(kPointerPrefixes[i].size());
    type.pointer = true;
    type.window = static_cast<Window>(i);
  }
  const std::size_t open = text.find('[');
  type.dtype = parse_dtype(text.substr(0, open));
  if (open == std::string_view::npos) return type;
  if (!text.ends_with(']')) throw BadInput("type '{:.40}' lacks its ']'", text);
  for (const std::string_view size : split(text.substr(open + 1, text.size() - open - 2), ", ")) {
    type.shape.push_back(parse_number<std::int64_t>(size));
  }
  check_shape(type.shape);
  return type;
}

}  // namespace tridiff
