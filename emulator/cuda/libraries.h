// The names from cuBLAS, cuSPARSE and cuSOLVER that PyTorch's headers mention. The products
// themselves are in torch/blas.cc.
#pragma once

using cublasHandle_t = struct EmulatedBlas*;
using cublasLtHandle_t = struct EmulatedBlasLt*;
using cusparseHandle_t = struct EmulatedSparse*;
using cusolverDnHandle_t = struct EmulatedSolver*;

// NOLINTBEGIN(performance-enum-size)
enum cublasStatus_t { CUBLAS_STATUS_SUCCESS };
enum cusparseStatus_t { CUSPARSE_STATUS_SUCCESS };
enum cusolverStatus_t { CUSOLVER_STATUS_SUCCESS };
enum cublasPointerMode_t { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE };
enum cublasSideMode_t {};
enum cublasFillMode_t {};
enum cublasOperation_t {};
enum cublasDiagType_t {};
// NOLINTEND(performance-enum-size)

// A stand-in can write to either memory.
inline cublasStatus_t cublasGetPointerMode(cublasHandle_t /*handle*/, cublasPointerMode_t* mode) {
  *mode = CUBLAS_POINTER_MODE_HOST;
  return CUBLAS_STATUS_SUCCESS;
}
inline cublasStatus_t cublasSetPointerMode(cublasHandle_t /*handle*/,
                                           cublasPointerMode_t /*mode*/) {
  return CUBLAS_STATUS_SUCCESS;
}
