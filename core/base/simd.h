// Chooses vector instructions at run time, so that a binary still runs on an older processor.
#pragma once

// On a function or a lambda: inlines what it calls, so that a loop round it can become vector code.
#define OPDRIFT_INLINE_CALLS __attribute__((flatten))

namespace opdrift {

#ifdef __x86_64__
// No fused multiply-add, so both paths give the same bits. Tests turn this off to check that.
inline bool usesAvx2 = (__builtin_cpu_init(), __builtin_cpu_supports("avx2"));

template <class Body>
[[gnu::target("avx2"), gnu::flatten, gnu::noinline]] auto withAvx2(Body& body) {
  return body();
}

// Compiles `body`, and what it inlines, a second time for AVX2.
template <class Body>
auto vectorized(Body body) {
  return usesAvx2 ? withAvx2(body) : body();
}
#else
inline bool usesAvx2 = false;

template <class Body>
auto vectorized(Body body) {
  return body();
}
#endif

}  // namespace opdrift
