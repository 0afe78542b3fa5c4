// Which LibTorch has been loaded.

#include <dlfcn.h>

#include <climits>
#include <cstdio>
#include <filesystem>
#include <map>

#include "core/backends/libtorch/libtorch.h"

// Every release exports it, but not every package ships caffe2/core/common.h.
namespace caffe2 {
// NOLINTNEXTLINE(readability-identifier-naming): the name is LibTorch's.
const std::map<std::string, std::string>& GetBuildOptions();
}  // namespace caffe2

namespace opdrift::libtorch {
namespace {

std::string loadedFolder() {
  std::array<char, PATH_MAX> origin{};
  void* library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
  if (library == nullptr || dlinfo(library, RTLD_DI_ORIGIN, origin.data()) != 0) return {};
  return std::filesystem::weakly_canonical(origin.data()).parent_path().string();
}

// Our references to LibTorch are weak, so that the loader gets this far with any release. It runs
// before anything else of ours can call one.
__attribute__((constructor(101))) void refuseAnotherRelease() {
  std::string loaded = "one with another C++ ABI";
  auto* const volatile buildOptions = &caffe2::GetBuildOptions;
  if (buildOptions != nullptr) {
    const auto found = buildOptions().find("TORCH_VERSION");
    if (found == buildOptions().end()) return;
    loaded = found->second.substr(0, found->second.find_first_not_of("0123456789."));
  }
  if (loaded == version()) return;
  std::fprintf(stderr,
               "opdrift: error: this program was built against LibTorch %s, but the LibTorch in %s "
               "is %s. Build it again with './dev build --torch VERSION', or restore that release "
               "and check LD_LIBRARY_PATH.\n",
               OPDRIFT_TORCH_VERSION, loadedFolder().c_str(), loaded.c_str());
  std::_Exit(2);
}

}  // namespace

std::string_view version() { return OPDRIFT_TORCH_VERSION; }

std::string_view folder() {
  static const std::string folder = loadedFolder();
  return folder;
}

}  // namespace opdrift::libtorch
