#include "core/base/process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <fstream>
#include <thread>

#include "core/base/text.h"

namespace opdrift {

constexpr int kCannotRun = 127;

// Returns only if the program cannot be run.
static int become(const std::vector<char*>& arguments, int output,
                  std::initializer_list<int> inherited) {
  // In a group of its own, Ctrl-C reaches only us, and we decide how it ends.
  setpgid(0, 0);
  // An ignored signal stays ignored through exec, and Python's process pools end by SIGTERM.
  std::signal(SIGINT, SIG_DFL);
  std::signal(SIGTERM, SIG_DFL);
  dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
  dup2(output, STDOUT_FILENO);
  dup2(output, STDERR_FILENO);
  for (const int descriptor : inherited) fcntl(descriptor, F_SETFD, 0);
  execvp(arguments[0], arguments.data());
  return kCannotRun;
}

static std::vector<char*> pointersTo(const std::vector<std::string>& arguments) {
  std::vector<char*> pointers;
  pointers.reserve(arguments.size() + 1);
  for (const std::string& argument : arguments)
    pointers.push_back(const_cast<char*>(argument.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

// The list is made before the fork, as another thread may hold the allocator's lock.
Process::Process(const std::vector<std::string>& arguments, int output,
                 std::initializer_list<int> inherited)
    : Child([&, pointers = pointersTo(arguments)] { return become(pointers, output, inherited); }) {
}

// The end of a file in memory, which it closes.
static std::string takeText(int file, off_t mostBytes = kMaxOutput) {
  const off_t size = lseek(file, 0, SEEK_END);
  std::string text(std::min(size, mostBytes), '\0');
  text.resize(std::max<ssize_t>(pread(file, text.data(), text.size(), size - std::ssize(text)), 0));
  close(file);
  return text;
}

Outcome runCommand(const std::vector<std::string>& arguments, double seconds, off_t mostBytes) {
  using Clock = std::chrono::steady_clock;
  const int output = memfd_create("output", MFD_CLOEXEC);
  if (output < 0) systemFailure("memfd_create");
  Process process(arguments, output);
  const auto deadline = Clock::now() + std::chrono::duration<double>(seconds);
  while (!process.poll() && Clock::now() < deadline)
    std::this_thread::sleep_for(std::chrono::milliseconds(5));
  const std::optional<int> status = process.poll();
  process.killGroup();
  return {status, takeText(output, mostBytes)};
}

std::string askInChild(const std::function<std::string()>& ask) {
  constexpr unsigned kMaxSeconds = 60;
  const int output = memfd_create("answer", MFD_CLOEXEC);
  if (output < 0) systemFailure("memfd_create");
  Child([&] {
    alarm(kMaxSeconds);
    const std::string answer = ask();
    return write(output, answer.data(), answer.size()) < 0 ? 1 : 0;
  }).wait();
  return takeText(output);
}

std::string_view signalName(int number) {
  constexpr std::array<std::pair<int, std::string_view>, 7> kNames{{{SIGSEGV, "SIGSEGV"},
                                                                    {SIGBUS, "SIGBUS"},
                                                                    {SIGABRT, "SIGABRT"},
                                                                    {SIGFPE, "SIGFPE"},
                                                                    {SIGILL, "SIGILL"},
                                                                    {SIGTRAP, "SIGTRAP"},
                                                                    {SIGKILL, "SIGKILL"}}};
  for (const auto& [known, name] : kNames) {
    if (known == number) return name;
  }
  return "a signal";
}

bool wasKilledFromOutside(int status) {
  constexpr std::array kSent{SIGKILL, SIGTERM, SIGINT, SIGHUP, SIGQUIT};
  return WIFSIGNALED(status) && std::ranges::count(kSent, WTERMSIG(status)) > 0;
}

bool wasNotFound(int status) { return WIFEXITED(status) && WEXITSTATUS(status) == kCannotRun; }

std::string describeDeath(int status) {
  return WIFSIGNALED(status) ? strCat("died of ", signalName(WTERMSIG(status)))
                             : strCat("exited with status ", WEXITSTATUS(status));
}

}  // namespace opdrift
