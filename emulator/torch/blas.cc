// Stand-ins for cuBLAS. They sum in float64 and round once, so a result that is out of its bound
// comes from the arguments that PyTorch passed.

#include <ATen/cuda/CUDABlas.h>

namespace at::cuda::blas {
namespace {

template <class T>
struct Matrix {
  T* data;
  int64_t rowStride;
  int64_t columnStride;

  T& operator()(int64_t row, int64_t column) const {
    return data[row * rowStride + column * columnStride];
  }
};

// BLAS stores columns, `leading` apart, and refuses columns that overlap.
template <class T>
Matrix<T> operand(T* data, bool isTransposed, int64_t rows, int64_t columns, int64_t leading) {
  if (isTransposed) std::swap(rows, columns);
  TORCH_CHECK(columns <= 1 || leading >= std::max<int64_t>(rows, 1),
              "CUDA error: CUBLAS_STATUS_INVALID_VALUE for a leading dimension of ", leading);
  return isTransposed ? Matrix<T>{data, leading, 1} : Matrix<T>{data, 1, leading};
}

bool isTransposed(char operation) { return operation != 'n' && operation != 'N'; }

// Unchecked, as its operands are copies.
__attribute__((noinline)) OPDRIFT_UNCHECKED double innerProduct(const double* a, const double* b,
                                                                int64_t count) {
  double sum = 0;
  for (int64_t i = 0; i < count; ++i) sum += a[i] * b[i];
  return sum;
}

// out = alpha a b + beta addend. As in BLAS, what is scaled by zero is not read.
template <class T, class Out>
void multiply(int64_t m, int64_t n, int64_t k, double alpha, Matrix<const T> a, Matrix<const T> b,
              double beta, Matrix<const Out> addend, Matrix<Out> out) {
  if (m == 0 || n == 0) return;
  if (alpha == 0) k = 0;
  std::vector<double> copies((m + n) * k);
  double* rows = copies.data();
  double* columns = rows + m * k;
  opdrift::emulator::standIn("cuBLAS", [=] {
    for (int64_t l = 0; l < k; ++l) {
      for (int64_t i = 0; i < m; ++i) rows[i * k + l] = static_cast<double>(a(i, l));
      for (int64_t j = 0; j < n; ++j) columns[j * k + l] = static_cast<double>(b(l, j));
    }
    for (int64_t j = 0; j < n; ++j) {
      for (int64_t i = 0; i < m; ++i) {
        const double scaled = beta == 0 ? 0 : beta * static_cast<double>(addend(i, j));
        out(i, j) =
            static_cast<Out>(alpha * innerProduct(rows + i * k, columns + j * k, k) + scaled);
      }
    }
  });
}

template <class T>
void gemmOf(CUDABLAS_GEMM_ARGTYPES(T)) {
  multiply<T, T>(m, n, k, alpha, operand(a, isTransposed(transa), m, k, lda),
                 operand(b, isTransposed(transb), k, n, ldb), beta, {c, 1, ldc},
                 operand(c, false, m, n, ldc));
}

template <class T>
void gemvOf(CUDABLAS_GEMV_ARGTYPES(T)) {
  if (isTransposed(trans)) std::swap(m, n);
  multiply<T, T>(m, 1, n, alpha, operand(a, isTransposed(trans), m, n, lda), {x, incx, 0}, beta,
                 {y, incy, 0}, {y, incy, 0});
}

}  // namespace

template <class T>
void gemm_and_bias(bool transposesA, bool transposesB, int64_t m, int64_t n, int64_t k,
                   at::opmath_type<T> alpha, const T* a, int64_t lda, const T* b, int64_t ldb,
                   const T* bias, T* c, int64_t ldc, GEMMAndBiasActivationEpilogue activation) {
  if (activation != None) opdrift::emulator::unsupported("cuBLASLt's activations");
  multiply<T, T>(m, n, k, alpha, operand(a, transposesA, m, k, lda),
                 operand(b, transposesB, k, n, ldb), bias != nullptr ? 1 : 0, {bias, 1, 0},
                 operand(c, false, m, n, ldc));
}

void int8_gemm(bool transposesA, bool transposesB, int64_t m, int64_t n, int64_t k, const int8_t* a,
               int64_t lda, const int8_t* b, int64_t ldb, int32_t* c, int64_t ldc) {
  multiply<int8_t, int32_t>(m, n, k, 1, operand(a, transposesA, m, k, lda),
                            operand(b, transposesB, k, n, ldb), 0, {},
                            operand(c, false, m, n, ldc));
}

// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a type.
#define OPDRIFT_BLAS(T)                                                                            \
  template <>                                                                                      \
  void gemm<T>(CUDABLAS_GEMM_ARGTYPES(T)) {                                                        \
    gemmOf<T>(CUDABLAS_GEMM_ARGS(T));                                                              \
  }                                                                                                \
  template <>                                                                                      \
  void bgemm<T>(CUDABLAS_BGEMM_ARGTYPES(T)) {                                                      \
    for (int64_t i = 0; i < num_batches; ++i, a += stridea, b += strideb, c += stridec)            \
      gemmOf<T>(CUDABLAS_GEMM_ARGS(T));                                                            \
  }                                                                                                \
  template <>                                                                                      \
  void gemv<T>(CUDABLAS_GEMV_ARGTYPES(T)) {                                                        \
    gemvOf<T>(trans, m, n, alpha, a, lda, x, incx, beta, y, incy);                                 \
  }                                                                                                \
  template <>                                                                                      \
  void dot<T>(CUDABLAS_DOT_ARGTYPES(T)) {                                                          \
    multiply<T, T>(1, 1, n, 1, {x, 0, incx}, {y, incy, 0}, 0, {}, {result, 0, 0});                 \
  }                                                                                                \
  template void gemm_and_bias(bool, bool, int64_t, int64_t, int64_t, at::opmath_type<T>, const T*, \
                              int64_t, const T*, int64_t, const T*, T*, int64_t,                   \
                              GEMMAndBiasActivationEpilogue);
// NOLINTEND(bugprone-macro-parentheses)
OPDRIFT_BLAS(double)
OPDRIFT_BLAS(float)
OPDRIFT_BLAS(at::Half)
OPDRIFT_BLAS(at::BFloat16)

}  // namespace at::cuda::blas

cublasHandle_t at::cuda::getCurrentCUDABlasHandle() { return nullptr; }
