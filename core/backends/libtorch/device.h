// All that differs between the CPU and CUDA.
#pragma once

#include <c10/core/Device.h>

#include <string_view>

#include "core/ir/trace.h"

namespace opdrift::libtorch {

class Device {
 public:
  // Throws BadInput if the device is not usable.
  explicit Device(std::string_view name);

  c10::Device handle() const { return handle_; }
  bool isEmulated() const { return isEmulated_; }
  bool isRealGpu() const { return handle_.is_cuda() && !isEmulated_; }
  const char* name() const { return handle_.is_cuda() ? "cuda" : "cpu"; }
  Failure::Cause causeOf(std::string_view message) const;
  // LibTorch words a kernel that the emulator's build left out as a bug of its own.
  bool isLeftOut(std::string_view message) const;
  void useThreads(Index count) const;
  void seed(Index seed) const;

 private:
  bool isEmulated_;
  c10::Device handle_;
};

}  // namespace opdrift::libtorch
