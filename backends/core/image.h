// All buffers of a launch in one block of memory, with guard bands between them.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "kernel/program/case.h"

namespace tridiff {

class ImageLayout {
 public:
  // At least this many marker bytes lie before and after each buffer.
  static constexpr std::size_t kGuard = 256;

  explicit ImageLayout(const Case& c);

  std::size_t size() const { return size_; }
  // In bytes from the start of the image.
  std::size_t start(std::size_t buffer) const { return starts_[buffer]; }
  // Negative for a pointer to a sparse buffer, which needs gap() bytes of memory before the image.
  std::int64_t pointer(std::size_t param) const;
  std::int64_t gap() const;

  // The memory before the launch.
  std::string image(std::size_t set) const;
  Bits read(const std::string& image, std::size_t buffer, std::size_t index) const;
  void write(std::string& image, std::size_t buffer, const std::vector<Bits>& data) const;

 private:
  const Case& case_;
  std::vector<std::size_t> starts_;
  std::size_t size_ = kGuard;
};

}  // namespace tridiff
