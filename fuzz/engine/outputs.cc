#include "fuzz/engine/outputs.h"

#include <unistd.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "fuzz/engine/files.h"
#include "oracles/statistics.h"

namespace opdrift {
namespace {

namespace fs = std::filesystem;

bool holdsOnly(const std::string& path, Output kind) {
  std::ifstream file(path);
  if (kind == Output::statistics) {
    const auto found = nlohmann::json::parse(file, nullptr, /*allow_exceptions=*/false);
    const nlohmann::json ours = toJson(Statistics{});
    return found.is_object() && found.contains("operators") && found.contains("known_issues") &&
           std::ranges::all_of(found.items(),
                               [&](const auto& item) { return ours.contains(item.key()); });
  }
  std::string line;
  std::getline(file, line);
  if (kind == Output::record) return line + '\n' == kRecordHeading;
  return std::getline(file, line) && line.starts_with(kJunitSuite);
}

}  // namespace

void checkOutput(const std::string& path, Output kind) {
  if (isStream(path)) return;
  const std::string name = printable(path);
  require(!fs::is_directory(path), name, " is a folder");
  require(!fs::exists(path) || fs::is_empty(path) || holdsOnly(path, kind), name,
          " holds something that opdrift did not write there; name another file, or remove it");
  fs::path folder = fs::weakly_canonical(fs::absolute(path)).parent_path();
  while (!fs::exists(folder)) folder = folder.parent_path();
  require(fs::is_directory(folder) && access(folder.c_str(), W_OK) == 0, "cannot write ", name);
}

}  // namespace opdrift
