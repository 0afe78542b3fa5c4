#include "fuzz/engine/channel.h"

#include <sys/socket.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "core/base/frames.h"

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

static std::array<int, 2> socketPair() {
  std::array<int, 2> sockets{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, sockets.data()) != 0)
    systemFailure("socketpair");
  return sockets;
}

static Child forkServer(std::array<int, 2> sockets, const std::function<void(int)>& serve) {
  // The child would otherwise print what is buffered a second time.
  std::fflush(nullptr);
  return Child([&] {
    close(sockets[0]);
    // Ctrl-C reaches the whole group, and would look like a crash here.
    std::signal(SIGINT, SIG_IGN);
    std::signal(SIGTERM, SIG_IGN);
    serve(sockets[1]);
    return 0;
  });
}

Channel::Channel(const std::function<void(int)>& serve)
    : sockets_(socketPair()), child_(forkServer(sockets_, serve)) {
  close(sockets_[1]);
}

Channel::~Channel() {
  child_.kill();
  close(socket());
}

int Channel::hangUp() {
  shutdown(socket(), SHUT_RDWR);
  return child_.wait();
}

}  // namespace opdrift
