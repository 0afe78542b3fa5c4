// A backend that runs in a Python process, as NAME[:DEVICE][@PYTHON] names it.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace opdrift::python {

struct Spec {
  std::string name;
  std::string file;  // An absolute path. Empty for a built-in backend.
  std::string device = "cpu";
  std::string python;                // Empty for the default one.
  std::vector<std::string> command;  // The words of --command.
  std::vector<std::string> imports;

  std::string deviceType() const { return device.substr(0, device.find(':')); }
  std::string nameInSignatures() const;
};

// The files in python/opdrift/backends. A fault that several share goes under the earliest.
const std::vector<std::string>& builtInBackends();

// Nothing unless it starts with a built-in name or a path that ends in .py. Throws BadInput if the
// rest is malformed.
std::optional<Spec> parseSpec(std::string_view text);

// Splits at spaces outside quotes, and expands nothing. Throws BadInput for a bad template.
std::vector<std::string> parseCommand(std::string_view text);

}  // namespace opdrift::python
