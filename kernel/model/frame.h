// One program of a launch being run by the model. Ops do their work through it.
#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "kernel/model/accuracy.h"
#include "kernel/model/memory.h"
#include "kernel/model/tile.h"
#include "kernel/program/case.h"

namespace tridiff {

// The assertions that fail in a launch with `debug` on, by their messages.
struct Traps {
  std::set<std::string> possible;
  bool certain = false;  // at least one fails in every legal order of evaluation
};

// Elements that the model computes for one input set before it gives up with BadInput.
inline constexpr std::int64_t kMaxWork = 1 << 27;

class Frame;
class Memo;
using Observer = std::function<void(const Frame&, const Statement&)>;

// What the programs of one launch share.
struct Launch {
  Grid grid{1, 1, 1};
  Options options;
  Memory* memory = nullptr;
  Traps traps = {};
  std::int64_t work = 0;
  // Called after each statement, if set.
  Observer observer = {};
  // Likewise, and before the observer. It may replace the statement's results.
  std::function<void(Frame&, const Statement&)> amend = {};
  std::int64_t most_work = kMaxWork;
  Memo* memo = nullptr;  // optional
  const Accuracy* accuracy = &device_accuracy(options);
};

class Frame {
 public:
  Frame(const Program& program, Launch& launch, Grid id) : program_(&program), launch_(&launch), id_(id) {}

  const Program& program() const { return *program_; }
  Launch& launch() const { return *launch_; }
  const Grid& id() const { return id_; }
  const Type& type(ValueId id) const { return program_->type(id); }

  TileRef get(ValueId id) const;
  TileRef get(ValueId id, const Shape& broadcast_to) const;
  void set(ValueId id, TileRef tile);
  void set(ValueId id, Tile tile) { set(id, std::make_shared<const Tile>(std::move(tile))); }
  void set(const std::vector<ValueId>& ids, const std::vector<TileRef>& tiles);

  // A scalar that steers the program, as `role`. Throws UndefinedBehaviour unless it is exact.
  Int steering(ValueId id, std::string_view role) const;

  // Where a scalar pointer points, likewise.
  Address address(ValueId id) const;
  // Throws BadInput unless the buffer has elements of the pointer's type.
  Address whole_element(DType type, Address address) const;

  void run(const Statement& statement);
  // Returns what the region yields.
  std::vector<TileRef> run(const Region& region, const std::vector<TileRef>& arguments);

  // An assertion with this message fails, or may. No effect without `debug`.
  void trap(const std::string& message, bool certain) const;
  // A checked integer `operation` overflows, or may: a trap where Triton checks it, and otherwise
  // undefined behaviour if the type is signed.
  void overflow(DType type, std::string_view operation, bool certain) const;

  // Counts toward the launch's work. Setting a value counts its elements already.
  void count_work(std::size_t elements) const;

  // The induction values of the loops around the running statement, outermost first.
  std::vector<Int> loops;
  // With warp specialization: the group of warps that this frame runs, and a call that lets the others have a turn.
  std::size_t partition = 0;
  std::function<void()> pause;

 private:
  void make_room(ValueId id);
  void recall_or_run(const Statement& statement);

  const Program* program_;
  Launch* launch_;
  Grid id_;
  std::vector<TileRef> values_;
};

}  // namespace tridiff
