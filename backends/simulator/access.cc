#include "backends/simulator/access.h"

#include <algorithm>

#include "backends/simulator/race_text.h"

namespace tridiff::ptx {
namespace {

using End = Result::End;

// Each conflict costs an exception, so a launch that has many is no longer watched for more.
constexpr int kMostConflicts = 20'000;

Location without_generic(Location at) {
  if (at.space != Space::Generic) return at;
  const Bits window = at.address >> 32 << 32;
  if (window == kSharedWindow) return {Space::Cluster, at.address - window};
  if (window == kLocalWindow) return {Space::Local, at.address - window};
  return window == kParamWindow ? Location{Space::Param, at.address - window} : Location{Space::Global, at.address};
}

std::string_view name_of(Space space) {
  constexpr std::array<std::string_view, 7> kNames{
      "", "global memory", "shared memory", "shared memory", "local memory", "parameter memory", "tensor memory"};
  return kNames.at(static_cast<std::size_t>(space));
}

std::string address_text(Location at) {
  constexpr Word kLaneBytes = 4 * Block::kTensorColumns;
  if (at.space == Space::Tensor)
    return fmt::format("lane {}, column {}", at.address / kLaneBytes, at.address % kLaneBytes / 4);
  return fmt::format("{:#x}", at.address);
}

std::string accessing(Location at, Word size) {
  return fmt::format("accesses {} bytes of {} at {}", size, name_of(at.space), address_text(at));
}

bool differ(const char* a, const char* b, Word shift) {
  switch (shift) {
    case 0: return *a != *b;
    case 1: return std::memcmp(a, b, 2) != 0;
    case 2: return std::memcmp(a, b, 4) != 0;
    case 3: return std::memcmp(a, b, 8) != 0;
    default: return std::memcmp(a, b, 16) != 0;
  }
}

}  // namespace

Block& block_of(const Warp& warp, Bits address, Who lane) {
  std::deque<Block>& blocks = warp.block.cluster.blocks;
  const Word rank = static_cast<Word>(address) >> kRankShift;
  if (rank >= blocks.size())
    warp.fail(End::IllegalAddress, lane, fmt::format("uses the shared address {:#x}, which no block has", address));
  return blocks[rank];
}

void Access::watch(Window& window, char* origin, Shadow& shadow, bool is_global) {
  if (!warp_.launch().finds_races || (is_global && warp_.grid().global_conflicts > kMostConflicts)) return;
  window.origin = origin;
  window.shadow = &shadow;
  Cluster& cluster = warp_.block.cluster;
  if (!window.checker || window.checker->is_global() != is_global)
    window.checker.emplace(view_, is_global ? cluster.global_arena : cluster.arena, is_global);
}

char* Access::open(Window& window, Location at, Word size, Who lane) {
  const Location real = without_generic(at);
  require_alignment(at, size, lane);
  window.space = at.space;
  window.size = 0;
  window.shadow = nullptr;
  if (real.space == Space::Global) return open_global(window, real, size, lane);
  Grid& grid = warp_.grid();
  Block& own = warp_.block;
  std::span<char> range;
  Bits start = 0;
  if (real.space == Space::Param) {
    if (&window == &reading_) range = grid.params;
  } else if (real.space == Space::Local) {
    if (lane < kLanes) range = {warp_.local(lane), grid.program.local_bytes};
  } else if (real.space == Space::Tensor) {
    const Bits column = real.address / 4 % Block::kTensorColumns;
    if (own.tensor && own.allocated_columns[column] && real.address < own.tensor->bytes.size()) {
      start = real.address / 128 * 128;  // columns are allocated by 32
      range = std::span(own.tensor->bytes).subspan(start, 128);
      watch(window, own.tensor->bytes.data(), own.tensor->shadow, false);
    }
  } else {
    Block& block = real.space == Space::Cluster ? block_of(warp_, real.address, lane) : own;
    start = block.rank << kRankShift | kSharedStart;
    range = std::span(block.shared.bytes).subspan(kSharedStart);
    watch(window, block.shared.bytes.data(), block.shared.shadow, false);
    if (&block != &own || event().unit == Unit::BulkRead || event().unit == Unit::BulkLoad)
      block.visits[event().agent] = event();
  }
  const Bits offset = real.address - start;
  if (offset >= range.size() || range.size() - offset < size)
    warp_.fail(End::IllegalAddress, lane, accessing(real, size) + ", outside what is allocated");
  if (real.space != Space::Local) {
    window.start = at.address - offset;
    window.size = range.size();
    window.bytes = range.data();
  }
  return &range[offset];
}

char* Access::open_global(Window& window, Location at, Word size, Who lane) {
  Grid& grid = warp_.grid();
  const auto after =
      std::ranges::upper_bound(grid.memory, at.address, {}, [](const auto& each) { return each.region.address; });
  Grid::Allocation& allocation = after == grid.memory.begin() ? *after : *(after - 1);
  const Region& region = allocation.region;
  const Bits offset = at.address - region.address;
  if (offset >= region.bytes.size() || region.bytes.size() - offset < size) {
    if (!grid.launch.is_lenient)
      warp_.fail(End::IllegalAddress, lane, accessing(at, size) + ", outside every allocation");
    note_stray(at, size, lane);
    nowhere_ = {};
    return nowhere_.data();
  }
  Region::Part open{0, region.bytes.size()};
  if (region.open_page) {
    region.open_page(offset / Region::kPageBytes, &window == &writing_);
    open.start = offset / Region::kPageBytes * Region::kPageBytes;
    open.end = open.start + Region::kPageBytes;
  }
  watch(window, region.bytes.data(), allocation.shadow, true);
  is_parallel_ = grid.is_parallel;
  const auto buffer = std::ranges::upper_bound(region.buffers, offset, {}, &Region::Part::end);
  if (buffer != region.buffers.end() && buffer->start <= offset && (may_overhang_ || offset + size <= buffer->end)) {
    open = {std::max(open.start, buffer->start), std::min(open.end, buffer->end)};
    window.start = region.address + open.start;
    window.size = open.end - open.start;
    window.bytes = &region.bytes[open.start];
  } else {
    note_stray(at, size, lane);
  }
  return &region.bytes[offset];
}

void Access::note_stray(Location at, Word size, Who lane) const {
  if (std::exchange(warp_.block.cluster.has_strayed, true)) return;
  Grid& grid = warp_.grid();
  const std::scoped_lock lock(grid.mutex);
  if (!grid.result.stray_access.empty()) return;
  grid.result.stray_access = fmt::format("The {} {}, outside every buffer.", warp_.describe(lane), accessing(at, size));
  grid.result.cluster = warp_.block.cluster.index;
}

void Access::check_read(Location at, const char* bytes, Word size, Who lane) {
  if (reading_.shadow == nullptr) return;
  Checker& checker = *reading_.checker;
  const auto offset = static_cast<std::size_t>(bytes - reading_.origin);
  const auto [cells, shift] = reading_.shadow->page(offset, size, checker.arena());
  try {
    for (Cell& cell : std::span(cells + (offset % Shadow::kPageBytes >> shift), size >> shift)) {
      if (cell.writes == nullptr && !std::exchange(warp_.block.cluster.has_read_uninitialized, true))
        warp_.grid().note(&Result::uninitialized_shared, warp_.grid().program.describe(event().statement));
      checker.read(cell, lane);
    }
  } catch (const Conflict& conflict) {
    report(conflict, at, lane, "read");
  }
}

void Access::write_checked(Location at, char* bytes, const char* from, Word size, Who lane) {
  Checker& checker = *writing_.checker;
  const auto offset = static_cast<std::size_t>(bytes - writing_.origin);
  const auto [cells, shift] = writing_.shadow->page(offset, size, checker.arena());
  try {
    for (Word i = 0; i < size; i += Word{1} << shift) {
      Cell& cell = cells[(offset + i) % Shadow::kPageBytes >> shift];
      const bool changes = differ(bytes + i, from + i, shift);
      const bool competes = changes && checker.competes(cell, lane);
      if (!competes || note_competing_store(cell.writes->event, lane)) copy(bytes + i, from + i, Word{1} << shift);
      checker.write(cell, lane, changes && !competes);
    }
  } catch (const Conflict& conflict) {
    report(conflict, at, lane, "written");
    // The launch is lenient. Later accesses must meet this write, and not those that it has raced with.
    copy(bytes, from, size);
    for (Cell& cell : std::span(cells + (offset % Shadow::kPageBytes >> shift), size >> shift)) {
      cell = {&kInitial, nullptr, kWholeWarp, kWholeWarp};
      checker.write(cell, lane, true);
    }
  }
}

bool Access::note_competing_store(const Event& earlier, Who lane) {
  Cluster& cluster = warp_.block.cluster;
  cluster.freedoms |= kOpenOrder;
  if (!std::exchange(cluster.has_competing_stores, true)) {
    cluster.grid.note(&Result::competing_stores,
                      fmt::format("The {} stores another value than a thread of warp {} stores to the same place.",
                                  warp_.describe(lane), earlier.warp % warps_of_block(warp_.launch())));
  }
  return !warp_.launch().first_store_wins;
}

void Access::finish_update(Location at, Word size, Who lane, Bits old, Bits value, bool swaps) {
  std::array<Bits, 4> bytes{value};
  const auto differs = [&](Word count) { return (bytes[0] ^ old) << (64 - 8 * count) != 0; };
  if (!differs(size)) {
    if (!swaps) read(at, bytes.data(), size, lane);
    return;
  }
  for (Word half = size / 2; swaps && half >= 2; size = std::exchange(half, half / 2)) {
    if (!differs(half)) {
      bytes[0] >>= 8 * half;
      old >>= 8 * half;
      at.address += half;
    } else if ((bytes[0] ^ old) << (64 - 8 * size) >> (64 - 8 * half) != 0) {
      break;
    }
  }
  write(at, bytes.data(), size, lane);
  has_changed_ = true;
}

void Access::report_misalignment(Location at, Word alignment, Who lane) const {
  const Location real = without_generic(at);
  warp_.fail(
      End::MisalignedAddress, lane,
      fmt::format("accesses {} at {}, which is no multiple of {}", name_of(real.space), address_text(real), alignment));
}

void Access::report(const Conflict& conflict, Location at, Who lane, std::string_view action) const {
  const Location real = without_generic(at);
  Grid& grid = warp_.grid();
  const auto found = [&] {
    Stop stop = race(grid, name_of(real.space), " at " + address_text(real), conflict, event(), lane, action);
    const Event& earlier = conflict.event;
    stop.race.lacks_own_wait =
        stop.race.needs_wait && (conflict.lacks_only_proxy_fence || earlier.unit >= Unit::TensorCore ||
                                 warp_.clock[warp_.agent(earlier.unit)] < earlier.time);
    return stop;
  };
  if (real.space != Space::Global || !grid.launch.is_lenient) throw found();
  constexpr std::size_t kMostListed = 3;
  const std::scoped_lock lock(grid.mutex);
  grid.result.clusters_may_race |=
      ++grid.global_conflicts > kMostConflicts || conflict.event.cluster != event().cluster;
  const auto lines = std::minmax({grid.program.module.statements[conflict.event.statement].source_line,
                                  grid.program.module.statements[event().statement].source_line});
  if (grid.racing_lines.size() < kMostListed && grid.racing_lines.insert(lines).second)
    grid.result.global_races.push_back(found().text);
}

Grid::Stripe& Access::stripe_of(Bits address) const {
  return warp_.grid().stripes[address / Shadow::kPageBytes % Grid::kStripes];
}

void Access::lock(Bits address) {
  std::mutex& mutex = stripe_of(address).mutex;
  if (warp_.lock.mutex() == &mutex) return;
  warp_.lock = {};
  warp_.lock = std::unique_lock(mutex);
}

void Access::synchronize(Location at, Semantics semantics) {
  if ((!semantics.acquires && !semantics.releases) || !warp_.launch().finds_races) return;
  Cluster& cluster = warp_.block.cluster;
  Arena& arena = cluster.global_arena;
  const Location real = without_generic(at);
  const Releases*& releases =
      real.space == Space::Global ? stripe_of(real.address).releases[real.address] : cluster.releases[real.address];
  const bool is_repeat =
      cluster.acquires != nullptr && cluster.acquires->releases == releases && cluster.acquires->agent == event().agent;
  if (semantics.acquires && releases != nullptr && releases->release != release_ && !is_repeat)
    cluster.acquires = arena.keep(Acquire{event().agent, event().time, releases, cluster.acquires, semantics.is_local});
  if (!semantics.releases) return;
  if (release_ == nullptr) {
    Clock clock = warp_.clock;
    clock.raise(event().agent, event().time);
    const std::span<Word> times(arena.allocate<Word>(clock.times().size()), clock.times().size());
    std::ranges::copy(clock.times(), times.begin());
    release_ = arena.keep(Release{cluster.index, times, cluster.acquires, semantics.is_local});
  }
  if (releases == nullptr || releases->release != release_) releases = arena.keep(Releases{release_, releases});
}

}  // namespace tridiff::ptx
