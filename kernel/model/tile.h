// A value as the model sees it: what is allowed for each element, in row-major order.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernel/numbers/allowed.h"
#include "kernel/program/type.h"

namespace tridiff {

// How an element was computed, where the compiler may merge that with an addition that follows.
struct Origin {
  enum class Kind : std::uint8_t {
    None,
    Product,         // the rounded product of `a` and `b`
    UnknownProduct,  // a rounded product whose factors are not known exactly
    Sum,             // of `terms` multiples of `b`, whose magnitudes add up to `a`
  };

  double a = 0;
  double b = 0;
  std::uint32_t terms = 0;
  Kind kind = Kind::None;
  std::uint8_t dot_bits = 0;  // for a dot's sum, the bits that its accumulator keeps
};

struct Element {
  Allowed allowed;
  Origin origin = {};

  bool is_plain() const { return allowed.is_exact() && origin.kind == Origin::Kind::None; }
};

// Tiles are nearly always plain bit patterns, and are stored as such until an element is not.
class Tile {
 public:
  explicit Tile(std::size_t size = 0) : bits_(size) {}
  explicit Tile(std::vector<Bits> bits) : bits_(std::move(bits)) {}

  std::size_t size() const { return bits_.size(); }
  bool is_plain() const { return elements_.empty(); }
  bool is_exact(std::size_t i) const { return is_plain() || elements_[i].allowed.is_exact(); }
  // Meaningful where the element is exact.
  const std::vector<Bits>& bits() const { return bits_; }
  Allowed allowed(std::size_t i) const { return is_plain() ? Allowed::exact(bits_[i]) : elements_[i].allowed; }
  Element at(std::size_t i) const { return is_plain() ? Element{Allowed::exact(bits_[i])} : elements_[i]; }

  void set(std::size_t i, const Element& element) {
    bits_[i] = element.allowed.lo;
    if (is_plain() && element.is_plain()) return;
    if (is_plain()) expand();
    elements_[i] = element;
  }

  // Element i of the result is the one whose offset is the dot product of i's coordinates in
  // `shape` and `strides`.
  Tile strided(const Shape& shape, const Shape& strides) const;

 private:
  void expand();

  std::vector<Bits> bits_;
  std::vector<Element> elements_;
};

using TileRef = std::shared_ptr<const Tile>;

// Row-major.
Shape strides_of(const Shape& shape);

}  // namespace tridiff
