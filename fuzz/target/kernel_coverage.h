// Feeds libFuzzer the basic blocks that a program reaches in the emulated kernels.
#pragma once

namespace opdrift {

// Before libFuzzer starts.
void feedKernelCoverage();
// So that the input that has just run gains no feature from them.
void forgetKernelCoverage();

}  // namespace opdrift
