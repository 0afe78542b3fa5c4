#include "core/base/frames.h"

#include <sys/socket.h>

#include <cerrno>

namespace opdrift {

void sendFrame(int socket, std::initializer_list<std::string_view> parts) {
  std::uint64_t length = 0;
  for (const std::string_view part : parts) length += part.size();
  std::string frame(reinterpret_cast<const char*>(&length), sizeof(length));
  frame.reserve(sizeof(length) + length);
  for (const std::string_view part : parts) frame += part;
  for (std::string_view rest = frame; !rest.empty();) {
    const ssize_t count = send(socket, rest.data(), rest.size(), MSG_NOSIGNAL);
    if (count < 0 && errno != EINTR) return;
    if (count > 0) rest.remove_prefix(count);
  }
}

std::optional<std::string> receiveFrame(const std::function<bool(char*, std::size_t)>& read) {
  constexpr std::uint64_t kLongest = 1U << 28U;
  std::uint64_t length = 0;
  if (!read(reinterpret_cast<char*>(&length), sizeof(length)) || length > kLongest)
    return std::nullopt;
  std::string body(length, '\0');
  return read(body.data(), length) ? std::optional(std::move(body)) : std::nullopt;
}

}  // namespace opdrift
