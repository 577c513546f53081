// Ops for judging a script's launch or the compiler's IR as it is. No case holds them, so they have no spelling and are
// not in all_ops().
#pragma once

#include "kernel/model/frame.h"
#include "kernel/program/op.h"

namespace tridiff {

// These ops take pointers that count elements from the address 0. The number of such a pointer's buffer says which of
// the kernel's parameters it was computed from, and what it points to.
struct PointerOrigin {
  static constexpr std::size_t kTypes = 32;
  static constexpr std::size_t kNoParam = (std::size_t{1} << (64 - Address::kIndexBits)) / kTypes - 1;

  std::size_t param;  // kNoParam for a pointer that was made from an integer
  DType type;

  static constexpr PointerOrigin of(std::size_t buffer) {
    return {buffer / kTypes, static_cast<DType>(buffer % kTypes)};
  }
  // Anything, if no element of the type starts at this address.
  Allowed pointer(Bits address) const;
};

// retype(pointer or int64), with "to": a pointer to that type at the same address.
extern const Op kRetype;
// address_of(pointer), an int64.
extern const Op kAddressOf;
// pack(pointer) is an int64 that memory can hold, but no address. unpack(int64), with "to" and the number of "buffers",
// is that pointer again, and anything if the bits name no buffer.
extern const Op kPack;
extern const Op kUnpack;
// claim(x) is x. It has the attributes of `hint`, for integers or pointers, and does not check them.
extern const Op kClaim;
// A GPU does not trap on a division by zero, and real kernels make one in lanes that they mask off. divisor(b) is b,
// with 1 where that is zero or not known. quotient(q, b) is q, and undefined there.
extern const Op kDivisor;
extern const Op kQuotient;
// Stands for an op that has no effect and no meaning in the model, which "why" names. Its results may be anything. For
// inline PTX it has "text", "constraints" and "pack", so that Launch::amend can compute them.
extern const Op kOpaque;

// Whether a claim is true of the runs of elements on whose strength the compiler may vectorize.
bool claim_holds(const Frame& frame, const Statement& claim);

}  // namespace tridiff
