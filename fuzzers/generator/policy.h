// What one case is made of. Each case draws its own subset of features and its own weights.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "fuzzers/generator/choices.h"
#include "kernel/program/case.h"
#include "kernel/targets/target.h"

namespace tridiff {

enum class Profile : std::uint8_t { Default, Fp8, Overflow, Atomics, Dots, Gluon };

inline constexpr std::array<std::string_view, 6> kProfileNames{"default", "fp8",  "overflow",
                                                               "atomics", "dots", "gluon"};

// Throws BadInput.
Profile parse_profile(std::string_view name);

// With more, a case could outgrow the limits of a case file.
inline constexpr std::size_t kMostGeneratedSets = 32;

struct GeneratorSettings {
  Target target;
  Profile profile = Profile::Default;
  std::size_t input_sets = 16;
  int max_tile_bits = 13;  // a tile has at most 2 to this power of elements
  // A buffer's input sets are shifted copies of one random sequence, so that all compress to little more than one.
  bool overlaps_sets = false;
};

// The kinds of step by which a kernel grows.
enum class Step : std::uint8_t {
  Load,
  Index,
  Elementwise,
  Select,
  Cast,
  Bitcast,
  Reshape,
  Fold,
  Loop,
  Branch,
  Store,
  Atomic,
  Math,
  Move,
  Order,
  Dot,
  Call,
  Barrier,
  Assume,
  Rewrite,
  Facts,
};
inline constexpr std::size_t kSteps = 21;

// What a kernel starts from, if not from nothing.
enum class Idiom : std::uint8_t {
  None,
  Matmul,
  Attention,
  ReductionInLoop,
  MultiplyThenSum,
  TiledCopy,
  LoopNest,
  Facts,
  Rewrites
};

struct Policy {
  Policy(const GeneratorSettings& settings, Choices& choices);

  int& weight(Step step) { return weights.at(static_cast<std::size_t>(step)); }

  Profile theme;  // the profile that this case follows
  Idiom idiom = Idiom::None;
  Grid grid{1, 1, 1};
  Options options;
  Shape shape;  // of the main tile; others derive from it
  std::int64_t max_elements = 0;
  std::vector<DType> types;
  std::vector<const Op*> ops;  // those that declare their operand types
  std::array<int, kSteps> weights{};
  std::array<int, 4> fills{};  // weights by Fill
  int steps = 0;
  // Chances, in percent.
  int twist_index = 0;    // of one more op on an index
  int mask = 0;           // that an access has a mask
  int use_parameter = 0;  // that an integer comes as an argument, not as a literal
  int unaligned = 0;      // that a pointer is not a multiple of 16
  int wide_index = 0;     // that an index is not an int32
  int far = 0;            // that a buffer is sparse
  int cast_pointers = 0;  // that an access is through a pointer of another type
  int windows = 0;        // that a tensor is accessed by a block pointer or a descriptor
  int caching = 0;        // that an access has a hint about caching
  int hints = 0;          // that an index has a hint about its values
  int implicit = 0;       // that a cast or a first axis is left to Triton
  int loop_options = 0;   // that a loop is not a plain range
  int vary = 0;           // that something comes between two parts of an idiom
  int fused_work = 0;     // that a matmul loop does one more thing beside its dot
  int early_return = 0;
  int layouts = 0;  // that a statement takes a tile in a new layout; any but 0 makes the kernel one in Gluon
  // The idiom's loop is warp-specialized.
  bool specializes = false;
  // That loop has only what Hopper's warp specialization is made for.
  bool is_plain = false;
  // Results may be ranges: approximate ops, fusion and rounded sums are allowed.
  bool approximate = false;
  // The last input set goes one past a boundary that the others just reach.
  bool crosses_boundary = false;
  bool overlaps_sets = false;
  std::vector<Pattern> avoid;
};

}  // namespace tridiff
