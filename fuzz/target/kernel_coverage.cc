#include "fuzz/target/kernel_coverage.h"

#include <algorithm>

#include "core/cuda/emulator_library.h"

// NOLINTBEGIN(bugprone-reserved-identifier): libFuzzer's hooks.
extern "C" void __sanitizer_cov_8bit_counters_init(std::uint8_t* start, std::uint8_t* end);
extern "C" void __sanitizer_cov_pcs_init(const void* start, const void* end);
// NOLINTEND(bugprone-reserved-identifier)

namespace opdrift {

void feedKernelCoverage() {
  const emulator::Coverage coverage = cuda::loadEmulator().coverage();
  __sanitizer_cov_8bit_counters_init(coverage.reached.data(),
                                     std::to_address(coverage.reached.end()));
  __sanitizer_cov_pcs_init(coverage.blocks.data(), std::to_address(coverage.blocks.end()));
}

void forgetKernelCoverage() { std::ranges::fill(cuda::loadEmulator().coverage().reached, 0); }

}  // namespace opdrift
