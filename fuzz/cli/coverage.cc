// opdrift coverage.

#include <algorithm>
#include <iostream>
#include <sstream>

#include "core/backends/cuda/emulator_library.h"
#include "core/backends/cuda/source_lines.h"
#include "fuzz/cli/commands.h"
#include "fuzz/engine/log.h"
#include "fuzz/engine/sandbox.h"

namespace opdrift {
namespace {

// For each line that has code, whether any of it has run.
using Lines = std::map<int, bool>;

// A line is reached if a basic block that holds some of its code is.
std::map<std::string, Lines> linesOf(const emulator::Coverage& coverage,
                                     std::span<const std::uint8_t> reached) {
  std::vector<std::pair<std::uintptr_t, bool>> blocks;
  blocks.reserve(reached.size());
  for (std::size_t i = 0; i < reached.size(); ++i)
    blocks.emplace_back(coverage.blocks[i].address - coverage.libraryStart, reached[i] != 0);
  std::ranges::sort(blocks);
  std::map<std::string, Lines> files;
  cuda::forEachLine([&](const std::string& path, int line, std::uintptr_t code) {
    const auto next = std::ranges::upper_bound(blocks, std::pair(code, true));
    if (next != blocks.begin()) files[path][line] |= next[-1].second;
  });
  return files;
}

// Leaves the lines of kernels and of the functions that they call.
std::map<std::string, Lines> onDevice(const std::map<std::string, Lines>& files) {
  std::map<std::string, Lines> kept;
  std::istringstream rows(cuda::loadEmulator().manifest().deviceCode);
  std::string path;
  for (int first = 0, last = 0; rows >> path >> first >> last;) {
    const auto file = files.find(path);
    if (file != files.end())
      kept[path].insert(file->second.lower_bound(first), file->second.upper_bound(last));
  }
  return kept;
}

Index countReached(const Lines& lines) {
  return std::ranges::count(lines, true, &Lines::value_type::second);
}

// Such as "12-15, 40". Lines with no code do not break a range.
std::string rangesNotReached(const Lines& lines) {
  std::vector<std::string> ranges;
  for (auto line = lines.begin(); line != lines.end();) {
    const auto end = std::find_if(line, lines.end(),
                                  [&](const auto& other) { return other.second != line->second; });
    const int last = std::prev(end)->first;
    if (!line->second)
      ranges.push_back(last == line->first ? strCat(last) : strCat(line->first, '-', last));
    line = end;
  }
  return join(ranges, ", ");
}

std::string describe(std::string_view side, const Lines& lines) {
  if (lines.empty()) return {};
  const std::string missed = rangesNotReached(lines);
  return strCat("  ", side, ": ", countReached(lines), " of ", lines.size(), " lines reached",
                missed.empty() ? "" : "; never ", missed, '\n');
}

std::string shareOf(const std::map<std::string, Lines>& files) {
  Index reached = 0;
  Index total = 0;
  for (const auto& [path, lines] : files) {
    reached += countReached(lines);
    total += std::ssize(lines);
  }
  return strCat(reached, " of ", total, " lines (", percent(reached, total), ')');
}

}  // namespace

int listCoverage(const std::vector<std::string>& paths, Options options) {
  require(options.backends.empty() || options.isEmulated(), "coverage is of the backend ",
          cuda::kEmulatedDevice);
  options.backends = {strCat(cuda::kEmulatedDevice)};
  options.keepsKernelCoverage = true;
  options.settle();
  Sandbox sandbox(options);
  Index ran = 0;
  int status = kNothingNew;
  const std::vector<std::string> programs = expandFolders(paths);
  for (const std::string& path : programs) {
    try {
      const Verdict verdict = sandbox.check(loadProgram(path, options.generator));
      const std::string obstacle = verdict.skipped + verdict.unsupported;
      if (obstacle.empty()) {
        ++ran;
        continue;
      }
      // Any corpus has some of these, which the last line counts.
      if (std::ranges::count(paths, path) == 0) continue;
      logWarning(
          printable(strCat(path, " did not run to its end: ", split(obstacle, '\n').front())));
      status = worseStatus(status, kUnchecked);
    } catch (const BadInput& error) {
      logError(error.what());
      status = kBadInput;
    }
  }
  if (ran == 0) {
    logWarning("no program ran to its end");
    return worseStatus(status, kUnchecked);
  }
  std::map<std::string, Lines> files =
      linesOf(cuda::loadEmulator().coverage(), sandbox.blocksReached());
  std::erase_if(files, [](const auto& file) {
    return !file.first.ends_with(".cu") && !file.first.ends_with(".cuh");
  });
  std::map<std::string, Lines> device = onDevice(files);
  for (auto [path, host] : files) {
    const Lines& kernels = device[path];
    std::erase_if(host, [&](const auto& line) { return kernels.contains(line.first); });
    std::cout << printable(path) << '\n' << describe("device", kernels) << describe("host", host);
  }
  std::cout << '\n'
            << ran << " of " << programs.size() << " programs ran to their end. They reach "
            << shareOf(device) << " of the kernels' code, and " << shareOf(files)
            << " with the host's.\n";
  return status;
}

}  // namespace opdrift
