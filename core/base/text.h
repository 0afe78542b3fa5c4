// Small string helpers.
#pragma once

#include <array>
#include <charconv>
#include <concepts>
#include <string>
#include <string_view>
#include <vector>

namespace opdrift {

// The shortest text that reads back as the same double.
std::string formatReal(double value);

inline void append(std::string& out, std::string_view text) { out += text; }
inline void append(std::string& out, char letter) { out += letter; }
void append(std::string& out, double value);
void append(std::string& out, std::integral auto value) {
  std::array<char, 20> digits;
  const char* end = std::to_chars(digits.begin(), digits.end(), +value).ptr;
  out.append(digits.data(), end - digits.data());
}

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
  out += '[';
  for (std::size_t i = 0; i < items.size(); ++i) append(i > 0 ? out += ',' : out, items[i]);
  out += ']';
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
