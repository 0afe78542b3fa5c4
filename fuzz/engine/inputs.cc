#include "fuzz/engine/inputs.h"

#include <algorithm>

#include "core/generate/decode.h"
#include "core/ir/parse.h"
#include "core/ir/source.h"
#include "fuzz/engine/files.h"
#include "fuzz/engine/log.h"

namespace opdrift {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kHashDigits = 40;
// libFuzzer starts an empty corpus with these two inputs.
constexpr std::string_view kHashOfNothing = "da39a3ee5e6b4b0d3255bfef95601890afd80709";
constexpr std::string_view kHashOfNewline = "adc83b19e793491b1c6ea0fd8b46cd9f32e592fc";

// By libFuzzer, ClusterFuzz or OSS-Fuzz's helper.
bool isNamedAsArtifact(const fs::path& path) {
  constexpr std::array kStarts{"crash-",     "timeout-",        "oom-",     "leak-",
                               "slow-unit-", "minimized-from-", "testcase", "clusterfuzz-testcase"};
  const std::string name = path.filename().string();
  return isNamedByHash(path) ||
         std::ranges::any_of(kStarts, [&](const char* start) { return name.starts_with(start); });
}

// A download that went wrong keeps the artifact's name.
void refuseOtherFormats(std::string_view bytes, std::string_view path) {
  constexpr std::array<std::pair<std::string_view, std::string_view>, 5> kPacked{
      {{"\x1f\x8b\x08", "gzip"},
       {"PK\x03\x04", "zip, as a model from torch.save is"},
       {"\xfd\x37zXZ", "xz"},
       {"\x28\xb5\x2f\xfd", "zstd"},
       {"BZh9", "bzip2"}}};
  for (const auto& [magic, format] : kPacked)
    require(!bytes.starts_with(magic), "it is packed with ", format, ", and is not a program");
  require(!bytes.empty() || path.ends_with(kHashOfNothing), "the file is empty");
}

bool isText(std::string_view bytes) {
  // The fuzzer's own raw inputs are no longer, and one of them may be letters by chance.
  constexpr std::size_t kLongestRaw = 16;
  const auto isControl = [](unsigned char byte) { return byte < ' ' && std::isspace(byte) == 0; };
  const auto isAscii = [](unsigned char byte) { return byte < 0x7f; };
  return (bytes.size() > kLongestRaw || bytes.ends_with('\n')) &&
         std::ranges::none_of(bytes, isControl) &&
         10 * std::ranges::count_if(bytes, isAscii) > 9 * std::ssize(bytes);
}

}  // namespace

bool isNamedAsText(std::string_view path) {
  constexpr std::array kEndings{".ops", ".txt", ".md", ".py", ".cpp", ".json", ".html"};
  return std::ranges::any_of(kEndings, [&](const char* ending) { return path.ends_with(ending); });
}

bool isNamedByHash(const fs::path& path) {
  const std::string name = path.filename().string();
  return name.size() >= kHashDigits &&
         name.find_first_not_of("0123456789abcdef", name.size() - kHashDigits) == std::string::npos;
}

Graph loadProgram(const std::string& path, const GeneratorConfig& generator, OtherNames others) {
  try {
    const std::string bytes = readFile(path == "-" ? "/dev/stdin" : path);
    refuseOtherFormats(bytes, path);
    if (isNamedAsText(path) || looksLikeProgram(bytes)) return Graph(parse(bytes));
    require(!isText(bytes) || path.ends_with(kHashOfNewline),
            "it is not a program: it has no 'opdrift 1' header, and starts with ",
            quote(split(trim(bytes), '\n').front()));
    require(others == OtherNames::mayBeRaw || path == "-" || isNamedAsArtifact(path),
            "it is not a program, and is not named as a fuzzer's own files are; if it is raw "
            "fuzzer input, 'opdrift show' makes a program of it");
    if (!isNamedByHash(path) || path.find('-') != std::string::npos)
      logInfo(strCat(printable(path), " is raw fuzzer input, from which a program is generated"));
    return decode(bytes, generator);
  } catch (const BadInput& error) {
    refuse(printable(path), ": ", error.what());
  }
}

}  // namespace opdrift
