// Checks one program on a backend in Python, with the engine and no LibTorch.

#include <iostream>

#include "core/ir/parse.h"
#include "fuzz/engine/check.h"
#include "fuzz/engine/files.h"

int main(int argc, char** argv) {
  using namespace opdrift;
  if (argc != 3) return 2;
  Options options;
  applyOption(options, argv[2]);
  options.settle();
  Progress progress;
  Harness harness(options, progress);
  for (const Finding& finding : check(harness, Graph(parse(readFile(argv[1])))).findings)
    std::cout << finding.signature() << '\n';
  std::cout << harness.statistics().total().comparisons << " comparisons\n";
}
