// One call of a user's extension. While it lasts, new CPU tensors lie in the emulator's memory.

#include <c10/core/CPUAllocator.h>

#include <cstring>
#include <thread>

#include "emulator/extension/context.h"
#include "emulator/extension/toolkit.h"
#include "emulator/runtime/device.h"
#include "emulator/runtime/memory.h"

namespace opdrift::emulator {
namespace {

// As in python/opdrift/extension/emulated.py.
enum class Ending : std::uint8_t { clean, raced, strayed, asserted, unsupported };

struct Report {
  int ending;
  std::uintptr_t code;
  const char* what;
};

constexpr int kMultiprocessors = 4;
constexpr double kMostThreads = 1 << 24;

class Scope final : public Observer, public c10::Allocator {
 public:
  bool isOpen() const { return thread_ == std::this_thread::get_id(); }

  void begin(unsigned order) {
    order_ = order;
    race_.reset();
    thread_ = std::this_thread::get_id();
    usual_ = c10::GetCPUAllocator();
    c10::SetCPUAllocator(this);
    beginRun({.multiprocessors = kMultiprocessors, .mostThreads = kMostThreads}, *this);
  }

  Report end() {
    c10::SetCPUAllocator(usual_);
    thread_ = {};
    Ending ending = race_ ? Ending::raced : Ending::clean;
    std::uintptr_t code = race_ ? race_->code : 0;
    if (const std::optional<Fault>& fault = currentFault()) {
      ending = fault->kind == Fault::Kind::assertion ? Ending::asserted : Ending::strayed;
      if (fault->kind >= Fault::Kind::unsupported) ending = Ending::unsupported;
      code = fault->code;
      what_ = ending == Ending::unsupported ? fault->what : "in " + kernel_ + ": " + fault->what;
    }
    endRun();
    return {static_cast<int>(ending), code, what_.c_str()};
  }

  Schedule onLaunch(const LaunchSite& site) override {
    kernel_ = site.kernel;
    return {(order_ & 1U) != 0, (order_ & 2U) != 0, (order_ & 4U) != 0, 0, (order_ & 8U) != 0};
  }

  void onHazard(const Hazard& hazard) override {
    if (hazard.kind != Hazard::Kind::race || race_) return;
    race_ = hazard;
    what_ = "threads of " + kernel_ + " race in " + (hazard.inSharedMemory ? "shared" : "global") +
            " memory";
  }

  c10::DataPtr allocate(std::size_t bytes) override {
    if (!isOpen() || bytes == 0) return usual_->allocate(bytes);
    void* data = emulator::allocate(bytes);
    if (data == nullptr) unsupported("the memory for this call");
    // The host's operators write without telling us. What nobody writes still holds NaN.
    setState(data, bytes, ByteState::written);
    return {data, data, deallocate, c10::kCPU};
  }

  void copy_data(void* to, const void* from, std::size_t bytes) const override {
    std::memcpy(to, from, bytes);
  }

 private:
  unsigned order_ = 0;
  std::thread::id thread_;
  c10::Allocator* usual_ = nullptr;
  std::string kernel_;
  std::string what_;
  std::optional<Hazard> race_;
};

// Never destroyed, as a tensor that outlives the call names its allocator.
Scope& scope = *new Scope;

}  // namespace

// NOLINTNEXTLINE(misc-use-internal-linkage): prelude.h declares it.
void requireScope() {
  TORCH_CHECK_NOT_IMPLEMENTED(
      scope.isOpen(),
      "the emulator runs a kernel only within a function of the module that "
      "opdrift.load returns, or of an operator that is registered for CUDA");
}

extern "C" __attribute__((visibility("default"))) void opdriftBegin(unsigned order) {
  scope.begin(order);
}

extern "C" __attribute__((visibility("default"))) Report opdriftEnd() { return scope.end(); }

}  // namespace opdrift::emulator

cudaError_t cudaMalloc(void** data, std::size_t bytes) {
  *data = opdrift::emulator::allocate(bytes);
  if (*data == nullptr) opdrift::emulator::unsupported("the memory for this call");
  return cudaSuccess;
}

cudaError_t cudaFree(void* data) {
  opdrift::emulator::deallocate(data);
  return cudaSuccess;
}

cudaDeviceProp* at::cuda::getCurrentDeviceProperties() {
  return &opdrift::emulator::device.properties;
}
