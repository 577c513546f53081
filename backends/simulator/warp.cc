// A warp runs the lanes that are at the lowest instruction first, so lanes that have parted meet again.
#include <algorithm>

#include "backends/simulator/machine.h"
#include "backends/simulator/race_text.h"

namespace tridiff::ptx {

Warp::Warp(Block& owner, Word index_in_block, Word index_in_cluster)
    : block(owner),
      index(index_in_block),
      clock(owner.cluster.agents),
      number_(index_in_cluster),
      // A row more, so that reading any register as 64 bits stays inside.
      rows_(std::make_unique_for_overwrite<Row[]>(grid().program.rows + 1)),  // NOLINT(modernize-avoid-c-arrays)
      local_(std::size_t{kLanes} * grid().program.local_bytes),
      live_(kAllLanes >> (kLanes - std::min(kLanes, launch().threads - index * kLanes))),
      path_{grid().program.entry, live_} {
  const Program& program = grid().program;
  // The same in every warp. Warps that store copies of a word with undefined padding must not race over the padding.
  fill_with_garbage({reinterpret_cast<char*>(rows_.get()), (program.rows + 1) * sizeof(Row)}, 0,
                    launch().flips_registers);
  fill_with_garbage(local_, number_, launch().flips_registers);
  for (const Preset& preset : program.presets) {
    Row& row = rows_[preset.row];
    row.fill(preset.value);
    for (Word lane = 0; preset.varying != nullptr && lane < kLanes; ++lane) row[lane] += preset.varying(*this, lane);
  }
}

std::int64_t Warp::run(std::int64_t steps) {
  const Instruction* const code = grid().program.code.data();
  unsigned freedoms = 0;
  steps_ = 0;
  most_steps_ = steps;
  // Lanes that used up the last turn let the others go first, since they may be spinning until those have run.
  path_.is_stalled = !path_.is_stalled && !others_.empty();
  if (path_.is_stalled) ++steps_;
  for (Path& path : others_) path.is_stalled = false;
  while (steps_ < most_steps_) {
    if ((path_.is_stalled || path_.lanes == 0 || !others_.empty()) && !choose_path()) break;
    const Instruction& instruction = code[path_.next];
    active = path_.lanes;
    if (instruction.is_guarded) active &= mask_of(rows_[instruction.guard]) ^ (instruction.is_negated ? kAllLanes : 0);
    if (active != 0) {
      if (last_due_ > clock[agent(Unit::Wgmma)]) wait_for_due_results();
      instruction.action(*this);
      freedoms |= instruction.freedoms;
    }
    if (std::exchange(is_stalled_, false)) {
      path_.is_stalled = true;
    } else {
      ++path_.next;
      ++steps_;
    }
  }
  block.cluster.freedoms |= freedoms;
  return steps_;
}

bool Warp::choose_path() {
  add_path(std::exchange(path_, {path_.next, 0}));
  const auto best =
      std::ranges::min_element(others_, {}, [](const Path& path) { return std::pair(path.is_stalled, path.next); });
  if (best == others_.end()) return false;
  path_ = *best;
  others_.erase(best);
  return !path_.is_stalled;
}

void Warp::add_path(Path path) {
  if (path.lanes == 0) return;
  const auto same = std::ranges::find(others_, path.next, &Path::next);
  if (same == others_.end()) {
    others_.push_back(path);
  } else {
    *same = {path.next, same->lanes | path.lanes};
  }
}

void Warp::jump(Mask lanes, Word statement) {
  if (lanes == path_.lanes) {
    path_.next = statement - 1;
    return;
  }
  path_.lanes &= ~lanes;
  add_path({statement, lanes});
}

void Warp::exit(Mask lanes) {
  live_ &= ~lanes;
  path_.lanes &= ~lanes;
  for (Path& path : others_) path.is_stalled = false;
}

bool Warp::converge(Mask lanes) {
  is_stalled_ = (lanes & live_ & ~path_.lanes) != 0;
  return !is_stalled_;
}

void Warp::note_poll() {
  if (++block.cluster.polls >= Cluster::kMostPolls) most_steps_ = 0;
}

void Warp::write(Register reg, const Row* values) {
  for (Word i = 0; i < reg.rows; ++i) {
    Row& row = rows_[reg.row + i];
    if (active == kAllLanes) {
      row = values[i];
      continue;
    }
    const Row given = values[i];
    const Mask lanes = active;
    for (Word lane = 0; lane < kLanes; ++lane) row[lane] = (lanes & kLaneBits[lane]) != 0 ? given[lane] : row[lane];
  }
}

void Warp::fill(Register reg, Bits value) {
  Rows values;
  values[0].fill(static_cast<Word>(value));
  values[1].fill(static_cast<Word>(value >> 32));
  write(reg, values.data());
}

Event Warp::event(Unit unit, Agent by, Word time, bool is_atomic) const {
  return {block.cluster.index, by, time, path_.next, static_cast<std::uint16_t>(number_), unit, is_atomic};
}

void Warp::wait_for_groups(Unit unit, Bits pending) {
  std::vector<Word>& groups = queue(unit).groups;
  if (groups.size() <= pending) return;
  const auto rest = groups.end() - static_cast<std::ptrdiff_t>(pending);
  clock.raise(agent(unit), *(rest - 1));
  groups.erase(groups.begin(), rest);
}

void Warp::expect_results(std::span<const Register> registers) {
  due_.resize(grid().program.rows + 1);
  last_due_ = queue(Unit::Wgmma).issued;
  for (const Register reg : registers) due_[reg.row] = last_due_;
}

// ptxas inserts a wait before an instruction that reads a result early. It removes mere moves, which pass the wait on.
void Warp::wait_for_due_results() {
  const Dataflow& flow = grid().program.dataflow[path_.next];
  Word time = 0;
  for (const Word row : flow.reads) time = std::max(time, due_[row]);
  if (!flow.only_moves) clock.raise(agent(Unit::Wgmma), time);
  for (const Word row : flow.writes) due_[row] = time;
}

std::string Warp::describe(Who lane) const { return describe_access(grid(), event(Unit::Threads, 0, 0), lane); }

void Warp::fail(Result::End end, Who lane, std::string_view text) const {
  throw Stop{end, fmt::format("The {} {}.", describe(lane), text), {}, path_.next};
}

}  // namespace tridiff::ptx
