#include "core/backends/python/interpreter.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/base/text.h"

namespace opdrift {

std::string_view workerSource();

namespace python {
namespace {

// Waits are counted in ticks, so that the time of a suspended process does not count.
constexpr std::chrono::milliseconds kTick(10);
constexpr std::uint64_t kLongestMessage = 1U << 28U;
constexpr off_t kMaxRead = 1 << 16;
constexpr std::size_t kMaxOutput = 2000;

// Jittor's processes take turns at one lock, and a busy one keeps the others out for minutes.
constexpr double kShareOfTimeAtLock = 0.02;

class Deadline {
 public:
  Deadline(const Process& process, double seconds)
      : process_(process), ticksLeft_(std::chrono::duration<double>(seconds) / kTick) {}

  bool lastsAnotherTick() {
    if (++ticks_ % kTicksPerLook == 0) isAtLock_ = process_.awaitsFileLock();
    ticksLeft_ -= isAtLock_ ? kShareOfTimeAtLock : 1;
    return ticksLeft_ >= 0;
  }

 private:
  static constexpr Index kTicksPerLook = 50;

  const Process& process_;
  double ticksLeft_;
  Index ticks_ = 0;
  bool isAtLock_ = false;
};

int memoryFile(const char* name) {
  const int file = memfd_create(name, MFD_CLOEXEC);
  if (file < 0) systemFailure("memfd_create");
  return file;
}

}  // namespace

Interpreter::Interpreter(const std::string& python) : output_(memoryFile("output")) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    systemFailure("socketpair");
  socket_ = sockets[0];
  fcntl(output_, F_SETFL, O_APPEND);
  // The source is compiled in, so a binary works wherever it is copied.
  const int source = memoryFile("worker.py");
  if (write(source, workerSource().data(), workerSource().size()) < 0) systemFailure("write");
  process_ = std::make_unique<Process>(
      std::vector{python, strCat("/proc/self/fd/", source), strCat(sockets[1])}, output_,
      std::initializer_list<int>{source, sockets[1]});
  close(source);
  close(sockets[1]);
}

Interpreter::~Interpreter() {
  close(socket_);
  close(output_);
}

void Interpreter::send(const nlohmann::json& request) {
  if (ftruncate(output_, 0) != 0) systemFailure("ftruncate");
  const std::string body = request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  const std::uint64_t length = body.size();
  const std::string message =
      std::string(reinterpret_cast<const char*>(&length), sizeof(length)) + body;
  // If it is gone, the next receive() says how.
  for (std::string_view rest = message; !rest.empty();) {
    const ssize_t count = ::send(socket_, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    if (count > 0) rest.remove_prefix(count);
  }
}

std::optional<int> Interpreter::await(double seconds) {
  for (Deadline deadline(*process_, seconds); !process_->poll() && deadline.lastsAnotherTick();)
    std::this_thread::sleep_for(kTick);
  return process_->poll();
}

void Interpreter::throwDeath(double seconds) {
  const std::optional<int> status = await(seconds);
  if (!status) throw WorkerDied{Failure::Cause::hung, "did not finish within --hang-seconds"};
  throw WorkerDied{Failure::Cause::died, describeDeath(*status), *status};
}

void Interpreter::read(char* bytes, std::size_t count, double seconds) {
  for (Deadline deadline(*process_, seconds); count > 0;) {
    pollfd ready{socket_, POLLIN, 0};
    if (poll(&ready, 1, static_cast<int>(kTick.count())) <= 0) {
      // A child of the worker may hold the socket open after the worker has died.
      if (!deadline.lastsAnotherTick() || process_->poll()) throwDeath(0);
      continue;
    }
    const ssize_t got = ::read(socket_, bytes, count);
    if (got == 0 || (got < 0 && errno != EINTR)) throwDeath(seconds);
    bytes += std::max<ssize_t>(got, 0);
    count -= std::max<ssize_t>(got, 0);
  }
}

std::string Interpreter::receive(double seconds) {
  std::uint64_t length = 0;
  read(reinterpret_cast<char*>(&length), sizeof(length), seconds);
  if (length > kLongestMessage)
    throw WorkerDied{Failure::Cause::died, "sent rubbish in place of a reply"};
  std::string body(length, '\0');
  read(body.data(), length, seconds);
  return body;
}

void Interpreter::exit(double seconds) {
  shutdown(socket_, SHUT_WR);
  if (await(seconds) != 0) throwDeath(0);
}

std::string Interpreter::output() const {
  const off_t size = lseek(output_, 0, SEEK_END);
  std::string text(std::min(size, kMaxRead), '\0');
  text.resize(
      std::max<ssize_t>(pread(output_, text.data(), text.size(), size - std::ssize(text)), 0));
  // LibTorch's stack frames would crowd out the message before them.
  std::string kept;
  for (const std::string_view line : split(text, '\n')) {
    if (!line.empty() && !line.starts_with("frame #")) kept += strCat(line, '\n');
  }
  return kept.substr(kept.size() - std::min(kept.size(), kMaxOutput));
}

}  // namespace python
}  // namespace opdrift
