// Loads the emulated GPU: PyTorch's CUDA kernels, compiled for the CPU.
#pragma once

#include <filesystem>

#include "emulator/emulator.h"

namespace opdrift::cuda {

inline constexpr std::string_view kEmulatedDevice = "cuda:emulated";

std::filesystem::path emulatorLibrary();
// Call it before LibTorch is asked anything about CUDA, as it remembers the first answer. It starts
// no thread, so the process may still fork. Throws BadInput if the library has not been built.
emulator::Emulator& loadEmulator();
// Null until then.
emulator::Emulator* loadedEmulator();

}  // namespace opdrift::cuda
