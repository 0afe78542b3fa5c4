#include "fuzz/target/counters.h"

#include <array>

namespace opdrift {
namespace {

// libFuzzer clears and scans every counter for every input, so more would cost speed.
constexpr std::size_t kCounters = 1 << 13;
// It takes a count in each of these ranges for a feature of its own, which gives eight times the
// room.
constexpr std::array<std::uint8_t, 8> kCounts{1, 2, 3, 4, 8, 16, 32, 128};

__attribute__((used, section("__libfuzzer_extra_counters"))) std::array<std::uint8_t, kCounters>
    counters;

// Each feature costs libFuzzer several cache misses, and past this many hits it no longer counts
// one as rare. So from then on we keep it to ourselves.
constexpr std::uint8_t kCommon = 255;
std::array<std::uint8_t, kCounters * kCounts.size()> hits;

}  // namespace

void countFeature(std::uint64_t hash) {
  std::uint8_t& seen = hits[hash % hits.size()];
  if (seen == kCommon) return;
  ++seen;
  counters[hash % kCounters] = kCounts[hash / kCounters % kCounts.size()];
}

}  // namespace opdrift
