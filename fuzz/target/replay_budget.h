// libFuzzer runs its whole corpus before it mutates anything. In a campaign that may take only so
// long, and the rest of the corpus waits for another start.
#pragma once

#include <chrono>
#include <string>
#include <unordered_set>
#include <vector>

namespace opdrift {

class ReplayBudget {
 public:
  // The programs in `given` have as many seconds again, so that the campaign's own cannot crowd
  // them out.
  ReplayBudget(double seconds, const std::vector<std::string>& given);

  // Call it for each input in turn.
  bool admits(std::string_view bytes);

 private:
  using Clock = std::chrono::steady_clock;

  std::unordered_set<std::uint64_t> given_;
  std::array<std::chrono::duration<double>, 2> left_;
  bool lastWasGiven_ = false;
  std::optional<Clock::time_point> lastAdmitted_;
};

}  // namespace opdrift
