// Feeds libFuzzer the basic blocks that a program reaches in the emulated kernels.
#pragma once

namespace opdrift {

// Before libFuzzer starts.
void feedKernelCoverage();
// So that the input that has just run gains no feature from them.
void forgetKernelCoverage();
// libFuzzer spends a tenth of a run on blocks that hundreds of inputs have reached already.
void forgetCommonKernelBlocks();

}  // namespace opdrift
