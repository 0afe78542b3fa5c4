#include "fuzz/target/kernel_coverage.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <vector>

#include "core/backends/cuda/emulator_library.h"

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

void forgetCommonKernelBlocks() {
  const std::span<std::uint8_t> reached = cuda::loadEmulator().coverage().reached;
  static std::vector<std::uint8_t> visits(reached.size());
  // Nearly all flags are clear, so they are passed over in groups.
  constexpr std::size_t kGroup = 64;
  constexpr std::array<std::uint8_t, kGroup> kClear{};
  for (std::size_t start = 0; start < reached.size(); start += kGroup) {
    const std::size_t end = std::min(start + kGroup, reached.size());
    if (end == start + kGroup && std::memcmp(&reached[start], kClear.data(), kGroup) == 0) continue;
    std::uint8_t* const counts = visits.data();
    for (std::size_t i = start; i < end; ++i) {
      const auto flag = static_cast<std::uint8_t>(reached[i] & (counts[i] < UINT8_MAX ? 1 : 0));
      reached[i] = flag;
      counts[i] += flag;
    }
  }
}

}  // namespace opdrift
