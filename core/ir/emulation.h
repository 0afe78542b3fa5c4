// What a run on the emulated GPU is asked to vary, and what it saw.
#pragma once

#include <vector>

#include "core/ir/program.h"
#include "emulator/launch_site.h"

namespace opdrift {

// The kernels of one node, forward or backward.
struct Pass {
  ValueId node = -1;
  bool isBackward = false;

  bool operator==(const Pass&) const = default;
};

// A change that a sound kernel's result survives.
enum class Variation : std::uint8_t {
  none,
  // These four apply to one pass, so that its operands stay the same.
  reversed,
  interleaved,
  roundedUp,
  roundedDown,
  // New memory holds this in place of NaN.
  zeroFilled,
  largeFilled,
  fullSize,  // As many multiprocessors as an A100.
};

struct Emulation {
  static constexpr int kFullSize = 108;

  struct Event {
    enum class Kind : std::uint8_t { launch, race, unwrittenRead, fault };

    Kind kind;
    Pass pass;
    emulator::LaunchSite site;
    bool inSharedMemory = false;
    std::uintptr_t code = 0;  // Of the access, within the emulator's library.
  };

  Variation variation = Variation::none;
  Pass varied;
  // If not 0: a run with a launch of n times so many threads goes on only once in n times.
  double threadBudget = 0;
  bool wasOverBudget = false;
  int multiprocessors = 0;
  std::vector<Event> events;
};

}  // namespace opdrift
