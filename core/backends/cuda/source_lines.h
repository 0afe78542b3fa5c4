// From the emulator's machine code back to the lines of PyTorch's source, by GNU binutils.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "emulator/launch_site.h"

namespace opdrift::cuda {

// Such as "aten/src/ATen/native/cuda/Loss.cu". Empty for a file that is not one of PyTorch's CUDA
// sources.
std::string pathInCheckout(std::string_view compiledPath);

// Such as "nll_loss_kernel, launched at aten/src/ATen/native/cuda/Loss.cu:412".
std::string describeLaunch(const emulator::LaunchSite& site);

// The file and line of this code, and then those of the calls that it was inlined into. Empty if
// they are not known.
std::string describeCode(std::uintptr_t code);

// Visits each row of the line table that is of PyTorch's CUDA sources. Throws BadInput if the table
// cannot be read.
void forEachLine(
    const std::function<void(const std::string& path, int line, std::uintptr_t code)>& visit);

}  // namespace opdrift::cuda
