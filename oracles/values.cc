// The oracle for memory after a launch: wrong values, and stray and missing writes.
#include <algorithm>
#include <cstring>

#include "backends/core/image.h"
#include "oracles/judge.h"

namespace tridiff {
namespace {

std::optional<Failure> judge_written(const Case& c, std::size_t set, const ImageLayout& layout, std::size_t buffer,
                                     const Expectation::Contents& contents, const std::string& image) {
  const DType dtype = c.buffers[buffer].dtype;
  Mismatch first;
  std::int64_t untouched = 0;
  for (std::size_t i = 0; i < contents.written.size(); ++i) {
    if (!contents.written[i]) continue;
    const Bits actual = layout.read(image, buffer, i);
    const Allowed allowed = contents.allowed.allowed(i);
    if (allows(dtype, allowed, actual)) continue;
    const auto index = static_cast<std::int64_t>(i);
    if (first.count == 0) first = {buffer, index, allowed, actual, 0, std::vector<bool>(contents.written.size())};
    ++first.count;
    first.wrong[i] = true;
    if (actual == initial_bits(c, set, {buffer, index})) ++untouched;
  }
  if (first.count == 0) return {};
  return Failure{FailureKind::WrongResult,
                 {},
                 untouched == first.count
                     ? "Every element that the kernel stores must be written; these were left as they were."
                     : "Every element must hold a result that the language allows.",
                 first};
}

// `before` is the image with the elements that the kernel may write taken from `image`.
std::optional<Failure> judge_unwritten(const Case& c, const ImageLayout& layout, const std::string& before,
                                       const std::string& image) {
  const auto at = static_cast<std::size_t>(std::ranges::mismatch(before, image).in1 - before.begin());
  if (at == before.size()) return {};
  if (c.buffers.empty()) return Failure{FailureKind::StrayWrite, {}, "A kernel without buffers must write nothing."};
  // A guard band is shared by the buffers on its two sides.
  std::size_t buffer = 0;
  while (buffer + 1 < c.buffers.size() && at + ImageLayout::kGuard / 2 >= layout.start(buffer + 1)) ++buffer;
  const auto size = static_cast<std::size_t>(size_of(c.buffers[buffer].dtype));
  const std::size_t start = at / size * size;
  Bits was = 0;
  Bits is = 0;
  std::memcpy(&was, &before[start], size);
  std::memcpy(&is, &image[start], size);
  std::int64_t count = 0;
  for (std::size_t i = start; i < image.size(); i += size)
    count += before.compare(i, size, image, i, size) != 0 ? 1 : 0;
  const auto index = (static_cast<std::int64_t>(start) - static_cast<std::int64_t>(layout.start(buffer))) /
                     static_cast<std::int64_t>(size);
  std::vector<bool> wrong(static_cast<std::size_t>(c.buffers[buffer].size));
  for (std::size_t i = 0; i < wrong.size(); ++i)
    wrong[i] = layout.read(before, buffer, i) != layout.read(image, buffer, i);
  return Failure{FailureKind::StrayWrite,
                 {},
                 "Memory that the kernel does not store to must stay as it was.",
                 Mismatch{buffer, index, Allowed::exact(was), is, count, std::move(wrong)}};
}

}  // namespace

std::optional<Failure> judge_memory(const Case& c, std::size_t set, const Expectation& expected,
                                    const std::string& image) {
  const ImageLayout layout(c);
  if (image.size() != layout.size()) {
    throw CannotTest("a backend returned {} bytes of memory, and the case has {}", image.size(), layout.size());
  }
  std::string before = layout.image(set);
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    const std::vector<bool>& written = expected.buffers[b].written;
    const auto size = static_cast<std::size_t>(size_of(c.buffers[b].dtype));
    for (std::size_t i = 0; i < written.size(); ++i) {
      const std::size_t at = layout.start(b) + i * size;
      if (written[i]) std::memcpy(&before[at], &image[at], size);
    }
  }
  if (auto failure = judge_unwritten(c, layout, before, image)) return failure;
  for (std::size_t b = 0; b < c.buffers.size(); ++b) {
    if (auto failure = judge_written(c, set, layout, b, expected.buffers[b], image)) return failure;
  }
  return {};
}

}  // namespace tridiff
