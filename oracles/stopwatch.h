// Where the time goes.
#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <string_view>

namespace opdrift {

// `engine` is libFuzzer, the feedback and whatever else happens between two programs.
enum class Stage : std::uint8_t { engine, mutate, parse, run, reference, judge };
inline constexpr std::array<std::string_view, 6> kStageNames{"engine", "mutate",    "parse",
                                                             "run",    "reference", "judge"};

struct Stopwatch {
  using Clock = std::chrono::steady_clock;

  std::array<double, kStageNames.size()> seconds{};
  Stage stage = Stage::engine;
  Clock::time_point since = Clock::now();

  void enter(Stage next) {
    const Clock::time_point now = Clock::now();
    seconds[static_cast<std::size_t>(stage)] += std::chrono::duration<double>(now - since).count();
    stage = next;
    since = now;
  }
};

}  // namespace opdrift
