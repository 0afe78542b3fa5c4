// Other programs, run with no shell between, so that their arguments stay text.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace opdrift {

// A child that does not outlive this object, or this process.
class Process {
 public:
  // Its standard output and error both go to `output`.
  Process(const std::vector<std::string>& arguments, int output,
          std::initializer_list<int> inherited = {});
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  void signal(int number) const;
  // Its wait status, once it has ended.
  std::optional<int> poll();

 private:
  pid_t id_;
  std::optional<int> status_;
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

[[noreturn]] void systemFailure(const char* call);

}  // namespace opdrift
