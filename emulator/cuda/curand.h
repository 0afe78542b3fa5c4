// A stand-in for cuRAND's Philox generator. It is counter-based as well, but draws other numbers.
#pragma once

#include "emulator/cuda/cuda.h"

struct curandStatePhilox4_32_10_t {
  std::uint64_t key;
  std::uint64_t counter;
};

namespace opdrift::emulator {

// The finaliser of SplitMix64.
constexpr std::uint64_t scramble(std::uint64_t bits) {
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9U;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111ebU;
  return bits ^ (bits >> 31);
}

inline constexpr std::uint64_t kGoldenRatio = 0x9e3779b97f4a7c15U;

}  // namespace opdrift::emulator

inline void curand_init(std::uint64_t seed, std::uint64_t subsequence, std::uint64_t offset,
                        curandStatePhilox4_32_10_t* state) {
  using opdrift::emulator::scramble;
  *state = {scramble(scramble(seed) + subsequence), offset};
}

inline unsigned curand(curandStatePhilox4_32_10_t* state) {
  using namespace opdrift::emulator;
  return scramble(state->key + ++state->counter * kGoldenRatio) >> 32;
}

// These two are in (0, 1].
inline float curand_uniform(curandStatePhilox4_32_10_t* state) {
  return static_cast<float>((curand(state) >> 8) + 1) * 0x1p-24F;
}
inline double curand_uniform_double(curandStatePhilox4_32_10_t* state) {
  const std::uint64_t high = curand(state);
  return static_cast<double>((high << 21 | curand(state) >> 11) + 1) * 0x1p-53;
}

inline double curand_normal_double(curandStatePhilox4_32_10_t* state) {
  const double radius = sqrt(-2 * log(curand_uniform(state)));
  return radius * cos(2 * M_PI * curand_uniform(state));
}
inline float curand_normal(curandStatePhilox4_32_10_t* state) {
  return curand_normal_double(state);
}

inline uint4 curand4(curandStatePhilox4_32_10_t* s) {
  return {curand(s), curand(s), curand(s), curand(s)};
}
inline float4 curand_uniform4(curandStatePhilox4_32_10_t* s) {
  return {curand_uniform(s), curand_uniform(s), curand_uniform(s), curand_uniform(s)};
}
inline float4 curand_normal4(curandStatePhilox4_32_10_t* s) {
  return {curand_normal(s), curand_normal(s), curand_normal(s), curand_normal(s)};
}
inline double2 curand_uniform2_double(curandStatePhilox4_32_10_t* s) {
  return {curand_uniform_double(s), curand_uniform_double(s)};
}
inline double2 curand_normal2_double(curandStatePhilox4_32_10_t* s) {
  return {curand_normal_double(s), curand_normal_double(s)};
}
