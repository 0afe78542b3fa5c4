// The libFuzzer target.

#include <algorithm>
#include <cstdlib>

#include "fuzz/engine/locate_device_error.h"
#include "fuzz/engine/log.h"
#include "fuzz/target/session.h"

namespace {

using namespace opdrift;

// Never destroyed: libFuzzer calls exit while it is in use.
Session* session = nullptr;

std::string_view view(const std::uint8_t* data, std::size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

std::size_t deliver(const std::string& bytes, std::uint8_t* out) {
  std::ranges::copy(bytes, out);
  return bytes.size();
}

// libFuzzer would take the exception for a crash.
template <class Step>
auto orExit(Step step) try {
  return step();
} catch (const BadInput& error) {
  logError(error.what());
  std::_Exit(kBadInput);
}

// A batch is an input too, and 4,096 bytes hold few programs. The user's own flag comes later, and
// so overrides this one.
void makeRoomForBatches(int* argc, char*** argv) {
  static std::string flag = "-max_len=16384";
  static std::vector<char*> arguments(*argv, *argv + *argc + 1);
  arguments.insert(arguments.begin() + 1, flag.data());
  ++*argc;
  *argv = arguments.data();
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  try {
    const CommandLine line = readCommandLine({*argv + 1, *argv + *argc});
    if (!line.fileToLocate.empty()) printFailureSiteAndExit(line.fileToLocate, line.options);
    session = new Session(line);
    if (session->batches()) makeRoomForBatches(argc, argv);
  } catch (const BadInput& error) {
    logError(error.what());
    std::exit(kBadInput);
  }
  on_exit([](int status, void*) { session->finish(status); }, nullptr);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  orExit([&] { session->test(view(data, size)); });
  return 0;
}

extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t maxSize, unsigned seed) {
  return deliver(orExit([&] { return session->mutate(view(data, size), maxSize, seed); }), data);
}
