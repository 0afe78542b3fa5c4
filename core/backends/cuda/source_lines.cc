#include "core/backends/cuda/source_lines.h"

#include <charconv>
#include <map>
#include <sstream>

#include "core/backends/cuda/emulator_library.h"
#include "core/base/error.h"
#include "core/base/process.h"

namespace opdrift::cuda {
namespace {

constexpr double kToolSeconds = 300;
constexpr std::size_t kMaxCallers = 3;

std::string_view fileNameOf(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string lookUp(std::uintptr_t code) {
  std::ostringstream address;
  address << std::hex << code;
  const Outcome outcome = runCommand(
      {OPDRIFT_ADDR2LINE, "--inlines", "--exe=" + emulatorLibrary().string(), address.str()},
      kToolSeconds);
  std::vector<std::string> places;
  for (const std::string_view line : split(outcome.output, '\n')) {
    const std::string place = pathInCheckout(line.substr(0, line.find(" (discriminator")));
    if (place.empty() || place.ends_with('?') || place.ends_with(":0") ||
        places.size() > kMaxCallers)
      continue;
    places.emplace_back(places.empty() ? std::string_view(place) : fileNameOf(place));
  }
  return join(places, ", from ");
}

}  // namespace

std::string pathInCheckout(std::string_view compiledPath) {
  const std::string_view root = loadEmulator().manifest().sourceRoot;
  const std::size_t start = compiledPath.find("ATen/", compiledPath.rfind(root));
  return start != std::string_view::npos ? strCat("aten/src/", compiledPath.substr(start)) : "";
}

std::string describeLaunch(const emulator::LaunchSite& site) {
  if (site.isStandIn) return strCat("opdrift's stand-in for ", site.kernel);
  const bool isInHeader = std::string_view(site.file) != site.unit;
  return strCat(site.kernel, ", launched at ", pathInCheckout(site.file), ':', site.line,
                isInHeader ? strCat(" for ", fileNameOf(site.unit)) : "");
}

std::string describeCode(std::uintptr_t code) {
  static std::map<std::uintptr_t, std::string> known{{0, ""}};
  const auto [entry, isNew] = known.try_emplace(code);
  if (isNew) entry->second = lookUp(code);
  return entry->second;
}

void forEachLine(
    const std::function<void(const std::string& path, int line, std::uintptr_t code)>& visit) {
  const Outcome outcome = runCommand(
      {OPDRIFT_READELF, "--wide", "--debug-dump=decodedline", emulatorLibrary().string()},
      kToolSeconds, INT32_MAX);
  require(outcome.succeeded(), "readelf could not read the emulator's line table: ",
          printable(outcome.output.substr(0, 200)));
  // A path and a colon, and then rows of a file name, a line and an address. A new function may
  // start in another file with no such heading, so each row's own name decides.
  const auto rows = split(outcome.output, '\n');
  std::map<std::string_view, std::string> paths;
  const auto noteHeading = [&](std::string_view row) {
    row.remove_suffix(1);
    paths[fileNameOf(row)] = pathInCheckout(row);
  };
  for (const std::string_view row : rows) {
    if (row.ends_with(':')) noteHeading(row);
  }
  for (const std::string_view row : rows) {
    const std::size_t hex = row.find(" 0x");
    if (row.ends_with(':')) noteHeading(row);
    if (hex == std::string_view::npos) continue;
    const std::string_view before = trim(row.substr(0, hex));
    const std::size_t gap = before.rfind(' ');
    const auto path = paths.find(fileNameOf(trim(before.substr(0, gap))));
    if (path == paths.end() || path->second.empty()) continue;
    int line = 0;
    std::uintptr_t code = 0;
    std::from_chars(before.begin() + gap + 1, before.end(), line);
    std::from_chars(row.begin() + hex + 3, row.end(), code, 16);
    if (line > 0) visit(path->second, line, code);
  }
}

}  // namespace opdrift::cuda
