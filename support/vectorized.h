// For loops that are worth compiling once more for processors with wider vectors.
#pragma once

// Marks a function that is no template. The loader chooses its version, which is too early for a sanitizer's runtime.
#if defined(__x86_64__) && !defined(TRIDIFF_SANITIZED)
#define TRIDIFF_VECTORIZED [[gnu::target_clones("avx2", "default")]]
#else
#define TRIDIFF_VECTORIZED
#endif
