// The programs of corpus/seeds, which are compiled in.
#pragma once

#include <string_view>
#include <vector>

namespace opdrift {

std::string_view seedPrograms();

inline std::vector<std::string_view> seeds() {
  constexpr std::string_view kEnd = "\nend\n";
  std::vector<std::string_view> texts;
  for (std::string_view rest = seedPrograms(); rest.find(kEnd) != std::string_view::npos;) {
    texts.push_back(rest.substr(0, rest.find(kEnd) + kEnd.size()));
    rest.remove_prefix(texts.back().size());
  }
  return texts;
}

}  // namespace opdrift
