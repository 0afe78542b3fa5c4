// What libc10_cuda and ATen's CUDA context give, for one device with one stream.

#include "emulator/runtime/device.h"

#include <ATen/cuda/CUDAContext.h>
#include <ATen/cuda/CUDAGeneratorImpl.h>
#include <ATen/cuda/PeerToPeerAccess.h>
#include <ATen/detail/CUDAHooksInterface.h>
#include <c10/core/CPUAllocator.h>
#include <c10/cuda/CUDACachingAllocator.h>
#include <c10/cuda/impl/CUDAGuardImpl.h>

#include "emulator/runtime/memory.h"

namespace emulator = opdrift::emulator;

namespace {

struct DeviceAllocator final : c10::Allocator {
  c10::DataPtr allocate(std::size_t bytes) override {
    void* data = bytes > 0 ? emulator::allocate(bytes) : nullptr;
    TORCH_CHECK_WITH(OutOfMemoryError, data != nullptr || bytes == 0,
                     "CUDA out of memory. Tried to allocate ", bytes, " bytes");
    return {data, data, emulator::deallocate, {c10::kCUDA, 0}};
  }

  c10::DeleterFnPtr raw_deleter() const override { return emulator::deallocate; }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    C10_CUDA_CHECK(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDeviceToDevice));
  }
};

}  // namespace

namespace c10::cuda {

DeviceIndex device_count() noexcept { return 1; }
DeviceIndex current_device() { return 0; }
void set_device(DeviceIndex /*device*/) {}
cudaError_t SetDevice(DeviceIndex /*device*/) { return cudaSuccess; }
cudaError_t MaybeSetDevice(DeviceIndex /*device*/) { return cudaSuccess; }
DeviceIndex ExchangeDevice(DeviceIndex /*device*/) { return 0; }
DeviceIndex MaybeExchangeDevice(DeviceIndex /*device*/) { return 0; }
bool hasPrimaryContext(DeviceIndex /*device*/) { return true; }
void device_synchronize() {}
void warn_or_error_on_sync() {}

cudaError_t GetDevice(DeviceIndex* device) {
  *device = 0;
  return cudaSuccess;
}

CUDAStream getDefaultCUDAStream(DeviceIndex /*device*/) {
  return CUDAStream(CUDAStream::UNCHECKED, Stream(Stream::DEFAULT, {kCUDA, 0}));
}
CUDAStream getCurrentCUDAStream(DeviceIndex device) { return getDefaultCUDAStream(device); }
void setCurrentCUDAStream(CUDAStream /*stream*/) {}
cudaStream_t CUDAStream::stream() const { return nullptr; }

void c10_cuda_check_implementation(int32_t error, const char* /*file*/, const char* /*function*/,
                                   int /*line*/, bool /*withAssertions*/) {
  TORCH_CHECK(error == cudaSuccess,
              "CUDA error: ", cudaGetErrorString(static_cast<cudaError_t>(error)));
}

Allocator* CUDACachingAllocator::get() {
  static auto* const allocator = new DeviceAllocator;
  return allocator;
}

C10_REGISTER_GUARD_IMPL(CUDA, impl::CUDAGuardImpl);

}  // namespace c10::cuda

namespace at::cuda {

cudaDeviceProp* getCurrentDeviceProperties() { return &emulator::device.properties; }
cudaDeviceProp* getDeviceProperties(DeviceIndex /*device*/) { return getCurrentDeviceProperties(); }
int warp_size() { return warpSize; }
Allocator* getCUDADeviceAllocator() { return CUDACachingAllocator::get(); }
bool get_p2p_access(DeviceIndex /*from*/, DeviceIndex /*to*/) { return true; }

}  // namespace at::cuda

namespace at {

// LibTorch asks its registry for this name, once.
struct CUDAHooks final : CUDAHooksInterface {
  explicit CUDAHooks(CUDAHooksArgs /*arguments*/) {}

  void init() const override { c10::SetAllocator(kCUDA, getCUDADeviceAllocator()); }
  bool hasCUDA() const override { return true; }
  int getNumGPUs() const override { return 1; }
  DeviceIndex deviceCount() const override { return 1; }
  DeviceIndex current_device() const override { return 0; }
  DeviceIndex getCurrentDevice() const override { return 0; }
  bool hasPrimaryContext(DeviceIndex /*device*/) const override { return true; }
  void deviceSynchronize(DeviceIndex /*device*/) const override {}
  Allocator* getPinnedMemoryAllocator() const override { return c10::GetCPUAllocator(); }
  Allocator* getCUDADeviceAllocator() const override { return cuda::getCUDADeviceAllocator(); }

  const Generator& getDefaultGenerator(DeviceIndex device) const override {
    return cuda::detail::getDefaultCUDAGenerator(device);
  }
};

REGISTER_CUDA_HOOKS(CUDAHooks);

}  // namespace at
