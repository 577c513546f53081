// A test case: a program, how it is launched, and the inputs that it is launched with.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "kernel/numbers/number.h"
#include "kernel/program/program.h"

namespace tridiff {

struct Buffer {
  DType dtype = DType::I32;
  std::int64_t size = 0;  // in elements
};

// Where a pointer parameter points. Several may share a buffer. Every buffer starts on a 256-byte
// boundary, so the offset decides the pointer's alignment. With a negative offset the buffer is the
// far end of a sparse one, whose other elements exist but must not be accessed.
struct Binding {
  std::size_t buffer = 0;
  std::int64_t offset = 0;  // in elements
};

struct InputSet {
  // By kernel parameter; 0 for pointers.
  std::vector<Bits> scalars;
  // By buffer. An empty one is an output, which starts out filled with the marker.
  std::vector<std::vector<Bits>> buffers;
};

struct Options {
  int num_warps = 4;
  int num_stages = 3;
  bool fp_fusion = true;
  bool debug = false;             // overflow checks and device assertions
  bool sanitize_overflow = true;  // off, every integer op opts out of its check
  bool flush_to_zero = true;      // libdevice flushes fp32 subnormals
  int num_ctas = 1;
  int maxnreg = 0;  // 0 for no limit
  // The model holds results to what Ascend documents; see model/accuracy.h. A case file calls it "tolerant".
  bool ascend_tolerance = false;
  std::string tuning = {};  // empty, or one of a Target's tunings
  // The model accepts what real kernels rely on and Triton does not promise, such as updates in place. A case file
  // calls it "customary".
  bool allow_common_idioms = false;

  bool operator==(const Options&) const = default;
};

using Grid = std::array<std::int64_t, 3>;

// The id of the grid's nth program; the first axis counts fastest.
constexpr Grid program_id(const Grid& grid, std::int64_t n) {
  return {n % grid[0], n / grid[0] % grid[1], n / grid[0] / grid[1]};
}

struct OwnSource;

struct Case {
  Program program;
  Grid grid{1, 1, 1};
  Options options;
  std::vector<Buffer> buffers;
  std::vector<Binding> bindings;  // by kernel parameter; unused for scalars
  std::vector<InputSet> inputs;
  std::string note;  // where it came from, for people
  // Of a captured case; see own_source.h.
  std::shared_ptr<const OwnSource> source = {};

  const std::vector<ValueId>& params() const { return program.kernel.params; }
  std::int64_t programs() const { return grid[0] * grid[1] * grid[2]; }

  // Add a kernel parameter. Call them once `inputs` has its size, then fill in the data.
  ValueId add_scalar(DType dtype);
  ValueId add_buffer(Buffer buffer, std::int64_t offset = 0);

  // The same case with just this input set.
  Case with_input(std::size_t set) const;
  // The numbers of its input sets, in order.
  std::vector<std::size_t> all_sets() const;
};

// Every byte of an output buffer and of the guard bands before a launch.
inline constexpr std::uint8_t kMarker = 0xA5;

// By kernel parameter: in0, out0, n0, ... as the printed kernel and the reports call them.
std::vector<std::string> param_names(const Case& c);

// The position of a value among the kernel's parameters, or their number if it is none.
std::size_t position_of_param(const Program& program, ValueId id);

// Of a literal or a scalar argument in that input set. Nothing for a value that the kernel computes.
std::optional<Bits> known_bits(const Case& c, ValueId id, std::size_t set);

// The name of the first parameter that points into the buffer.
std::string buffer_name(const Case& c, std::size_t buffer);

// What Triton's JIT compiles into the kernel about an integer argument. All input sets of a case
// agree on it, so one compilation serves them all.
struct IntegerClass {
  bool is_one;
  bool multiple_of_16;
  DType passed_as;

  bool operator==(const IntegerClass&) const = default;
};
IntegerClass class_of(Int value);

}  // namespace tridiff
