#include "core/backends/cuda/memcheck.h"

#include <algorithm>
#include <cstdlib>

#include "core/base/error.h"

namespace opdrift::cuda {

constexpr std::string_view kPrefix = "=========";

std::vector<std::string> memcheckCommand(std::string_view torchFolder) {
  const char* path = std::getenv("PATH");
  // LibTorch's cache would hide the ends of tensors, and it probes with calls that may fail.
  return {"env", "-u", "PYTORCH_CUDA_ALLOC_CONF", "-u", "PYTORCH_ALLOC_CONF",
          "PYTORCH_NO_CUDA_MEMORY_CACHING=1",
          // The wheel nvidia-cuda-sanitizer-api puts nothing on the PATH.
          strCat("PATH=", path != nullptr ? path : "/usr/bin:/bin", ':', torchFolder,
                 "/../nvidia/cu13/bin"),
          "compute-sanitizer", "--tool=memcheck", "--report-api-errors=no",
          "--force-blocking-launches", "--padding=64", "--print-limit=1", "--show-backtrace=no",
          "--launch-timeout=0"};
}

std::optional<std::string> firstMemcheckError(std::string_view output) {
  std::vector<std::string_view> lines;
  for (const std::string_view line : split(output, '\n')) {
    if (line.starts_with(kPrefix)) lines.push_back(line.substr(kPrefix.size()));
  }
  const auto summary = std::ranges::find_if(
      lines, [](std::string_view line) { return line.starts_with(" ERROR SUMMARY: "); });
  const auto complaint = std::ranges::find_if(
      lines, [](std::string_view line) { return line.starts_with(" Error:"); });
  if (summary != lines.end() && summary->starts_with(" ERROR SUMMARY: 0 ") &&
      complaint == lines.end())
    return std::nullopt;
  // An error in a kernel is a line that names it, and indented ones that say where.
  const auto where = std::ranges::find_if(
      lines, [](std::string_view line) { return trim(line).starts_with("at "); });
  if (where == lines.end() || where == lines.begin()) {
    refuse("compute-sanitizer checked nothing: ",
           printable(trim(complaint != lines.end() ? *complaint : output.substr(0, 400))));
  }
  std::string error(trim(*(where - 1)));
  for (auto line = where; line != lines.end() && line->starts_with("  "); ++line) {
    if (line->find(" 0x") == std::string_view::npos || line == where) {
      error += strCat('\n', trim(*line));
    } else if (const std::size_t at = line->find("the nearest allocation");
               at != std::string_view::npos) {
      error += strCat('\n', trim(line->substr(0, at)), " the nearest allocation");
    } else if (const std::size_t verb = line->find(" is "); verb != std::string_view::npos) {
      error += strCat("\nThe address", line->substr(verb));
    }
  }
  return error;
}

}  // namespace opdrift::cuda
