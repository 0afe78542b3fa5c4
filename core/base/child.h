// The one place where opdrift forks.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <functional>
#include <optional>

namespace opdrift {

// A forked process that does not outlive this object, or this process.
class Child {
 public:
  // The child calls `body`, and exits with what it returns, or with 1 if it throws.
  explicit Child(const std::function<int()>& body);
  ~Child() { kill(); }
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;

  std::int64_t residentMb() const;
  void signal(int number) const;
  // Its wait status, once it has ended.
  std::optional<int> poll();
  int wait();
  // Also kills its process group if it leads one, and waits for it.
  void kill();
  // Kills what it has left running, even once it has ended itself.
  void killGroup() const;

 private:
  pid_t id_;
  std::optional<int> status_;
};

[[noreturn]] void systemFailure(const char* call);

}  // namespace opdrift
