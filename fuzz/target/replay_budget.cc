#include "fuzz/target/replay_budget.h"

#include "core/base/hash.h"
#include "fuzz/engine/files.h"

namespace opdrift {

ReplayBudget::ReplayBudget(double seconds, const std::vector<std::string>& given) {
  left_.fill(std::chrono::duration<double>(seconds));
  for (const std::string& folder : given) {
    for (const auto& file : filesUnder(folder)) given_.insert(hashOf(readFile(file)));
  }
}

bool ReplayBudget::admits(std::string_view bytes) {
  if (lastAdmitted_) left_[lastWasGiven_ ? 1 : 0] -= Clock::now() - *lastAdmitted_;
  lastWasGiven_ = given_.contains(hashOf(bytes));
  const bool hasTime = left_[lastWasGiven_ ? 1 : 0].count() > 0;
  lastAdmitted_ = hasTime ? std::optional(Clock::now()) : std::nullopt;
  return hasTime;
}

}  // namespace opdrift
