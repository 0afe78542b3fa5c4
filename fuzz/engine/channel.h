// Messages between a process and one that it forked. Each is a frame of JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

#include "core/base/child.h"

namespace opdrift {

// If the other side is gone, the next receive() says so.
void send(int socket, const nlohmann::json& message);
std::optional<nlohmann::json> receive(int socket);

// The parent's end of a socket, with the child that has the other. Destroying it kills the child.
class Channel {
 public:
  // The child calls `serve` with its end, and then exits.
  explicit Channel(const std::function<void(int socket)>& serve);
  ~Channel();
  Channel(const Channel&) = delete;
  Channel& operator=(const Channel&) = delete;

  int socket() const { return sockets_[0]; }
  std::int64_t residentMb() const { return child_.residentMb(); }
  // Lets the child read the end of its input, and returns its wait status.
  int hangUp();

 private:
  std::array<int, 2> sockets_;
  Child child_;
};

}  // namespace opdrift
