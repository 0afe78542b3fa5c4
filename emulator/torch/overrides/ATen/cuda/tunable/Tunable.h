// TunableOp picks among cuBLAS's algorithms, and is off by default. This much lets Blas.cpp
// compile.
#pragma once

#include <cstdint>

namespace at::cuda::tunable {

struct TuningContext {
  bool IsTunableOpEnabled() const { return false; }
};

inline const TuningContext* getTuningContext() {
  static constexpr TuningContext kOff;
  return &kOff;
}

struct Ignored {
  Ignored() = default;
  template <class T>
  Ignored(const T& /*value*/) {}
};

enum class BlasOp : std::uint8_t { N, T };

template <class T>
struct GemmAndBiasParams {
  Ignored transa, transb, m, n, k, alpha, a, lda, b, ldb, c, ldc, bias, activation;
};

template <class T, BlasOp kA, BlasOp kB>
struct GemmAndBiasTunableOp {
  void operator()(Ignored /*parameters*/) const {}
};

}  // namespace at::cuda::tunable
