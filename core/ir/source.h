// Recovers a program's lines from what editors and issue trackers make of a file.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace opdrift {

struct SourceLine {
  int number;
  std::string text;
};

// As UTF-8, from that or from what a byte-order mark declares. Throws BadInput.
std::string decodeText(std::string_view bytes);

// Whether the bytes are meant as a program, however damaged, rather than as raw fuzzer input.
bool looksLikeProgram(std::string_view bytes);

// The lines that say something: no comments, blank lines, Markdown fence or prose around one.
std::vector<SourceLine> sourceLines(std::string_view bytes);

}  // namespace opdrift
