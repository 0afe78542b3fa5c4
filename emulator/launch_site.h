// Apart from emulator.h, because every kernel is compiled again when this file changes.
#pragma once

namespace opdrift::emulator {

struct LaunchSite {
  const char* kernel;
  const char* file;
  int line;
  const char* unit;        // The .cu file, where `file` is a header.
  bool isStandIn = false;  // Our own code, in place of the library that `kernel` names.
};

}  // namespace opdrift::emulator
