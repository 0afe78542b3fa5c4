#include "core/backends/python/interpreter.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <array>
#include <atomic>
#include <cmath>
#include <cstring>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/backends/python/sources.h"
#include "core/base/frames.h"
#include "core/base/text.h"

namespace opdrift::python {
namespace {

// Waits are counted in ticks, so that the time of a suspended process does not count.
constexpr std::chrono::milliseconds kTick(10);
constexpr off_t kMaxRead = 1 << 16;
constexpr std::size_t kMaxOutput = 2000;

class Deadline {
 public:
  explicit Deadline(double seconds) : ticksLeft_(std::chrono::duration<double>(seconds) / kTick) {}

  bool lastsAnotherTick(double slowdown = 1) { return (ticksLeft_ -= 1 / slowdown) >= 0; }

 private:
  double ticksLeft_;
};

int memoryFile(const char* name, std::string_view content = {}) {
  const int file = memfd_create(name, MFD_CLOEXEC);
  if (file < 0) systemFailure("memfd_create");
  if (pwrite(file, content.data(), content.size(), 0) < 0) systemFailure("write");
  return file;
}

}  // namespace

// The worker writes it, as PLACE in python/opdrift/worker/channel.py.
struct Interpreter::SharedPlace {
  std::atomic<std::uint64_t> steps;  // 0 until it has started on the request.
  std::int32_t node;
  std::uint8_t isBackward;
  std::atomic<std::uint8_t> isSlow;
  std::uint8_t isOptional;
  std::uint8_t unused;
  std::array<char, 64> stage;
};

Interpreter::Interpreter(const std::string& python) : output_(memoryFile("output")) {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    systemFailure("socketpair");
  socket_ = sockets[0];
  fcntl(output_, F_SETFL, O_APPEND);
  nlohmann::json files;
  for (const auto& [path, text] : pythonSources()) files[std::string(path)] = text;
  const int main =
      memoryFile("bootstrap.py", files.at("opdrift/worker/bootstrap.py").get<std::string>());
  const int sources = memoryFile("sources.json", files.dump());
  const int shared = memoryFile("place", std::string(sizeof(SharedPlace), 0));
  void* memory = mmap(nullptr, sizeof(SharedPlace), PROT_READ | PROT_WRITE, MAP_SHARED, shared, 0);
  if (memory == MAP_FAILED) systemFailure("mmap");
  place_ = static_cast<SharedPlace*>(memory);
  process_ = std::make_unique<Process>(
      std::vector{python, strCat("/proc/self/fd/", main), strCat(sockets[1]), strCat(sources),
                  strCat(shared)},
      output_, std::initializer_list<int>{main, sources, shared, sockets[1]});
  close(main);
  close(sources);
  close(shared);
  close(sockets[1]);
}

Interpreter::~Interpreter() {
  close(socket_);
  close(output_);
  munmap(place_, sizeof(SharedPlace));
}

void Interpreter::send(const nlohmann::json& request, std::string_view buffers) {
  if (ftruncate(output_, 0) != 0) systemFailure("ftruncate");
  place_->steps = 0;
  place_->isSlow = 0;
  const std::string body = request.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  sendFrame(socket_, {body, {"\0", 1}, buffers});
}

std::optional<int> Interpreter::await(double seconds) {
  for (Deadline deadline(seconds); !process_->poll() && deadline.lastsAnotherTick();)
    std::this_thread::sleep_for(kTick);
  return process_->poll();
}

void Interpreter::throwDeath(double seconds) {
  const std::optional<int> status = await(seconds);
  if (!status) throw WorkerDied{Failure::Cause::hung, "did not finish within --hang-seconds"};
  throw WorkerDied{Failure::Cause::died, describeDeath(*status), *status};
}

void Interpreter::read(char* bytes, std::size_t count, double seconds, double slowdown) {
  std::uint64_t steps = place_->steps;
  for (Deadline deadline(seconds); count > 0;) {
    pollfd ready{socket_, POLLIN, 0};
    if (poll(&ready, 1, static_cast<int>(kTick.count())) <= 0) {
      if (const std::uint64_t now = place_->steps; now != std::exchange(steps, now))
        deadline = Deadline(seconds);
      // A child of the worker may hold the socket open after the worker has died.
      if (!deadline.lastsAnotherTick(place_->isSlow != 0 ? slowdown : 1) || process_->poll())
        throwDeath(0);
      continue;
    }
    const ssize_t got = ::read(socket_, bytes, count);
    if (got == 0 || (got < 0 && errno != EINTR)) throwDeath(seconds);
    bytes += std::max<ssize_t>(got, 0);
    count -= std::max<ssize_t>(got, 0);
  }
}

Place Interpreter::place() const {
  if (place_->steps == 0) return {};
  const char* stage = place_->stage.data();
  return {place_->node, place_->isBackward != 0 ? Phase::backward : Phase::forward,
          printable({stage, strnlen(stage, place_->stage.size())}), place_->isOptional != 0};
}

std::string Interpreter::receive(double seconds, double slowdown) {
  std::optional<std::string> body = receiveFrame([&](char* bytes, std::size_t count) {
    read(bytes, count, seconds, slowdown);
    return true;
  });
  if (!body) throw WorkerDied{Failure::Cause::died, "sent rubbish in place of a reply"};
  return std::move(*body);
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

}  // namespace opdrift::python
