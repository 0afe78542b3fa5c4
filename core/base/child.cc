#include "core/base/child.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>
#include <string>
#include <system_error>

namespace opdrift {

void systemFailure(const char* call) {
  throw std::system_error(errno, std::generic_category(), call);
}

// Nothing may unwind from here, as the frames above are the parent's.
[[noreturn]] static void live(pid_t parent, const std::function<int()>& body) noexcept {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  try {
    _exit(body());
  } catch (const std::exception&) {
    _exit(1);
  }
}

Child::Child(const std::function<int()>& body) {
  const pid_t parent = getpid();
  id_ = fork();
  if (id_ < 0) systemFailure("fork");
  if (id_ == 0) live(parent, body);
}

std::int64_t Child::residentMb() const {
  std::int64_t mappedPages = 0;
  std::int64_t residentPages = 0;
  std::ifstream("/proc/" + std::to_string(id_) + "/statm") >> mappedPages >> residentPages;
  return residentPages * sysconf(_SC_PAGESIZE) >> 20;
}

void Child::signal(int number) const {
  if (!status_) ::kill(id_, number);
}

std::optional<int> Child::poll() {
  if (int status = 0; !status_ && waitpid(id_, &status, WNOHANG) == id_) status_ = status;
  return status_;
}

int Child::wait() {
  if (status_) return *status_;
  int status = 0;
  while (waitpid(id_, &status, 0) < 0 && errno == EINTR) {
  }
  return status_.emplace(status);
}

void Child::killGroup() const { ::kill(-id_, SIGKILL); }

void Child::kill() {
  if (status_) return;
  killGroup();
  signal(SIGKILL);
  wait();
}

}  // namespace opdrift
