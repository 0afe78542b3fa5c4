// There is no NVRTC, so each operator that a GPU would compile from a string takes its #else
// branch.
#pragma once

#include <ATen/cuda/CUDAConfig.h>

#include <string>

#define AT_USE_JITERATOR() false
#define jiterator_stringify(...) std::string(#__VA_ARGS__);
