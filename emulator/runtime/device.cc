#include "emulator/runtime/device.h"

#include <array>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <utility>

#include "emulator/runtime/division.h"
#include "emulator/runtime/memory.h"
#include "emulator/runtime/scheduler.h"

// NOLINTBEGIN(bugprone-reserved-identifier): the linker defines these.
extern "C" __attribute__((visibility("hidden"))) const char __ehdr_start[], _end[];
// NOLINTEND(bugprone-reserved-identifier)

namespace opdrift::emulator {

constinit Device device;

namespace {

constinit std::optional<Fault> fault;
constinit Coverage coverage;
// For each kind of hazard, the last launch in which it was noted.
constinit std::array<std::uint64_t, 2> noted{};

std::uintptr_t offsetOf(const void* code) {
  // A return address lies just past the call.
  return code != nullptr ? static_cast<const char*>(code) - __ehdr_start - 1 : 0;
}

}  // namespace

void beginRun(const Settings& settings, Observer& observer) {
  reserveAddressSpace();
  device.settings = settings;
  device.properties.multiProcessorCount = settings.multiprocessors;
  device.observer = &observer;
  catchDivisionTraps();
}

void endRun() {
  releaseDivisionTraps();
  device.observer = nullptr;
  device.lastError = cudaSuccess;
  fault.reset();
  limitAllocations(kMostBytes);
}

const std::optional<Fault>& currentFault() { return fault; }

void fail(Fault::Kind kind, std::string what, const void* code) {
  if (!fault) fault = {kind, std::move(what), offsetOf(code)};
  if (device.isInKernel) abandonGrid();
}

void noteHazard(Hazard::Kind kind, bool inSharedMemory, const void* code) {
  if (std::exchange(noted[static_cast<std::size_t>(kind)], device.launches) == device.launches)
    return;
  if (device.observer != nullptr) device.observer->onHazard({kind, inSharedMemory, offsetOf(code)});
}

void unsupported(const char* what) {
  fail(Fault::Kind::unsupported, std::string("the emulator lacks ") + what);
  throw std::runtime_error(fault->what);
}

std::span<const char> libraryImage() { return {__ehdr_start, _end}; }

Coverage kernelCoverage() {
  return {coverage.reached, coverage.blocks, reinterpret_cast<std::uintptr_t>(__ehdr_start)};
}

// NOLINTBEGIN(bugprone-reserved-identifier): instrumented code calls these as it is loaded.
extern "C" void __sanitizer_cov_bool_flag_init(std::uint8_t* start, std::uint8_t* end) {
  coverage.reached = {start, end};
}

extern "C" void __sanitizer_cov_pcs_init(const Coverage::Block* start, const Coverage::Block* end) {
  coverage.blocks = {start, end};
}
// NOLINTEND(bugprone-reserved-identifier)

extern "C" [[noreturn]] void opdriftAssertFail(const char* condition, const char* file,
                                               unsigned line, const char* /*function*/) noexcept {
  if (device.isInKernel) {
    fail(Fault::Kind::assertion,
         std::string("the device-side assertion `") + condition + "` failed",
         __builtin_return_address(0));
  }
  std::fprintf(stderr, "%s:%u: the assertion `%s` failed\n", file, line, condition);
  std::abort();
}

}  // namespace opdrift::emulator

cudaError_t cudaGetLastError() {
  using namespace opdrift::emulator;
  return fault ? cudaErrorLaunchFailure : std::exchange(device.lastError, cudaSuccess);
}

// In a real runtime's words, so that one entry of the known issues serves both.
const char* cudaGetErrorString(cudaError_t error) {
  constexpr std::array kTexts{"no error", "invalid argument", "invalid configuration argument",
                              "unspecified launch failure", "device not ready"};
  return kTexts[error];
}
