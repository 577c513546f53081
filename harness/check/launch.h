// A script's kernel and one launch of it, as backends/workers/capturing/tridiff_describe.py tells them.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "backends/simulator/simulator.h"
#include "kernel/model/dot_order.h"
#include "kernel/ttir/import.h"
#include "support/channel.h"

namespace tridiff {

struct Allocation {
  Bits address = 0;
  std::size_t size = 0;
  bool starts_unwritten = false;  // torch.empty made it, and it was filled with kUnwritten

  Bits end() const { return address + size; }
};

// A NaN in every float type of 16 or 32 bits.
inline constexpr Bits kUnwritten = 0xFFA5'FFA5'FFA5'FFA5;

// The elements of a tensor, which may be a view of some of its allocation.
class Extent {
 public:
  struct Axis {
    Bits size;
    Bits stride;  // in bytes
  };

  Extent() = default;
  Extent(Bits start, Bits element_bytes, std::vector<Axis> axes);

  bool contains(Bits address) const { return address - start_ < bytes_ && (axes_.empty() || is_in_no_gap(address)); }
  // Whether it has no gaps, and has all of these bytes.
  bool covers(Bits start, Bits end) const { return axes_.empty() && spans(start) && spans(end - 1); }
  bool spans(Bits address) const { return address - start_ < bytes_; }

 private:
  bool is_in_no_gap(Bits address) const;

  Bits start_ = 0;
  Bits bytes_ = 0;
  Bits run_ = 0;            // of bytes that lie together
  std::vector<Axis> axes_;  // that leave gaps, the widest stride first
};

struct Argument {
  std::string name;
  Type type;                             // a descriptor counts as a pointer to its tensor
  Bits bits = 0;                         // its value or its address
  std::vector<std::string> passed = {};  // the bytes of the PTX's parameters for it

  // Of a tensor.
  std::optional<Allocation> allocation = {};
  Extent extent = {};
  std::string layout = {};  // "shape (8, 100) and strides (256, 1)"
};

// What Triton has compiled.
struct ScriptKernel {
  // Throws BadInput.
  explicit ScriptKernel(const Message& message);

  // "ops.py:12 `x = tl.load(p)`" for a Statement's line.
  std::string place(int line) const;
  int num_ctas() const { return static_cast<int>(shape.cluster[0] * shape.cluster[1] * shape.cluster[2]); }

  std::string name;
  Options options;  // for the model, which has no use for the next two
  int num_warps = 0;
  int num_stages = 0;
  bool is_gluon = false;
  ptx::Launch shape;                 // its threads, its cluster and its shared memory
  std::vector<std::size_t> scratch;  // the bytes for each block behind Triton's hidden parameters
  int capability = 0;
  std::optional<ptx::Kernel> code;
  std::string why_no_code;
  std::string ir;
  std::vector<Type> params;
  std::optional<LaunchedProgram> model;
  std::string why_no_model;
};

// No GPU would take the launch. Its text is for the user.
struct InvalidLaunch : BadInput {
  using BadInput::BadInput;
};

struct ScriptLaunch {
  // Throws BadInput, which may be InvalidLaunch.
  ScriptLaunch(const ScriptKernel& compiled, const Message& message);

  std::int64_t programs() const { return grid[0] * grid[1] * grid[2]; }
  // "program (3, 0, 0)".
  std::string program_text(std::int64_t number) const;
  // Null if none holds the address.
  const Allocation* allocation_at(Bits address) const;
  // "element 12 of x", counted from the address of that argument, or of the one whose allocation it is.
  std::string element_text(Bits address, DType type, std::size_t param) const;

  const ScriptKernel& kernel;
  Grid grid{};
  std::vector<Argument> arguments;
  std::vector<Allocation> allocations;  // in rising order, and apart from one another
};

}  // namespace tridiff
