#include "harness/reduce/anonymize.h"

#include <array>
#include <bit>
#include <cmath>
#include <set>

#include "fuzzers/generator/choices.h"
#include "fuzzers/generator/values.h"
#include "kernel/case_file/case_file.h"
#include "kernel/program/op.h"
#include "kernel/program/own_source.h"
#include "kernel/program/verify.h"
#include "support/text.h"

namespace tridiff {
namespace {

constexpr Int kLargestKept = 256;
constexpr std::uint64_t kAttempts = 14;  // for each choice of what is kept

// A buffer's stream of random numbers has the buffer's number.
constexpr std::uint64_t kArgumentStream = ~std::uint64_t{0};
constexpr std::uint64_t kLiteralStream = kArgumentStream - 1;

// Which of the integers from -1 to kLargestKept stay as they are.
enum class Kept : std::uint8_t { None, InArguments, Everywhere };

// The first attempt has ones, the second a ramp, and the others each Fill in turn.
Bits made_up(DType type, std::uint64_t attempt, std::uint64_t stream, std::uint64_t index) {
  constexpr std::array kFills{Fill::Ordinary, Fill::Edges, Fill::Small, Fill::Random};
  if (attempt < 2) return value_of(type, attempt == 0 ? 1 : static_cast<std::int64_t>(index % 128));
  return draw_value(type, kFills.at((attempt - 2) % kFills.size()), mix(mix(attempt, stream), index));
}

bool is_tiny_integer(DType type, Bits bits) {
  return !is_float(type) && to_int(type, bits) >= -1 && to_int(type, bits) <= kLargestKept;
}

// Triton compiles into the kernel whether an integer argument is 1, a multiple of 16 or wide, so a failure may need
// that.
Bits made_up_argument(DType type, Bits original, std::uint64_t attempt, std::uint64_t index) {
  if (is_float(type)) return made_up(type, attempt, kArgumentStream, index);
  const IntegerClass passed = class_of(to_int(type, original));
  if (passed.is_one) return 1;
  const Int size = 1 + (attempt < 2 ? attempt : mix(attempt, index) % 4);
  const Int wide = passed.passed_as == DType::I32 ? 0 : Int{1} << 32;
  return wrap(type, wide + (passed.multiple_of_16 ? 16 * size : 1 + 2 * size));
}

// Tiny integers, powers of two and the masks below them, and a float's 0, 0.5, 1, 2, infinity and NaN, of either sign.
bool is_common_literal(DType type, Bits bits) {
  if (!is_float(type)) return is_tiny_integer(type, bits) || std::has_single_bit(bits) || std::has_single_bit(bits + 1);
  const double size = std::abs(decode(type, bits));
  return !std::isfinite(size) || size == 0 || size == 0.5 || size == 1 || size == 2;
}

Case without_text(const Case& original) {
  Case c = without_source(original);
  c.note.clear();
  std::int64_t assertions = 0;
  walk(c.program.kernel, [&](Statement& statement) {
    statement.line = 0;
    if (is_op<"assert">(statement.op)) statement.attrs = {{"id", assertions++}};
  });
  return c;
}

Case with_made_up_data(Case c, Kept kept, std::uint64_t attempt) {
  // Reduction makes literals of arguments and of loaded elements, so those are the user's data too.
  for (std::size_t id = 0; id < c.program.values.size(); ++id) {
    auto& [type, constant] = c.program.values[id];
    if (!constant || is_common_literal(type.dtype, *constant)) continue;
    const Bits bits = made_up(type.dtype, attempt, kLiteralStream, id);
    constant = is_nan(type.dtype, bits) ? nan_bits(type.dtype) : bits;
  }
  for (InputSet& input : c.inputs) {
    for (std::size_t i = 0; i < c.params().size(); ++i) {
      const Type& type = c.program.type(c.params()[i]);
      if (type.pointer || (kept != Kept::None && is_tiny_integer(type.dtype, input.scalars[i]))) continue;
      input.scalars[i] = made_up_argument(type.dtype, input.scalars[i], attempt, i);
    }
    for (std::size_t b = 0; b < c.buffers.size(); ++b) {
      const DType type = c.buffers[b].dtype;
      // Every byte is a tiny integer, so bytes are not taken for indices.
      const bool may_keep = kept == Kept::Everywhere && width_of(type) >= 32;
      std::vector<Bits>& data = input.buffers[b];
      for (std::size_t i = 0; i < data.size(); ++i) {
        if (!may_keep || !is_tiny_integer(type, data[i])) data[i] = made_up(type, attempt, b, i);
      }
    }
  }
  return c;
}

std::optional<std::vector<Expectation>> expect_if_defined(const Case& c) {
  try {
    verify(c);
    return expect_all(c);
  } catch (const BadInput&) {
    return {};
  }
}

}  // namespace

std::optional<Case> anonymize(const Case& reduced,
                              const std::function<bool(const Case&, const std::vector<Expectation>&)>& fails) {
  // Such a case is nothing but the user's source.
  if (is_unjudged(reduced)) return {};
  const Case plain = without_text(reduced);
  std::set<std::string> tried;
  for (const Kept kept : {Kept::None, Kept::InArguments, Kept::Everywhere}) {
    for (std::uint64_t attempt = 0; attempt < kAttempts; ++attempt) {
      Case c = with_made_up_data(plain, kept, attempt);
      if (!tried.insert(stable_hash(case_text(c))).second) continue;
      const auto expected = expect_if_defined(c);
      if (expected && fails(c, *expected)) return c;
    }
  }
  return {};
}

}  // namespace tridiff
