// Device maths and bit intrinsics. The rest comes from the C library, so last bits differ from a
// GPU's, and the fast forms are as accurate as the slow ones.
#pragma once
// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.

#include <math.h>
#include <stdlib.h>

#include <type_traits>

#include "emulator/cuda/calls.h"

#define __expf expf
#define __logf logf
#define __log2f log2f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __powf powf

inline double rsqrt(double x) { return 1 / sqrt(x); }
inline float rsqrtf(float x) { return rsqrt(double{x}); }
inline float rsqrt(float x) { return rsqrtf(x); }
inline double normcdf(double x) { return erfc(-x * M_SQRT1_2) / 2; }
inline float normcdff(float x) { return normcdf(double{x}); }
inline float __fdividef(float a, float b) { return a / b; }
inline double erfinv(double /*x*/) { opdrift::emulator::unsupported("erfinv"); }
inline float erfinvf(float x) { return erfinv(double{x}); }
inline float erfinv(float x) { return erfinvf(x); }

// Operands meet by C's usual conversions, and a NaN loses to a number.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define OPDRIFT_MIN_MAX(A, B)                                        \
  inline auto min(A a, B b) {                                        \
    const decltype(a + b) x = a, y = b;                              \
    return x < y || __builtin_isnan(static_cast<double>(y)) ? x : y; \
  }                                                                  \
  inline auto max(A a, B b) {                                        \
    const decltype(a + b) x = a, y = b;                              \
    return x > y || __builtin_isnan(static_cast<double>(y)) ? x : y; \
  }
#define OPDRIFT_MIN_MAX_OF_EITHER(A, B) \
  OPDRIFT_MIN_MAX(A, A) OPDRIFT_MIN_MAX(A, B) OPDRIFT_MIN_MAX(B, A) OPDRIFT_MIN_MAX(B, B)
// NOLINTEND(bugprone-macro-parentheses)
OPDRIFT_MIN_MAX_OF_EITHER(int, unsigned)
OPDRIFT_MIN_MAX_OF_EITHER(long, unsigned long)
OPDRIFT_MIN_MAX_OF_EITHER(long long, unsigned long long)
OPDRIFT_MIN_MAX_OF_EITHER(float, double)
#undef OPDRIFT_MIN_MAX_OF_EITHER
#undef OPDRIFT_MIN_MAX

inline float __int_as_float(int bits) { return opdrift::emulator::bitCast<float>(bits); }
inline float __uint_as_float(unsigned bits) { return opdrift::emulator::bitCast<float>(bits); }
inline int __float_as_int(float x) { return opdrift::emulator::bitCast<int>(x); }
inline unsigned __float_as_uint(float x) { return opdrift::emulator::bitCast<unsigned>(x); }
inline double __longlong_as_double(long long bits) {
  return opdrift::emulator::bitCast<double>(bits);
}
inline long long __double_as_longlong(double x) { return opdrift::emulator::bitCast<long long>(x); }
inline long long __double2ll_rd(double x) { return floor(x); }
inline long long __double2ll_ru(double x) { return ceil(x); }

inline unsigned __umulhi(unsigned a, unsigned b) { return (std::uint64_t{a} * b) >> 32; }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __popcll(unsigned long long bits) { return __builtin_popcountll(bits); }
inline int __clz(int bits) { return bits == 0 ? 32 : __builtin_clz(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline int __ffsll(long long bits) { return __builtin_ffsll(bits); }

template <class T>
T __ldg(const T* address) {
  return *address;
}
// NOLINTEND(bugprone-reserved-identifier)
