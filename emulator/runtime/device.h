// The state of the one emulated device, which the parts of the runtime share. One host thread uses
// it at a time.
#pragma once

#include "emulator/cuda/calls.h"
#include "emulator/cuda/runtime_api.h"
#include "emulator/emulator.h"

#pragma GCC visibility push(hidden)
namespace opdrift::emulator {

// A clock that ticks whenever another thread starts to run, and its readings at each kind of
// synchronisation. Together they say which earlier accesses are not ordered before the present
// one. Readings are even, and wrap round.
struct Epochs {
  std::uint32_t now = 0;
  std::uint32_t launch = 0;
  std::uint32_t block = 0;
  std::uint32_t barrier = 0;
  std::uint32_t warp = 0;      // When the running warp began its turn.
  std::uint32_t warpSync = 0;  // When its lanes last met.
};

struct Device {
  bool isInKernel = false;
  Schedule schedule;
  Epochs epochs;
  std::uint64_t launches = 0;
  const LaunchSite* site = nullptr;
  std::span<const char> arguments;

  Settings settings;
  cudaDeviceProp properties;
  Observer* observer = nullptr;
  cudaError_t lastError = cudaSuccess;
};

extern constinit Device device;

void beginRun(const Settings& settings, Observer& observer);
void endRun();
const std::optional<Fault>& currentFault();
// Keeps the first fault of a run. In a kernel it does not return.
void fail(Fault::Kind kind, std::string what, const void* code = nullptr);
void noteHazard(Hazard::Kind kind, bool inSharedMemory, const void* code);

// The library's own code, constants and `__device__` variables.
std::span<const char> libraryImage();
Coverage kernelCoverage();

}  // namespace opdrift::emulator
#pragma GCC visibility pop
