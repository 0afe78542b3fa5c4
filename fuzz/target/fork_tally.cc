#include "fuzz/target/fork_tally.h"

#include <unistd.h>

#include "fuzz/engine/json_file.h"

namespace opdrift {

constexpr const char* kVariable = "FUZZ_OPS_FORK_TALLY";

ForkTally::ForkTally() { setenv(kVariable, folder_.path().c_str(), 1); }

Statistics ForkTally::total() const {
  Statistics total;
  for (const auto& file : entriesOf(folder_.path())) total.add(readJson(file, statisticsFromJson));
  return total;
}

bool ForkTally::report(const Statistics& statistics) {
  const char* folder = std::getenv(kVariable);
  if (folder != nullptr)
    writeFile(strCat(folder, '/', getpid(), ".json"), toJson(statistics).dump());
  return folder != nullptr;
}

}  // namespace opdrift
