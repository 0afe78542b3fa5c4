// Hashes that are the same in every build, as file names and seeds depend on them.
#pragma once

#include <cstdint>
#include <string_view>

namespace opdrift {

std::uint64_t mix(std::uint64_t bits);
std::uint64_t hashOf(std::string_view text);

}  // namespace opdrift
