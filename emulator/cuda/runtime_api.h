// The host's side of CUDA, as far as PyTorch uses it: one device, on which all work is done by the
// time a call returns.
#pragma once

#include "emulator/cuda/types.h"

// NOLINTBEGIN(performance-enum-size): PyTorch passes these as ints.
enum cudaError_t {
  cudaSuccess,
  cudaErrorInvalidValue,
  cudaErrorInvalidConfiguration,
  cudaErrorLaunchFailure,
  cudaErrorNotReady,
};
using cudaError = cudaError_t;

enum cudaMemcpyKind {
  cudaMemcpyHostToHost,
  cudaMemcpyHostToDevice,
  cudaMemcpyDeviceToHost,
  cudaMemcpyDeviceToDevice,
  cudaMemcpyDefault,
};

enum cudaStreamCaptureStatus {
  cudaStreamCaptureStatusNone,
  cudaStreamCaptureStatusActive,
  cudaStreamCaptureStatusInvalidated,
};
enum cudaStreamCaptureMode {
  cudaStreamCaptureModeGlobal,
  cudaStreamCaptureModeThreadLocal,
  cudaStreamCaptureModeRelaxed,
};
enum { cudaEventDefault, cudaEventDisableTiming = 2, cudaEventInterprocess = 4 };
enum { cudaEventRecordDefault, cudaEventRecordExternal };
enum { cudaEventWaitDefault, cudaEventWaitExternal };
enum { cudaUserObjectNoDestructorSync, cudaGraphUserObjectMove };
enum cudaMemoryType { cudaMemoryTypeUnregistered };
// NOLINTEND(performance-enum-size)

using cudaStream_t = struct EmulatedStream*;
using cudaEvent_t = struct EmulatedEvent*;
using cudaGraph_t = struct EmulatedGraph*;
using cudaGraphExec_t = struct EmulatedGraphExec*;
using cudaGraphNode_t = struct EmulatedGraphNode*;
using cudaUserObject_t = struct EmulatedUserObject*;
using cudaHostFn_t = void (*)(void*);
using CUmodule = struct EmulatedModule*;
using CUfunction = struct EmulatedFunction*;
struct cudaIpcEventHandle_t {};

// The limits of compute capability 8.0.
struct cudaDeviceProp {
  int major = 8;
  int minor = 0;
  int warpSize = ::warpSize;
  int multiProcessorCount = 1;
  int maxThreadsPerBlock = 1024;
  int maxThreadsPerMultiProcessor = 2048;
  int maxBlocksPerMultiProcessor = 32;
  int regsPerBlock = 1 << 16;
  int regsPerMultiprocessor = 1 << 16;
  int maxThreadsDim[3] = {1024, 1024, 64};
  int maxGridSize[3] = {0x7fffffff, 0xffff, 0xffff};
  std::size_t sharedMemPerBlock = 48 << 10;
  std::size_t sharedMemPerBlockOptin = 163 << 10;
  std::size_t sharedMemPerMultiprocessor = 164 << 10;
  std::size_t totalGlobalMem = std::size_t{40} << 30;
};

struct cudaPointerAttributes {
  cudaMemoryType type;
  int device;
};

// On a GPU these follow from the registers that nvcc gives the kernel.
struct cudaFuncAttributes {
  int maxThreadsPerBlock = 1024;
  int numRegs = 32;
};

template <class Kernel>
cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, Kernel /*kernel*/) {
  *attributes = {};
  return cudaSuccess;
}

template <class Kernel>
cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, Kernel /*kernel*/,
                                                          int threads, std::size_t /*shared*/) {
  const cudaDeviceProp limits;
  const int fitting = limits.maxThreadsPerMultiProcessor / (threads > 0 ? threads : 1);
  *blocks =
      fitting < limits.maxBlocksPerMultiProcessor ? fitting : limits.maxBlocksPerMultiProcessor;
  return cudaSuccess;
}

#pragma GCC visibility push(hidden)
cudaError_t cudaGetLastError();
const char* cudaGetErrorString(cudaError_t error);
cudaError_t cudaMemcpyAsync(void* to, const void* from, std::size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream = nullptr);
cudaError_t cudaMemsetAsync(void* to, int value, std::size_t bytes, cudaStream_t stream = nullptr);
#pragma GCC visibility pop

// With nothing to wait for or to record, these have nothing to do. What they would give back is
// left as it was.
#define OPDRIFT_NO_OP(name)                             \
  template <class... Arguments>                         \
  cudaError_t name(const Arguments&... /*arguments*/) { \
    return cudaSuccess;                                 \
  }
OPDRIFT_NO_OP(cudaDeviceSynchronize)
OPDRIFT_NO_OP(cudaDeviceGetStreamPriorityRange)
OPDRIFT_NO_OP(cudaStreamSynchronize)
OPDRIFT_NO_OP(cudaStreamQuery)
OPDRIFT_NO_OP(cudaStreamGetPriority)
OPDRIFT_NO_OP(cudaStreamWaitEvent)
OPDRIFT_NO_OP(cudaStreamGetCaptureInfo_v2)
OPDRIFT_NO_OP(cudaGraphRetainUserObject)
OPDRIFT_NO_OP(cudaUserObjectCreate)
OPDRIFT_NO_OP(cudaUserObjectRelease)
OPDRIFT_NO_OP(cudaThreadExchangeStreamCaptureMode)
OPDRIFT_NO_OP(cudaEventCreateWithFlags)
OPDRIFT_NO_OP(cudaEventDestroy)
OPDRIFT_NO_OP(cudaEventElapsedTime)
OPDRIFT_NO_OP(cudaEventQuery)
OPDRIFT_NO_OP(cudaEventRecord)
OPDRIFT_NO_OP(cudaEventRecordWithFlags)
OPDRIFT_NO_OP(cudaEventSynchronize)
OPDRIFT_NO_OP(cudaIpcGetEventHandle)
OPDRIFT_NO_OP(cudaIpcOpenEventHandle)
OPDRIFT_NO_OP(cudaPointerGetAttributes)
#undef OPDRIFT_NO_OP

inline cudaError_t cudaStreamIsCapturing(cudaStream_t /*stream*/, cudaStreamCaptureStatus* status) {
  *status = cudaStreamCaptureStatusNone;
  return cudaSuccess;
}
