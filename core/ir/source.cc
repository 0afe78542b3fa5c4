#include "core/ir/source.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>

#include "core/base/error.h"

namespace opdrift {
namespace {

constexpr std::string_view kMagic = "opdrift";

// Windows PowerShell writes UTF-16.
template <class Unit>
std::string toUtf8(std::string_view marked) {
  std::string bytes(marked);
  const bool isIntegral = bytes.size() % sizeof(Unit) == 0;
  for (auto unit = bytes.begin(); isIntegral && marked[0] != '\xff' && unit != bytes.end();
       unit += sizeof(Unit))
    std::reverse(unit, unit + sizeof(Unit));
  std::basic_string<Unit> units(bytes.size() / sizeof(Unit), 0);
  std::memcpy(units.data(), bytes.data(), units.size() * sizeof(Unit));
  try {
    if (isIntegral) return std::filesystem::path(units.substr(1)).string();
  } catch (const std::filesystem::filesystem_error&) {
    refuse("it is marked as UTF-", 8 * sizeof(Unit), ", but is not; save it as UTF-8");
  }
  refuse("its UTF-", 8 * sizeof(Unit), " is cut off in the middle of a letter");
}

std::string plainText(std::string_view bytes) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 6> kReplacements{{
      {"\r\n", "\n"},
      {"\r", "\n"},
      {"\xef\xbb\xbf", ""},   // byte-order mark
      {"\xe2\x80\x8b", ""},   // zero-width space
      {"\xe2\x88\x92", "-"},  // minus sign
      {"\xc2\xa0", " "},      // no-break space
  }};
  std::string text = decodeText(bytes);
  for (const auto& [from, to] : kReplacements) {
    std::string replaced;
    std::size_t done = 0;
    for (std::size_t at = text.find(from); at != std::string::npos; at = text.find(from, done)) {
      replaced.append(text, done, at - done).append(to);
      done = at + from.size();
    }
    if (done > 0) text = replaced.append(text, done);
  }
  return text;
}

// Without its comment, its indentation, or the "> " of a quoted reply.
std::string_view contentOf(std::string_view line) {
  line = line.substr(0, line.find('#'));
  line.remove_prefix(std::min(line.find_first_not_of("> \t"), line.size()));
  return trim(line);
}

bool isFence(const SourceLine& line) {
  return line.text.starts_with("```") || line.text.starts_with("~~~");
}

// The fenced block that opens with the header, or all the lines if there is no such block.
std::vector<SourceLine> insideFence(std::vector<SourceLine> lines) {
  const auto opensProgram = [](const SourceLine& line, const SourceLine& next) {
    const std::string_view version = std::string_view(next.text).substr(
        std::min(next.text.find_first_not_of(" \t", kMagic.size()), next.text.size()));
    return isFence(line) && next.text.starts_with(kMagic) && !version.empty() &&
           version[0] >= '0' && version[0] <= '9';
  };
  const auto open = std::adjacent_find(lines.begin(), lines.end(), opensProgram);
  if (open == lines.end()) {
    std::erase_if(lines, isFence);
    return lines;
  }
  const auto close = std::find_if(open + 1, lines.end(), isFence);
  if (const auto other = std::adjacent_find(close, lines.end(), opensProgram);
      other != lines.end()) {
    refuse("line ", other[1].number, ": a second program starts here; keep one to a file");
  }
  return {open + 1, close};
}

}  // namespace

std::string decodeText(std::string_view bytes) {
  using namespace std::string_view_literals;
  const bool isWide = bytes.starts_with("\xff\xfe\0\0"sv) || bytes.starts_with("\0\0\xfe\xff"sv);
  if (!isWide && !bytes.starts_with("\xff\xfe") && !bytes.starts_with("\xfe\xff")) {
    if (const std::size_t zero = bytes.find('\0'); zero != std::string_view::npos) {
      refuse("line ", std::ranges::count(bytes.substr(0, zero), '\n') + 1,
             ": it holds a zero byte, as UTF-16 without a byte-order mark does; save it as UTF-8");
    }
    return std::string(bytes);
  }
  return isWide ? toUtf8<char32_t>(bytes) : toUtf8<char16_t>(bytes);
}

bool looksLikeProgram(std::string_view bytes) {
  if (bytes.starts_with(kMagic)) return true;
  // The words show between the zeros of any encoding, even one that decodeText refuses.
  std::string text(bytes);
  std::erase_if(text, [](unsigned char byte) { return byte == 0 || byte >= 0x80; });
  const std::string_view content = trim(text);
  const bool isCutOffHeader = content.size() > 1 && kMagic.starts_with(content);
  return isCutOffHeader || text.find(kMagic) != std::string::npos ||
         text.find("= input ") != std::string::npos;
}

std::vector<SourceLine> sourceLines(std::string_view bytes) {
  const std::string text = plainText(bytes);
  std::vector<SourceLine> lines;
  int number = 0;
  for (const std::string_view line : split(text, '\n')) {
    ++number;
    if (const std::string_view content = contentOf(line); !content.empty()) {
      lines.push_back({number, std::string(content)});
    }
  }
  return insideFence(std::move(lines));
}

}  // namespace opdrift
