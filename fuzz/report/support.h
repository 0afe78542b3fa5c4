// What a device gets right, gets wrong and lacks, by operator.
#pragma once

#include "fuzz/report/summary.h"

namespace opdrift {

struct SupportRow {
  enum class State : std::uint8_t { wrong, lacking, partial, right, unchecked };
  static constexpr std::array<std::string_view, 5> kNames{"wrong", "lacking", "partial", "right",
                                                          "unchecked"};

  std::string backend;
  std::string op;
  State state = State::unchecked;
  std::vector<std::string_view> runs;  // The dtypes.
  std::vector<std::string> lacks;      // Such as "f64" or "backward in f16".
  std::vector<std::string> findings;   // Their signatures.

  std::string_view stateName() const { return kNames[static_cast<std::size_t>(state)]; }
};

// For each device in Python, with the worst first.
std::vector<SupportRow> supportRows(const Summary& summary);
std::string formatSupport(const std::vector<SupportRow>& rows);

}  // namespace opdrift
