// The types of a program's values: scalars and tiles, of numbers or of pointers.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/numbers/dtype.h"

namespace tridiff {

// Empty for a scalar.
using Shape = std::vector<std::int64_t>;

inline constexpr std::int64_t kMaxTileElements = 1 << 20;  // Triton's own limit
inline constexpr std::size_t kMaxRank = 20;                // tl.sort views 2^n elements as n axes

std::int64_t count_of(const Shape& shape);

// Throws BadInput unless every size is a power of two and the tile is within the limits.
void check_shape(const Shape& shape);

// A scalar fits any shape; tiles have equal rank, and sizes that are equal or 1.
bool broadcasts_to(const Shape& from, const Shape& to);

// The shape that both broadcast to. Throws BadInput if there is none.
Shape common_shape(const Shape& a, const Shape& b);

// A block pointer or a tensor descriptor: a pointer to a whole tile of a tensor in memory.
enum class Window : std::uint8_t { None, Block, Descriptor };

struct Type {
  DType dtype = DType::I32;
  Shape shape = {};
  bool pointer = false;  // to elements of `dtype`
  Window window = Window::None;

  bool is_scalar() const { return shape.empty(); }
  bool is(DTypeSet numbers) const { return !pointer && numbers.has(dtype); }
  Type with_shape(Shape other) const { return {dtype, std::move(other), pointer, window}; }
  bool operator==(const Type&) const = default;
};

// "int32", "fp16[4,8]", "*int8[16]", "block *fp16[4,8]", "descriptor *fp16[4,8]".
std::string type_text(const Type& type);
Type parse_type(std::string_view text);

}  // namespace tridiff
