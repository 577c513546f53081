// What a toolchain and its device offer, and what the generator should steer around.
#pragma once

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "kernel/model/accuracy.h"
#include "kernel/numbers/number.h"
#include "kernel/program/case.h"
#include "kernel/targets/pattern.h"

namespace tridiff {

struct Conversion {
  DType from;
  DType to;
  Rounding rounding = Rounding::NearestEven;

  bool operator==(const Conversion&) const = default;
};

// A statement, and where it stands.
struct StatementRef {
  const Program& program;
  const Statement& statement;
  const std::vector<const Op*>& makers;  // as from find_makers()
  bool in_loop;
};

// Something that a device's documentation rules out, so that failing on it is no bug.
struct Limit {
  std::string_view what;
  bool (*is_broken)(const StatementRef&);
};

// Why a target cannot run a case.
struct Lack {
  enum class Kind : std::uint8_t {
    Op,     // "fadd on fp8e5", "cast from fp32 to fp8e4nv", "topk" or "the launch option num_ctas"
    Limit,  // a Limit's `what`, or "pointers that alias"
  };

  Kind kind;
  std::string subject;
};

struct Target {
  std::string name;
  DTypeSet types;       // in memory, and through casts, bitcasts and shape ops
  DTypeSet arithmetic;  // also in every other op
  // The conversions to or from fp8, and toward zero, that it offers. It offers all others of the language.
  std::vector<Conversion> special_conversions;
  std::vector<Pattern> avoid = {};
  // Of the features in Op::needs, of launch options such as "option.num_ctas", and of "type.fp8" and "load.bool".
  std::set<std::string, std::less<>> missing = {};
  std::vector<Limit> limits = {};
  int max_tile_bits = 20;  // tiles of more than 2 to this power of elements seldom fit on the chip
  const Accuracy* accuracy = &nvidia_accuracy();
  bool pointers_alias = true;
  // Options of its compiler that change no result, as keywords in Python.
  std::vector<std::string_view> tunings = {};

  // Adds to `missing`.
  void remove(const std::set<std::string, std::less<>>& names);
  bool offers(const Conversion& conversion) const;
  bool offers(const StatementRef& ref) const;
  bool offers(const Program& program) const;
  bool offers(const Options& options) const;
  bool offers(const Case& c) const { return !lack(c); }
  // The first thing in the case that it does not offer.
  std::optional<Lack> lack(const Case& c) const;
  // Whether its cases must set Options::ascend_tolerance, or else do without the ops that it computes less exactly.
  bool needs_ascend_tolerance() const { return accuracy == &ascend_accuracy(); }
};

inline constexpr std::string_view kUsualChip = "Ascend910B4";

// What is compiled for: an NVIDIA GPU's compute capability, or else an Ascend chip.
struct Arch {
  int capability = 0;
  std::string chip = {};

  // "sm_90" or "Ascend910B4". Throws BadInput.
  static Arch parse(std::string_view name);
  std::string name() const;
  bool is_ascend() const { return !chip.empty(); }
  Target target() const;
  bool operator==(const Arch&) const = default;
};

// "sm_90" as 90. Throws BadInput.
int parse_arch(std::string_view arch);

// An NVIDIA GPU of this compute capability.
Target cuda_target(int capability);

// The same as Arch::target(), without what releases after Triton 3.6 have added. It is for cases that are generated
// without a toolchain.
Target portable_target(const Arch& arch);

// A chip of the family A2, A3 or 950.
Target ascend_target(const Arch& arch);

// The tunings of all targets, each once.
const std::vector<std::string_view>& all_tunings();

// Triton's interpreter alone, which accepts more than any device.
Target interpreter_target();

}  // namespace tridiff
