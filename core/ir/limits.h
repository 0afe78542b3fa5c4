// What a program may ask for. docs/format.md lists these.
#pragma once

#include <cstdint>

namespace opdrift::limits {

inline constexpr std::int64_t kFileBytes = 1 << 20;
inline constexpr std::int64_t kNodes = 64;
inline constexpr std::int64_t kInputs = 192;
inline constexpr std::int64_t kOperands = 64;
inline constexpr std::int64_t kRank = 8;
inline constexpr std::int64_t kTensorElements = 1 << 22;
inline constexpr std::int64_t kProgramElements = 1 << 24;
inline constexpr std::int64_t kElementsBefore = std::int64_t{1} << 34;
inline constexpr std::int64_t kThreads = 64;
inline constexpr std::int64_t kSteps = 10000;
inline constexpr std::int64_t kTrainedInputs = kInputs / 4;
inline constexpr std::int64_t kTrainedElements = 1 << 20;
// Terms summed or compared in one forward pass. Past this, a sound kernel could look like a hang.
inline constexpr std::int64_t kProgramWork = 1 << 28;

}  // namespace opdrift::limits
