// Messages between a process and one that it forked. Each is a frame of JSON.
#pragma once

#include <nlohmann/json.hpp>
#include <optional>

namespace opdrift {

// If the other side is gone, the next receive() says so.
void send(int socket, const nlohmann::json& message);
std::optional<nlohmann::json> receive(int socket);

struct Fork {
  pid_t child;  // 0 in the child, which does not outlive its parent.
  int socket;
};

Fork forkWithChannel();

}  // namespace opdrift
