// NVIDIA's compute-sanitizer.
#pragma once

#include <optional>
#include <string>
#include <vector>

namespace opdrift::cuda {

// The words that go before a program's own.
std::vector<std::string> memcheckCommand(std::string_view torchFolder);

// The first error in what it printed, without addresses. Nothing if it found none. Throws BadInput
// if it did not get to check anything.
std::optional<std::string> firstMemcheckError(std::string_view output);

}  // namespace opdrift::cuda
