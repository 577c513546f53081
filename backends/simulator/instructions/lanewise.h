// Instructions that compute each lane's result from the same lane of their operands.
#pragma once

#include <utility>

#include "backends/simulator/decoder.h"
#include "backends/simulator/machine.h"

namespace tridiff::ptx {

using Sources = std::array<Register, 4>;
// Fills one row or two.
using Compute = void (*)(Row* __restrict result, const Row* a, const Row* b, const Row* c, const Row* d);

Action lanewise(Compute compute, Register result, const Sources& sources);

template <typename Function, typename... Args>
[[gnu::always_inline]] inline void compute_lanes(Row* __restrict result, const std::array<const Row*, 4>& sources) {
  [&]<std::size_t... I>(std::index_sequence<I...>) __attribute__((always_inline)) {
    for (Word lane = 0; lane < kLanes; ++lane) set_lane(result, lane, Function{}(lane_of<Args>(sources[I], lane)...));
  }(std::index_sequence_for<Args...>{});
}

#ifdef __x86_64__
template <typename Function, typename... Args>
[[gnu::target("avx2,fma")]] void compute_with_avx2(Row* __restrict result, const Row* a, const Row* b, const Row* c,
                                                   const Row* d) {
  compute_lanes<Function, Args...>(result, {a, b, c, d});
}
#endif

// The loop over the lanes for a lambda that takes these types.
template <typename... Args, typename Function>
Compute loop_of(Function) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) return compute_with_avx2<Function, Args...>;
#endif
  return [](Row* __restrict result, const Row* a, const Row* b, const Row* c, const Row* d) {
    compute_lanes<Function, Args...>(result, {a, b, c, d});
  };
}

// The least size of a register that can stand for a T. Narrow values are computed as words.
template <typename T>
inline constexpr Word kLeastBits = sizeof(T) == 8 ? 64 : 1;

// Takes the result and an operand for each of `Args`.
template <typename... Args, typename Function>
Action lanewise(Decoder& d, Function function) {
  const Register result = d.result(1);
  d.require(result.rows == (sizeof(std::invoke_result_t<Function, Args...>) == 8 ? 2U : 1U));
  return lanewise(loop_of<Args...>(function), result, {d.source(kLeastBits<Args>)...});
}

// Calls `make` with a zero of the C++ type for an integer type.
template <typename Make>
auto by_type(const Type& type, const Make& make) {
  if (type.bits() == 64) return type.is_signed() ? make(std::int64_t{}) : make(Bits{});
  if (type.bits() == 32) return type.is_signed() ? make(std::int32_t{}) : make(Word{});
  return type.is_signed() ? make(std::int16_t{}) : make(std::uint16_t{});
}

template <typename T, std::size_t>
using Repeated = T;

// For an op whose low bits depend only on the low bits of its operands.
template <std::size_t Arity, typename Function>
Action wrapping(Decoder& d, const Type& type, Function function) {
  return [&]<std::size_t... I>(std::index_sequence<I...>) {
    return type.bits() == 64 ? lanewise<Repeated<Bits, I>...>(d, function)
                             : lanewise<Repeated<Word, I>...>(d, function);
  }(std::make_index_sequence<Arity>{});
}

inline constexpr std::string_view kIntegerTypes = "s16 s32 s64 u16 u32 u64";

}  // namespace tridiff::ptx
