#include <iostream>

#include "core/ir/print.h"
#include "fuzz/cli/commands.h"

namespace opdrift {

int show(const std::string& path, const Options& options) {
  std::cout << print(loadProgram(path, options.generator, OtherNames::mayBeRaw).program());
  return kNothingNew;
}

}  // namespace opdrift
