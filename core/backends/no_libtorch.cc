// For a program that links no LibTorch, and so has only the backends in Python.

#include "core/backends/libtorch/libtorch.h"

namespace opdrift::libtorch {

std::string_view version() { return {}; }
std::string_view folder() { return {}; }
std::string cpuCapability() { return {}; }
bool builtWithCuda() { return false; }
int cudaRuntimeVersion() { return 0; }
std::string cudaConfiguration() { return {}; }
int cudaDevices() { return 0; }
std::set<std::string> takeCalledOperators() { return {}; }
void fillNewMemoryWith(unsigned char /*byte*/) {}

std::optional<Overrun> surviveOverruns(const Progress& /*progress*/,
                                       const std::function<void()>& body) {
  body();
  return std::nullopt;
}

void plant(const char* /*kernel*/, Effect /*effect*/) { refuse("this program links no LibTorch"); }

std::unique_ptr<Backend> open(std::string_view device) {
  refuse("this program links no LibTorch, so it has no backend ", quote(device),
         "; use torch or torch:cuda");
}

}  // namespace opdrift::libtorch
