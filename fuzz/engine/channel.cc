#include "fuzz/engine/channel.h"

#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "core/base/frames.h"
#include "core/base/process.h"

namespace opdrift {

using nlohmann::json;

void send(int socket, const json& message) {
  sendFrame(socket, {message.dump(-1, ' ', false, json::error_handler_t::replace)});
}

std::optional<json> receive(int socket) {
  const std::optional<std::string> body = receiveFrame([&](char* bytes, std::size_t count) {
    while (count > 0) {
      const ssize_t got = read(socket, bytes, count);
      if (got == 0 || (got < 0 && errno != EINTR)) return false;
      bytes += std::max<ssize_t>(got, 0);
      count -= std::max<ssize_t>(got, 0);
    }
    return true;
  });
  json message = json::parse(body.value_or(""), nullptr, /*allow_exceptions=*/false);
  if (message.is_discarded()) return std::nullopt;
  return message;
}

Fork forkWithChannel() {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    systemFailure("socketpair");
  std::fflush(nullptr);
  const pid_t parent = getpid();
  const pid_t child = fork();
  if (child < 0) systemFailure("fork");
  close(sockets[child == 0 ? 0 : 1]);
  if (child > 0) return {child, sockets[0]};
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(0);
  // Ctrl-C reaches the whole group, and would look like a crash here.
  std::signal(SIGINT, SIG_IGN);
  std::signal(SIGTERM, SIG_IGN);
  return {0, sockets[1]};
}

}  // namespace opdrift
