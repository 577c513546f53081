#include "harness/check/paged_memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstring>

namespace tridiff {

Mapping::Mapping(std::size_t size) {
  void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw CannotTest("there is no room for {} MiB of tensors", size >> 20);
  bytes_ = {static_cast<char*>(start), size};
}

Mapping::~Mapping() { munmap(bytes_.data(), bytes_.size()); }

PagedMemory::PagedMemory(const std::vector<Allocation>& allocations, Transfer fetch) : fetch_(std::move(fetch)) {
  const auto first_page = [](const Allocation& each) { return each.address / kPageBytes * kPageBytes; };
  const auto past_pages = [](const Allocation& each) {
    return (each.end() + kPageBytes - 1) / kPageBytes * kPageBytes;
  };
  for (auto first = allocations.begin(); first != allocations.end();) {
    auto last = first;
    while (last + 1 != allocations.end() && first_page(last[1]) < past_pages(*last)) ++last;
    Area& area = areas_.emplace_back(first_page(*first), past_pages(*last) - first_page(*first));
    for (; first <= last; ++first) area.parts.push_back({first->address - area.address, first->end() - area.address});
  }
}

PagedMemory::Area& PagedMemory::area_of(Bits address) {
  return *(std::ranges::upper_bound(areas_, address, {}, &Area::address) - 1);
}

void PagedMemory::for_each_part(Area& area, std::size_t page, const Transfer& visit) {
  for (const auto& [start, end] : area.parts) {
    const std::size_t from = std::max(start, page * kPageBytes);
    const std::size_t to = std::min(end, (page + 1) * kPageBytes);
    if (from < to) visit(area.address + from, area.mapping.bytes().subspan(from, to - from));
  }
}

void PagedMemory::open(Area& area, std::size_t page, bool writes) {
  std::atomic<State>& state = area.states[page];
  if (state >= (writes ? kWritten : kFetched)) return;
  const std::scoped_lock lock(mutex_);
  if (state == kAbsent) for_each_part(area, page, fetch_);
  state = writes ? kWritten : std::max(state.load(), kFetched);
}

const char* PagedMemory::at(Bits address) {
  Area& area = area_of(address);
  open(area, (address - area.address) / kPageBytes, false);
  return &area.mapping.bytes()[address - area.address];
}

Bits PagedMemory::element(Bits address, DType type) {
  Bits bits = 0;
  std::memcpy(&bits, at(address), static_cast<std::size_t>(size_of(type)));
  return bits;
}

bool PagedMemory::has_fetched(Bits address) {
  const Area& area = area_of(address);
  return area.states[(address - area.address) / kPageBytes] != kAbsent;
}

std::vector<ptx::Region> PagedMemory::regions() {
  std::vector<ptx::Region> all;
  all.reserve(areas_.size());
  for (Area& area : areas_) {
    all.push_back({area.address, area.mapping.bytes(), area.parts,
                   [this, &area](std::size_t page, bool writes) { open(area, page, writes); }});
  }
  return all;
}

void PagedMemory::for_each(Pages which, const Transfer& visit) {
  for (Area& area : areas_) {
    for (std::size_t page = 0; page < area.states.size(); ++page) {
      if (area.states[page] >= (which == Pages::Written ? kWritten : kFetched)) for_each_part(area, page, visit);
    }
  }
}

}  // namespace tridiff
