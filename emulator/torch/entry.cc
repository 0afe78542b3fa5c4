// The library's interface to opdrift.

#include <c10/core/AutogradState.h>
#include <c10/util/Type.h>

#include "emulator/runtime/device.h"
#include "emulator/runtime/memory.h"

namespace opdrift::emulator {

// tools/prepare.py writes it.
extern const Manifest kManifest;

namespace {

class Library final : public Emulator {
 public:
  void begin(const Settings& settings, Observer& observer) override {
    // Autograd would hand the backward pass to a thread of the device's own, and wait for it.
    c10::AutogradState::get_tls_state().set_multithreading_enabled(false);
    beginRun(settings, observer);
  }

  void end() override { endRun(); }
  const std::optional<Fault>& fault() const override { return currentFault(); }

  void markWritten(void* data, std::size_t bytes) override {
    setState(data, bytes, ByteState::written);
  }
  void markOffLimits(void* data, std::size_t bytes) override {
    setState(data, bytes, ByteState::offLimits);
  }
  void limitAllocations(std::size_t bytes) override {
    emulator::limitAllocations(std::min(bytes, kMostBytes));
  }

  const Manifest& manifest() const override { return kManifest; }
  Coverage coverage() const override { return kernelCoverage(); }
};

}  // namespace

extern "C" __attribute__((visibility("default"))) Emulator* opdriftEmulator1() {
  static auto* const library = new Library;
  return library;
}

// Each function of a file that was left out lands here. See tools/absent_functions.py.
extern "C" [[noreturn]] void opdriftAbsentFunction(const char* symbol) {
  const std::string signature = c10::demangle(symbol);
  unsupported(signature.substr(0, signature.find('(')).c_str());
}

}  // namespace opdrift::emulator
