// The linked LibTorch, for code that must not include its headers. A program that links none gets
// these functions from no_libtorch.cc.
#pragma once

#include <set>

#include "core/backends/backend.h"

namespace opdrift::libtorch {

std::string_view version();
inline bool isLinked() { return !version().empty(); }
std::string_view folder();
// The vector instructions that CPU kernels use here.
std::string cpuCapability();
bool builtWithCuda();
// As CUDA writes it, such as 13000. It is 0 without CUDA.
int cudaRuntimeVersion();

// Makes a kernel of this process faulty on every device, for opdrift selftest.
enum class Effect : std::uint8_t { drifts, refuses, crashes, hangs, overruns };
void plant(const char* kernel, Effect effect);

// From the first call on, the names of the ATen operators that have run since the last one.
std::set<std::string> takeCalledOperators();

// On the CPU, in place of NaN.
void fillNewMemoryWith(unsigned char byte);

struct Overrun {
  ValueId node;
  Phase phase;
  bool reachedGuardPage;
};

// Runs `body`, and returns its first overrun on the CPU. One that gets no further than a canary or
// the tensor's own guard pages then does not end the process. Results after it mean nothing.
std::optional<Overrun> surviveOverruns(const Progress& progress, const std::function<void()>& body);

// These start CUDA, after which the process must not fork.
// LibTorch's own account of its CUDA build.
std::string cudaConfiguration();
int cudaDevices();
// `device` is cpu, cuda, cuda:N or cuda:emulated. Throws BadInput if it is not usable.
std::unique_ptr<Backend> open(std::string_view device);

}  // namespace opdrift::libtorch
