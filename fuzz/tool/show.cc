#include <iostream>

#include "core/ir/print.h"
#include "fuzz/tool/commands.h"

namespace opdrift {

int show(const std::string& path, const Options& options) {
  std::cout << print(loadProgram(path, options.selection, OtherNames::mayBeRaw).program());
  return kNothingNew;
}

}  // namespace opdrift
