#include "core/emit/target.h"

#include <algorithm>
#include <utility>

#include "core/base/error.h"
#include "core/ir/scanner.h"

namespace opdrift {
namespace {

std::optional<int> parseDevice(std::string_view device) {
  constexpr Index kMaxDevices = 127;
  if (device == "cpu") return std::nullopt;
  if (device == "cuda") return 0;
  if (!device.starts_with("cuda:"))
    refuse("there is no device ", quote(device), "; ", suggest(device, {"cpu", "cuda", "cuda:0"}));
  Scanner scanner(device.substr(device.find(':') + 1));
  const Index number = scanner.integer("a device's number");
  require(scanner.atEnd() && number >= 0 && number <= kMaxDevices, "there is no device ",
          quote(device));
  return static_cast<int>(number);
}

}  // namespace

std::string Target::name() const {
  return strCat(kFrameworkNames[static_cast<std::size_t>(framework)], cudaDevice ? ":cuda" : "");
}

std::optional<Target> parseTarget(std::string_view spec) {
  const std::string_view head = spec.substr(0, spec.find('@'));
  const std::string_view name = head.substr(0, head.find(':'));
  const auto* found = std::ranges::find(kFrameworkNames, name);
  if (found == kFrameworkNames.end()) return std::nullopt;
  Target target{static_cast<Framework>(found - kFrameworkNames.begin())};
  if (name != head) target.cudaDevice = parseDevice(head.substr(name.size() + 1));
  if (head == spec) return target;
  target.python = spec.substr(head.size() + 1);
  require(!target.python.empty(), "a Python must follow the '@' of ", quote(spec));
  return target;
}

std::vector<std::string> parseCommand(std::string_view text) {
  std::vector<std::string> words;
  bool startsWord = true;
  char opened = 0;
  for (const char letter : text) {
    if (opened == 0 && letter == ' ') {
      startsWord = true;
      continue;
    }
    if (std::exchange(startsWord, false)) words.emplace_back();
    if (opened != 0 ? letter == opened : letter == '"' || letter == '\'') {
      opened = opened != 0 ? '\0' : letter;
    } else {
      words.back() += letter;
    }
  }
  require(opened == 0, "a quote is not closed");
  require(text.find("{model}") != std::string_view::npos,
          "it must name the model's file as {model}");
  for (const std::string_view slip : {"{input}", "{output}"}) {
    require(text.find(slip) == std::string_view::npos, "there is no mark ", slip,
            "; the marks are {model}, {inputs}, {outputs} and {dir}");
  }
  return words;
}

}  // namespace opdrift
