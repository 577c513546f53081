// What an oracle says when an outcome is not one that the model allows.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "kernel/numbers/allowed.h"

namespace tridiff {

enum class FailureKind : std::uint8_t {
  WrongResult,
  CompileCrash,
  Fault,
  Hang,
  StrayWrite,
  OverflowCheck,
  AtomicOrder,
  Race,
};

// "wrong-result", "compile-crash", ...
std::string_view name_of(FailureKind kind);
FailureKind parse_failure_kind(std::string_view name);

// The first wrong element of a launch.
struct Mismatch {
  std::size_t buffer = 0;
  std::int64_t index = 0;  // in the buffer; outside it for a write to a guard band
  Allowed expected;
  Bits actual = 0;
  std::int64_t count = 0;        // of wrong elements in this buffer
  std::vector<bool> wrong = {};  // by element of the buffer; empty if the oracle cannot say
};

struct Failure {
  FailureKind kind = FailureKind::WrongResult;
  // The same for failures that look alike, on any machine. Empty where the symptom tells nothing
  // about the cause, as with a wrong value.
  std::string signature = {};
  // The rule that was broken, as a sentence.
  std::string rule = {};
  std::optional<Mismatch> mismatch = {};
  std::string log = {};
  std::size_t set = 0;
  // It was seen with TimeLimit::Long, and the usual limit may stop its kernel before it shows.
  bool needs_long_limit = false;

  // A busy machine, or an earlier case in the same worker, could be behind it.
  bool needs_confirming() const {
    return kind == FailureKind::CompileCrash || kind == FailureKind::Fault || kind == FailureKind::Hang;
  }
  bool is_in_compiler() const {
    return kind == FailureKind::CompileCrash || signature.starts_with("hang while compiling");
  }
  bool looks_like(const Failure& other) const { return kind == other.kind && signature == other.signature; }
};

}  // namespace tridiff
