// Which files are programs, which are a fuzzer's raw bytes, and which are neither.
#pragma once

#include <filesystem>

#include "core/generate/config.h"

namespace opdrift {

// Files that are not named as a fuzzer names its own.
enum class OtherNames : std::uint8_t { refused, mayBeRaw };

// "-" is standard input. Throws BadInput, naming the file and the cause.
Graph loadProgram(const std::string& path, const GeneratorConfig& generator,
                  OtherNames others = OtherNames::refused);

bool isNamedAsText(std::string_view path);
// Whether libFuzzer made this name from the hash of a file's contents.
bool isNamedByHash(const std::filesystem::path& path);

}  // namespace opdrift
