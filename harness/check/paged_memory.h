// A copy of a launch's allocations, of which only the pages that are touched are ever fetched.
#pragma once

#include <atomic>
#include <deque>
#include <functional>
#include <mutex>

#include "harness/check/launch.h"

namespace tridiff {

// Zeros that take no memory until they are touched.
class Mapping {
 public:
  // Throws CannotTest.
  explicit Mapping(std::size_t size);
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping();
  std::span<char> bytes() const { return bytes_; }

 private:
  std::span<char> bytes_;
};

// Any number of threads may use one at once.
class PagedMemory {
 public:
  static constexpr std::size_t kPageBytes = ptx::Region::kPageBytes;
  // Is given a range within one page and one allocation.
  using Transfer = std::function<void(Bits address, std::span<char> bytes)>;

  PagedMemory(const std::vector<Allocation>& allocations, Transfer fetch);

  // The bytes from this address, which lies in a page that an allocation touches, to the end of that page.
  const char* at(Bits address);
  Bits element(Bits address, DType type);
  bool has_fetched(Bits address);

  // Through these the simulator changes the copy.
  std::vector<ptx::Region> regions();
  enum class Pages : std::uint8_t { Fetched, Written };
  void for_each(Pages which, const Transfer& visit);

 private:
  enum State : std::uint8_t { kAbsent, kFetched, kWritten };

  // Allocations whose pages lie together.
  struct Area {
    Area(Bits start, std::size_t size) : address(start), mapping(size), states(size / kPageBytes) {}

    Bits address;
    Mapping mapping;
    std::vector<std::atomic<State>> states;  // by page
    std::vector<ptx::Region::Part> parts;
  };

  Area& area_of(Bits address);
  void open(Area& area, std::size_t page, bool writes);
  static void for_each_part(Area& area, std::size_t page, const Transfer& visit);

  Transfer fetch_;
  std::deque<Area> areas_;
  std::mutex mutex_;
};

}  // namespace tridiff
