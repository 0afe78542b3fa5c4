// opdrift coverage.

#include <algorithm>
#include <iomanip>
#include <iostream>

#include "core/cuda/emulator_library.h"
#include "core/cuda/source_lines.h"
#include "fuzz/log.h"
#include "fuzz/tool/commands.h"
#include "fuzz/tool/sandbox.h"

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

// Such as "12-15, 40". Lines with no code do not break a range.
std::string rangesNotReached(const Lines& lines) {
  std::vector<std::string> ranges;
  for (auto line = lines.begin(); line != lines.end();) {
    const auto end = std::find_if(line, lines.end(),
                                  [&](const auto& other) { return other.second != line->second; });
    const int last = std::prev(end)->first;
    if (!line->second)
      ranges.push_back(last == line->first ? cat(last) : cat(line->first, '-', last));
    line = end;
  }
  return join(ranges, ", ");
}

}  // namespace

int listCoverage(const std::vector<std::string>& paths, Options options) {
  require(options.backends.empty() || options.isEmulated(), "coverage is of the backend ",
          cuda::kEmulatedDevice);
  options.backends = {cat(cuda::kEmulatedDevice)};
  options.keepsKernelCoverage = true;
  options.settle();
  Sandbox sandbox(options);
  Index ran = 0;
  const std::vector<std::string> programs = expandFolders(paths);
  for (const std::string& path : programs) {
    try {
      ran += sandbox.check(loadProgram(path, options)).skipped.empty() ? 1 : 0;
    } catch (const BadInput& error) {
      logWarning(error.what());
    }
  }
  require(ran > 0, "no program ran");
  Index reached = 0;
  Index total = 0;
  for (const auto& [path, lines] :
       linesOf(cuda::loadEmulator().coverage(), sandbox.blocksReached())) {
    if (!path.ends_with(".cu") && !path.ends_with(".cuh")) continue;
    const Index own = std::ranges::count(lines, true, &Lines::value_type::second);
    reached += own;
    total += std::ssize(lines);
    std::cout << printable(path) << ": " << own << " of " << lines.size() << " lines reached"
              << (own < std::ssize(lines) ? "; never " + rangesNotReached(lines) : "") << '\n';
  }
  std::cout << '\n'
            << ran << " of " << programs.size() << " programs ran, and reached " << reached
            << " of " << total << " lines (" << percent(reached, total) << ").\n";
  return kNothingNew;
}

}  // namespace opdrift
