// Chooses vector instructions at run time, so that a binary still runs on an older processor.
#pragma once

#include <cstdint>

// On a function or a lambda: inlines what it calls, so that a loop round it can become vector code.
#define OPDRIFT_INLINE_CALLS __attribute__((flatten))

namespace opdrift {

enum class InstructionSet : std::uint8_t { baseline, avx2, avx512 };

#ifdef __x86_64__
inline InstructionSet widestInstructionSet() {
  __builtin_cpu_init();
  if (__builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512bw") &&
      __builtin_cpu_supports("avx512vl"))
    return InstructionSet::avx512;
  return __builtin_cpu_supports("avx2") ? InstructionSet::avx2 : InstructionSet::baseline;
}

// No fused multiply-add, so all give the same bits. Tests lower this to check that.
inline InstructionSet instructionSet = widestInstructionSet();

template <class Body>
[[gnu::target("avx512dq,avx512bw,avx512vl"), gnu::flatten, gnu::noinline]] auto withAvx512(
    Body& body) {
  return body();
}

template <class Body>
[[gnu::target("avx2"), gnu::flatten, gnu::noinline]] auto withAvx2(Body& body) {
  return body();
}

// Few processors take this one, so the compiler need not spend time on it.
template <class Body>
[[gnu::cold, gnu::flatten, gnu::noinline]] auto withBaseline(Body& body) {
  return body();
}

// Compiles `body`, and what it inlines, once for each instruction set.
template <class Body>
auto vectorized(Body body) {
  if (instructionSet == InstructionSet::avx512) return withAvx512(body);
  return instructionSet == InstructionSet::avx2 ? withAvx2(body) : withBaseline(body);
}
#else
inline InstructionSet instructionSet = InstructionSet::baseline;

template <class Body>
auto vectorized(Body body) {
  return body();
}
#endif

}  // namespace opdrift
