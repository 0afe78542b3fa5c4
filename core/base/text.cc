#include "core/base/text.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

namespace opdrift {
namespace {

constexpr std::size_t kLongestQuote = 40;

// Swapping two neighbours, the commonest slip, counts as less than any other edit.
std::size_t editDistance(std::string_view a, std::string_view b) {
  constexpr std::size_t kEdit = 2;
  std::vector table(a.size() + 1, std::vector<std::size_t>(b.size() + 1));
  for (std::size_t i = 0; i <= a.size(); ++i) {
    for (std::size_t j = 0; j <= b.size(); ++j) {
      std::size_t& cost = table[i][j] = kEdit * (i + j);
      if (i == 0 || j == 0) continue;
      cost = std::min({table[i - 1][j - 1] + (a[i - 1] == b[j - 1] ? 0 : kEdit),
                       table[i - 1][j] + kEdit, table[i][j - 1] + kEdit});
      const bool swapped = i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1];
      if (swapped) cost = std::min(cost, table[i - 2][j - 2] + 1);
    }
  }
  return table.back().back();
}

std::string escape(std::string_view text, bool keepUnicode) {
  constexpr std::string_view kHex = "0123456789abcdef";
  std::string out;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (letter == '\n' || (byte >= 0x20 && byte < 0x7f) || (keepUnicode && byte > 0x7f)) {
      out += letter;
    } else {
      out += {'\\', 'x', kHex[byte / 16], kHex[byte % 16]};
    }
  }
  return out;
}

}  // namespace

void append(std::string& out, double value) {
  if (std::isnan(value)) return append(out, "nan");
  if (value == 0 && std::signbit(value)) return append(out, "-0.0");
  // Most numbers in a program are small and whole, and the general way is slow.
  if (std::abs(value) < 10000 && value == static_cast<int>(value))
    return append(out, static_cast<int>(value));
  std::array<char, 32> digits{};
  const char* end = std::to_chars(digits.begin(), digits.end(), value).ptr;
  out.append(digits.data(), end - digits.data());
}

std::string formatReal(double value) { return strCat(value); }

std::string_view trim(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  const std::size_t first = text.find_first_not_of(kSpace);
  if (first == std::string_view::npos) return {};
  return text.substr(first, text.find_last_not_of(kSpace) - first + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    parts.push_back(text.substr(start, end - start));
    start = end + 1;
  }
  return parts;
}

std::string printable(std::string_view text) { return escape(text, true); }

std::string quote(std::string_view text) {
  return strCat('\'', escape(text.substr(0, kLongestQuote), false),
                text.size() > kLongestQuote ? "...'" : "'");
}

std::string suggest(std::string_view word, const std::vector<std::string>& choices) {
  if (choices.empty()) return "there is none to choose from";
  word = word.substr(0, kLongestQuote);
  // A word that was cut short is as near as one with two slips.
  const auto nearest = std::ranges::min_element(choices, {}, [&](const std::string& choice) {
    const std::size_t distance = editDistance(word, choice);
    return word.size() > 3 && choice.starts_with(word) ? std::min<std::size_t>(distance, 2)
                                                       : distance;
  });
  constexpr std::size_t kMaxListed = 16;
  std::vector<std::string> listed;
  for (const std::string& choice : choices) {
    if (listed.size() <= kMaxListed && std::ranges::count(listed, choice) == 0)
      listed.push_back(choice);
  }
  const bool isFar = 2 * editDistance(word, *nearest) >= word.size() && listed.size() > 1 &&
                     listed.size() <= kMaxListed;
  return strCat("did you mean '", *nearest, "'?",
                isFar ? strCat(" The choices are ", join(listed, ", ")) : "");
}

}  // namespace opdrift
