// CUDA C++'s keywords and vector types.
#pragma once
// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.

#include <cstddef>
#include <cstdint>

#define CUDA_VERSION 12040
#define CUDART_VERSION CUDA_VERSION

#define __host__
#define __device__
#define __global__
#define __constant__
#define __grid_constant__
#define __forceinline__ inline
#define __launch_bounds__(...)
#define __align__(bytes) __attribute__((aligned(bytes)))

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types.
#define OPDRIFT_VECTOR_TYPES(name, T)                                           \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; };                            \
  struct name##3 { T x, y, z; };                                                \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  constexpr name##2 make_##name##2(T x, T y) { return {x, y}; }                 \
  constexpr name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; }         \
  constexpr name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
// NOLINTEND(bugprone-macro-parentheses)
OPDRIFT_VECTOR_TYPES(int, int)
OPDRIFT_VECTOR_TYPES(uint, unsigned)
OPDRIFT_VECTOR_TYPES(longlong, long long)
OPDRIFT_VECTOR_TYPES(ulonglong, unsigned long long)
OPDRIFT_VECTOR_TYPES(float, float)
OPDRIFT_VECTOR_TYPES(double, double)
#undef OPDRIFT_VECTOR_TYPES

struct dim3 {
  unsigned x, y, z;

  constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
  constexpr dim3(uint3 sizes) : dim3(sizes.x, sizes.y, sizes.z) {}
};

inline constexpr int warpSize = 32;

namespace opdrift::emulator {

template <class To, class From>
constexpr To bitCast(From value) {
  return __builtin_bit_cast(To, value);
}

// Keeps an argument out of template argument deduction.
template <class T>
struct Identity {
  using Type = T;
};
template <class T>
using Undeduced = typename Identity<T>::Type;

}  // namespace opdrift::emulator
// NOLINTEND(bugprone-reserved-identifier)
