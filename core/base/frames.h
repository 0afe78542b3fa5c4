// Messages on a socket between two of our processes. Each is its length in eight bytes, and then
// its bytes.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <optional>
#include <string>

namespace opdrift {

// If the other end is gone, the next read says so.
void sendFrame(int socket, std::initializer_list<std::string_view> parts);

// `read` fills all of a buffer, or returns false. Nothing then, or if the length is absurd.
std::optional<std::string> receiveFrame(const std::function<bool(char*, std::size_t)>& read);

}  // namespace opdrift
