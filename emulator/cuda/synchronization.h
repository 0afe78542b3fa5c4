// Barriers, fences, votes, shuffles and atomics.
#pragma once
// NOLINTBEGIN(bugprone-reserved-identifier): these are CUDA's names.

#include "emulator/cuda/half.h"
#include "emulator/cuda/kernel.h"

namespace opdrift::emulator {

template <class T>
T shuffle(unsigned mask, T value, unsigned sourceLane) {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  std::uint64_t bits = 0;
  __builtin_memcpy(&bits, &value, sizeof value);
  bits = shuffleBits(mask, bits, sourceLane);
  __builtin_memcpy(static_cast<void*>(&value), &bits, sizeof value);
  return value;
}

// No other thread runs between the read and the write.
template <class T, class Update>
__attribute__((noinline)) OPDRIFT_UNCHECKED T atomically(T* address, Update update) {
  beforeAtomic(address, sizeof(T), __builtin_return_address(0));
  const T old = *address;
  *address = update(old);
  return old;
}

}  // namespace opdrift::emulator

inline void __syncthreads() { opdrift::emulator::waitForBlock(false); }
inline int __syncthreads_count(int vote) { return opdrift::emulator::waitForBlock(vote != 0).x; }
inline int __syncthreads_or(int vote) { return __syncthreads_count(vote) > 0; }
inline int __syncthreads_and(int vote) { return opdrift::emulator::waitForBlock(vote != 0).y == 0; }
inline void __threadfence() { opdrift::emulator::fence(); }
inline void __threadfence_system() { __threadfence(); }
inline void __threadfence_block() {}

inline unsigned __ballot_sync(unsigned mask, int vote) {
  return opdrift::emulator::ballot(mask, vote != 0);
}
inline int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
inline int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote == 0) == 0; }
inline void __syncwarp(unsigned mask = ~0U) { __ballot_sync(mask, 0); }
inline unsigned __activemask() { return __ballot_sync(~0U, 1); }

// A warp is cut into segments of `width` lanes. A lane whose source is out of reach keeps its
// value.
template <class T>
T __shfl_sync(unsigned mask, T value, int lane, int width = warpSize) {
  return opdrift::emulator::shuffle(mask, value, (opdriftLane & -width) | (lane & (width - 1)));
}

template <class T>
T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  delta %= warpSize;
  const bool reaches = (opdriftLane & (width - 1)) >= delta;
  return opdrift::emulator::shuffle(mask, value, reaches ? opdriftLane - delta : opdriftLane);
}

template <class T>
T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = warpSize) {
  const unsigned source = opdriftLane + delta % warpSize;
  const bool reaches = source <= (opdriftLane | (width - 1));
  return opdrift::emulator::shuffle(mask, value, reaches ? source : opdriftLane);
}

template <class T>
T __shfl_xor_sync(unsigned mask, T value, int laneMask, int width = warpSize) {
  const unsigned source = (opdriftLane ^ laneMask) % warpSize;
  const bool reaches = source <= (opdriftLane | (width - 1));
  return opdrift::emulator::shuffle(mask, value, reaches ? source : opdriftLane);
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are names and types.
// Not templates, because PyTorch adds overloads of its own and relies on conversions.
#define OPDRIFT_ATOMIC(name, T, result)                                                        \
  inline T name(T* address, T value) {                                                         \
    return opdrift::emulator::atomically(address,                                              \
                                         [=]([[maybe_unused]] T old) -> T { return result; }); \
  }
#define OPDRIFT_INTEGER_ATOMICS(T)                        \
  OPDRIFT_ATOMIC(atomicAdd, T, old + value)               \
  OPDRIFT_ATOMIC(atomicSub, T, old - value)               \
  OPDRIFT_ATOMIC(atomicAnd, T, old& value)                \
  OPDRIFT_ATOMIC(atomicOr, T, old | value)                \
  OPDRIFT_ATOMIC(atomicExch, T, value)                    \
  OPDRIFT_ATOMIC(atomicMin, T, value < old ? value : old) \
  OPDRIFT_ATOMIC(atomicMax, T, value > old ? value : old)
// NOLINTEND(bugprone-macro-parentheses)
OPDRIFT_INTEGER_ATOMICS(int)
OPDRIFT_INTEGER_ATOMICS(unsigned)
OPDRIFT_INTEGER_ATOMICS(unsigned long long)
OPDRIFT_ATOMIC(atomicExch, float, value)
OPDRIFT_ATOMIC(atomicAdd, float, old + value)
OPDRIFT_ATOMIC(atomicAdd, double, old + value)
OPDRIFT_ATOMIC(atomicAdd, __half, float(old) + float(value))
OPDRIFT_ATOMIC(atomicAdd, __nv_bfloat16, float(old) + float(value))
OPDRIFT_ATOMIC(atomicAdd, __half2, __hadd2(old, value))
OPDRIFT_ATOMIC(atomicAdd, __nv_bfloat162, __hadd2(old, value))
#undef OPDRIFT_INTEGER_ATOMICS
#undef OPDRIFT_ATOMIC

template <class T>
T atomicCAS(T* address, opdrift::emulator::Undeduced<T> expected,
            opdrift::emulator::Undeduced<T> value) {
  return opdrift::emulator::atomically(address,
                                       [=](T old) { return old == expected ? value : old; });
}
// NOLINTEND(bugprone-reserved-identifier)
