#include "backends/core/image.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tridiff {
namespace {

static_assert(std::endian::native == std::endian::little, "images are laid out as the devices expect them");

std::size_t element_size(const Case& c, std::size_t buffer) {
  return static_cast<std::size_t>(size_of(c.buffers[buffer].dtype));
}

}  // namespace

ImageLayout::ImageLayout(const Case& c) : case_(c) {
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    starts_.push_back(size_);
    const std::size_t bytes = static_cast<std::size_t>(c.buffers[b].size) * element_size(c, b);
    size_ += (bytes + 2 * kGuard - 1) / kGuard * kGuard;
  }
}

std::int64_t ImageLayout::pointer(std::size_t param) const {
  const Binding& binding = case_.bindings[param];
  return static_cast<std::int64_t>(starts_[binding.buffer]) +
         binding.offset * size_of(case_.buffers[binding.buffer].dtype);
}

std::int64_t ImageLayout::gap() const {
  std::int64_t lowest = 0;
  for (std::size_t i = 0; i < case_.params().size(); ++i) {
    if (case_.program.type(case_.params()[i]).pointer) lowest = std::min(lowest, pointer(i));
  }
  constexpr auto kUnit = static_cast<std::int64_t>(kGuard);
  return (kUnit - 1 - lowest) / kUnit * kUnit;
}

std::string ImageLayout::image(std::size_t set) const {
  std::string bytes(size_, static_cast<char>(kMarker));
  for (std::size_t b = 0; b < starts_.size(); ++b) write(bytes, b, case_.inputs[set].buffers[b]);
  return bytes;
}

Bits ImageLayout::read(const std::string& image, std::size_t buffer, std::size_t index) const {
  const std::size_t size = element_size(case_, buffer);
  Bits bits = 0;
  // The guard band makes it safe to read a whole word.
  std::memcpy(&bits, &image[starts_[buffer] + index * size], sizeof bits);
  return bits & (~Bits{0} >> (64 - 8 * size));
}

void ImageLayout::write(std::string& image, std::size_t buffer, const std::vector<Bits>& data) const {
  const std::size_t size = element_size(case_, buffer);
  for (std::size_t i = 0; i < data.size(); ++i) std::memcpy(&image[starts_[buffer] + i * size], &data[i], size);
}

}  // namespace tridiff
