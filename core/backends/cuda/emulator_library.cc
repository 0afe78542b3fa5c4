#include "core/backends/cuda/emulator_library.h"

#include <dlfcn.h>

#include "core/base/error.h"

namespace opdrift::cuda {
namespace {

emulator::Emulator* loaded = nullptr;

}  // namespace

std::filesystem::path emulatorLibrary() {
  const std::filesystem::path programs =
      std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return (programs / OPDRIFT_LIBRARY_FOLDER / "libopdrift_emulated_cuda.so").lexically_normal();
}

emulator::Emulator& loadEmulator() {
  if (loaded != nullptr) return *loaded;
  const std::string refusal = strCat("the backend '", kEmulatedDevice, "' is not usable: ");
  require(exists(emulatorLibrary()), refusal,
          "this build has no emulator; use the programs in the folder that './dev build "
          "--emulated-cuda' prints");
#ifdef __x86_64__
  require(__builtin_cpu_supports("fma"), refusal, "this processor has no fused multiply-add");
#endif
  void* library = dlopen(emulatorLibrary().c_str(), RTLD_NOW);
  void* entry = library != nullptr ? dlsym(library, emulator::kEntryPoint) : nullptr;
  if (entry == nullptr)
    refuse(refusal, printable(dlerror()), "; run './dev build --emulated-cuda' again");
  loaded = reinterpret_cast<emulator::Emulator* (*)()>(entry)();
  return *loaded;
}

emulator::Emulator* loadedEmulator() { return loaded; }

}  // namespace opdrift::cuda
