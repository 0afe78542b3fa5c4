#pragma once

#include <chrono>

#include "core/backends/backend.h"

namespace opdrift {

// Notices a kernel that makes no progress. It counts ticks rather than reading the clock, so the
// time that a suspended process spends stopped does not count.
class HangWatch {
 public:
  static constexpr std::chrono::milliseconds kTick{50};

  HangWatch(const Progress& progress, double seconds) : progress_(progress), limit_(seconds) {}

  // Call every kTick. True once the run has hung.
  bool tick() {
    const std::uint64_t steps = progress_.steps;
    const bool stalled = steps == lastSeen_ && progress_.phase != Phase::idle;
    lastSeen_ = steps;
    stalledFor_ = stalled ? stalledFor_ + kTick : std::chrono::milliseconds(0);
    return stalledFor_ >= limit_;
  }

 private:
  const Progress& progress_;
  std::chrono::duration<double> limit_;
  std::uint64_t lastSeen_ = 0;
  std::chrono::milliseconds stalledFor_{0};
};

}  // namespace opdrift
