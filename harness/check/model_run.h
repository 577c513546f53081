// Runs the model on some or all of a launch's programs.
#pragma once

#include <set>

#include "harness/check/endless_loops.h"
#include "harness/check/launch_memory.h"
#include "kernel/model/frame.h"

namespace tridiff {

// How the model is run.
struct Variation {
  // With the last two, each result gets one value in place of its range. estimate.h says why.
  enum class Choice : std::uint8_t { Range, Middle, RandomEnd };

  DotOrders dot_orders = {};
  bool is_interpreted = false;  // so math functions are held to the interpreter's bounds
  Choice choice = Choice::Range;
  // These are for finding out what the output depends on.
  std::optional<Substitute> substitute = {};
  std::set<const Statement*> filled = {};  // what these leave undefined is 1
  bool spoils_wrapped_offsets = false;     // an int32 offset that wraps is undefined
  Observer observer = {};                  // only for a run of one program
};

// Something that a program did.
struct Sighting {
  std::int64_t program = 0;
  int line = 0;
};

struct Expected {
  // Why the model stopped in a program.
  struct Stop : Sighting {
    enum class Kind : std::uint8_t {
      Lost,       // the model cannot go on
      OpenValue,  // an address or a branch depends on a value that the model does not know
      Undefined,  // the kernel is at fault
      OutOfBounds,
      FarOutOfBounds,  // so that the launch would do harm
      Endless,
    };
    Kind kind = Kind::Lost;
    std::string text = {};
  };
  struct Odd {
    std::vector<OddRead> firsts;         // of each tensor
    std::vector<std::int64_t> programs;  // that made such a read
  };

  std::vector<std::int64_t> programs;  // in rising order
  // They ran one after another, which is only one of the orders that are allowed.
  bool in_order = false;
  bool has_contested_atomic = false;   // as in LaunchMemory
  bool has_read_others_write = false;  // likewise
  // By address, with what each element holds in the end. One that is atomic has the updates of these programs alone.
  std::vector<Write> writes = {};
  Traps traps = {};
  std::int64_t work = 0;
  std::map<Bits, std::pair<Bits, Bits>> touched = {};  // by the last program, as in LaunchMemory

  std::optional<Stop> stop = {};
  std::optional<std::pair<Write, Write>> conflict = {};  // two stores of different values, in no order
  // Unless this is set, no element is both read and written, and none gets two values. A race is then the compiler's.
  bool may_race = false;
  bool has_repeated_write = false;   // to one element, by the lanes of one statement
  bool has_repeated_update = false;  // and they are plain stores to what the program has read
  std::array<Odd, OddRead::kKinds> odd_reads = {};
  bool has_read_written = false;
  std::vector<Sighting> wrapped_offsets = {};  // the first of each program
  std::optional<Sighting> false_hint = {};
};

// Which programs to judge first: the ends and the corners of the grid, and then pairs of neighbours from all over it.
std::vector<std::int64_t> sample_of(const Grid& grid, std::int64_t count);

class LaunchModel {
 public:
  // The launch's kernel must have a model.
  LaunchModel(const ScriptLaunch& launch, PagedMemory& before, std::size_t jobs);

  const ScriptLaunch& launch() const { return launch_; }
  const Program& program() const { return program_; }
  // Runs all programs if that takes no more than a few times this long, and otherwise a sample.
  Expected run_within(double seconds, const Variation& variation);
  // If programs depend on one another, those before these run too.
  Expected run(std::vector<std::int64_t> programs, const Variation& variation);

 private:
  class Part;
  void run_more(std::deque<Part>& parts, std::span<const std::int64_t> programs, const Variation& variation) const;
  Expected join(std::deque<Part>& parts) const;

  const ScriptLaunch& launch_;
  const Program& program_;
  PagedMemory& before_;
  std::size_t jobs_;
  std::vector<bool> is_offset_;  // by value: it is an int32 that reaches an address through sums and products
  EndlessLoops loops_;           // each part watches with a copy
  bool has_atomics_ = false;
  bool in_order_ = false;
};

}  // namespace tridiff
