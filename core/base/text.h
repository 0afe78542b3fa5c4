// Small string helpers.
#pragma once

#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace opdrift {

// The shortest text that reads back as the same double.
std::string formatReal(double value);

inline void append(std::string& out, std::string_view text) { out += text; }
inline void append(std::string& out, char letter) { out += letter; }
inline void append(std::string& out, double value) { out += formatReal(value); }
void append(std::string& out, std::integral auto value) { out += std::to_string(value); }

template <class Item>
void append(std::string& out, const std::vector<Item>& items);

template <class Items>
std::string join(const Items& items, std::string_view separator) {
  std::string out;
  std::string_view between;
  for (const auto& item : items) {
    out += between;
    append(out, item);
    between = separator;
  }
  return out;
}

template <class Item>
void append(std::string& out, const std::vector<Item>& items) {
  out += '[' + join(items, ",") + ']';
}

template <class... Parts>
std::string strCat(const Parts&... parts) {
  std::string out;
  (append(out, parts), ...);
  return out;
}

std::string_view trim(std::string_view text);
std::vector<std::string_view> split(std::string_view text, char separator);

// Outside text made safe for a terminal: control characters other than newlines are escaped.
std::string printable(std::string_view text);

// A short piece of outside text, in quotes.
std::string quote(std::string_view text);

// "did you mean 'x'?", for the choice that is nearest to `word`.
std::string suggest(std::string_view word, const std::vector<std::string>& choices);

}  // namespace opdrift
