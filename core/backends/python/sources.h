// The files under python/ are compiled in, so a binary works wherever it is copied.
#pragma once

#include <string_view>
#include <utility>
#include <vector>

namespace opdrift {

// Paths from that folder, each with its text.
const std::vector<std::pair<std::string_view, std::string_view>>& pythonSources();

}  // namespace opdrift
