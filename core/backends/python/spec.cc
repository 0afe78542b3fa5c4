#include "core/backends/python/spec.h"

#include <algorithm>
#include <filesystem>
#include <regex>
#include <utility>

#include "core/backends/info.h"
#include "core/backends/python/sources.h"
#include "core/base/error.h"

namespace opdrift::python {
namespace {

bool isBuiltIn(std::string_view name) { return std::ranges::count(builtInBackends(), name) > 0; }

// A path may itself hold a ':' or an '@'.
std::size_t endOfFile(std::string_view text) {
  const std::size_t at = std::min(text.find(".py:"), text.find(".py@"));
  if (at != std::string_view::npos) return at + 3;
  return text.ends_with(".py") ? text.size() : 0;
}

void setFile(Spec& spec, const std::filesystem::path& path) {
  spec.file = absolute(path).lexically_normal();
  spec.name = path.stem();
  const auto isPlain = [](unsigned char c) { return std::isalnum(c) != 0 || c == '_' || c == '-'; };
  require(std::ranges::all_of(spec.name, isPlain), "signatures would say ", quote(spec.name),
          "; name the file with letters, digits, '_' and '-' alone");
  require(!isBuiltIn(spec.name) && !isLinkedBackend(spec.name), "a built-in backend is called ",
          quote(spec.name), " too; give the file another name");
}

}  // namespace

std::string Spec::nameInSignatures() const {
  return deviceType() == "cpu" ? name : strCat(name, ':', deviceType());
}

const std::vector<std::string>& builtInBackends() {
  static const std::vector<std::string> names = [] {
    std::vector<std::string> stems;
    for (const auto& [file, text] : pythonSources()) {
      const std::filesystem::path path(file);
      if (path.parent_path() == "opdrift/backends" && path.stem() != "__init__")
        stems.push_back(path.stem());
    }
    return stems;
  }();
  return names;
}

std::optional<Spec> parseSpec(std::string_view text) {
  Spec spec{std::string(text.substr(0, text.find_first_of(":@")))};
  std::string_view rest = text.substr(spec.name.size());
  if (!isBuiltIn(spec.name)) {
    if (endOfFile(text) == 0) return std::nullopt;
    setFile(spec, text.substr(0, endOfFile(text)));
    rest = text.substr(endOfFile(text));
  }
  const std::size_t at = rest.find('@');
  if (rest.starts_with(':')) spec.device = rest.substr(1, at - 1);
  static const std::regex kDevice("[a-z][a-z0-9_]*(:[0-9]{1,2})?");
  require(spec.device.size() < 40 && std::regex_match(spec.device, kDevice), "there is no device ",
          quote(spec.device), "; write one as torch does, such as cuda or cuda:1");
  if (spec.deviceType() == "cpu") spec.device = "cpu";
  if (at == std::string_view::npos) return spec;
  spec.python = rest.substr(at + 1);
  require(!spec.python.empty(), "a Python must follow the '@' of ", quote(text));
  return spec;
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

}  // namespace opdrift::python
