// The arguments of fuzz_ops. Ours have two dashes, and libFuzzer's have one.
#pragma once

#include "fuzz/engine/options.h"

namespace opdrift {

struct CommandLine {
  Options options;
  bool minimizes = false;
  bool forks = false;
  // Whether libFuzzer is to merge or minimise, and checking is not what was asked.
  bool onlyTends = false;
  std::vector<std::string> files;  // To be run one by one.
  std::vector<std::string> folders;
  std::string recordFile;
  // Set by opdrift fuzz, for its workers.
  std::string campaign;
  int worker = 0;
  double replaySeconds = 0;

  std::string fileToLocate;  // Set by fuzz_ops, for a copy of itself.
};

// Throws BadInput. Prints the help and exits on --help.
CommandLine readCommandLine(const std::vector<std::string_view>& arguments);

}  // namespace opdrift
