// Other programs, run with no shell between, so that their arguments stay text.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "core/base/child.h"

namespace opdrift {

// It leads a process group, so the compilers that it may start are killed with it.
class Process : public Child {
 public:
  // Its standard output and error both go to `output`.
  Process(const std::vector<std::string>& arguments, int output,
          std::initializer_list<int> inherited = {});
};

inline constexpr off_t kMaxOutput = 1 << 16;

struct Outcome {
  std::optional<int> status;  // Absent if it ran out of time.
  std::string output;

  bool succeeded() const { return status == 0; }
};

// Keeps the last `mostBytes` of its output.
Outcome runCommand(const std::vector<std::string>& arguments, double seconds,
                   off_t mostBytes = kMaxOutput);

// Calls `ask` in a forked child, for what would spoil this process. Empty if that fails.
std::string askInChild(const std::function<std::string()>& ask);

// Safe in a signal handler.
std::string_view signalName(int number);
// By a signal that no fault raises, such as an operator's kill -9.
bool wasKilledFromOutside(int status);
bool wasNotFound(int status);
// Such as "died of SIGSEGV", for a wait status.
std::string describeDeath(int status);

}  // namespace opdrift
