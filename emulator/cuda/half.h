// The two 16-bit float types. Arithmetic goes through float, which rounds a sum the same.
#pragma once
// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.

#include <immintrin.h>

#include "emulator/cuda/types.h"

struct __half_raw {
  unsigned short x;
};

struct __half {
  unsigned short bits;

  __half() = default;
  __half(__half_raw raw) : bits(raw.x) {}
  __half(float value) : bits(_cvtss_sh(value, _MM_FROUND_TO_NEAREST_INT)) {}
  operator float() const { return _cvtsh_ss(bits); }
};
using half = __half;

struct __nv_bfloat16 {
  unsigned short bits;

  __nv_bfloat16() = default;
  __nv_bfloat16(float value) {
    const auto wide = opdrift::emulator::bitCast<unsigned>(value);
    const unsigned towardsEven = 0x7fff + ((wide >> 16) & 1);
    bits = __builtin_isnan(value) ? 0x7fff : (wide + towardsEven) >> 16;
  }
  operator float() const { return opdrift::emulator::bitCast<float>(unsigned{bits} << 16); }
};

struct alignas(4) __half2 {
  __half x, y;
};

struct alignas(4) __nv_bfloat162 {
  __nv_bfloat16 x, y;
};

template <class Pair>
Pair __hadd2(Pair a, Pair b) {
  return {float(a.x) + float(b.x), float(a.y) + float(b.y)};
}

inline __half __float2half(float value) { return value; }
inline float __half2float(__half value) { return value; }
inline __half __ushort_as_half(unsigned short bits) { return __half_raw{bits}; }
inline unsigned short __half_as_ushort(__half value) { return value.bits; }
inline short __half_as_short(__half value) { return value.bits; }
inline __half __hneg(__half value) { return __ushort_as_half(value.bits ^ 0x8000); }
inline __half __int2half_rz(int value) {
  return __ushort_as_half(_cvtss_sh(static_cast<float>(value), _MM_FROUND_TO_ZERO));
}

inline __nv_bfloat16 __float2bfloat16(float value) { return value; }
inline float __bfloat162float(__nv_bfloat16 value) { return value; }
inline unsigned short __bfloat16_as_ushort(__nv_bfloat16 value) { return value.bits; }
inline __nv_bfloat16 __int2bfloat16_rz(int value) {
  const auto wide = opdrift::emulator::bitCast<unsigned>(static_cast<float>(value));
  return opdrift::emulator::bitCast<float>(wide & 0xffff0000);
}
// NOLINTEND(bugprone-reserved-identifier)
