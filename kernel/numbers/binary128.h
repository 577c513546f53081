// The C library's math functions in IEEE 754 binary128. glibc has the same code for them on every processor, while
// `long double` has 64 digits on x86-64 and 113 on aarch64.
#pragma once

namespace tridiff::binary128 {

#ifdef __x86_64__
__extension__ using Float = __float128;
#else
using Float = long double;
#endif

// They are declared here because <math.h> hides them from Clang.
Float sqrt(Float) noexcept __asm__("sqrtf128");
Float exp(Float) noexcept __asm__("expf128");
Float exp2(Float) noexcept __asm__("exp2f128");
Float expm1(Float) noexcept __asm__("expm1f128");
Float log(Float) noexcept __asm__("logf128");
Float log2(Float) noexcept __asm__("log2f128");
Float log10(Float) noexcept __asm__("log10f128");
Float log1p(Float) noexcept __asm__("log1pf128");
Float sin(Float) noexcept __asm__("sinf128");
Float cos(Float) noexcept __asm__("cosf128");
Float tan(Float) noexcept __asm__("tanf128");
Float asin(Float) noexcept __asm__("asinf128");
Float acos(Float) noexcept __asm__("acosf128");
Float atan(Float) noexcept __asm__("atanf128");
Float sinh(Float) noexcept __asm__("sinhf128");
Float cosh(Float) noexcept __asm__("coshf128");
Float tanh(Float) noexcept __asm__("tanhf128");
Float asinh(Float) noexcept __asm__("asinhf128");
Float acosh(Float) noexcept __asm__("acoshf128");
Float atanh(Float) noexcept __asm__("atanhf128");
Float erf(Float) noexcept __asm__("erff128");
Float erfc(Float) noexcept __asm__("erfcf128");
Float hypot(Float, Float) noexcept __asm__("hypotf128");
Float pow(Float, Float) noexcept __asm__("powf128");
Float atan2(Float, Float) noexcept __asm__("atan2f128");
Float lgamma_r(Float, int* sign) noexcept __asm__("lgammaf128_r");

}  // namespace tridiff::binary128
