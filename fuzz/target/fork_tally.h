// Under -fork, programs run only in child processes. Each leaves its statistics for the parent.
#pragma once

#include "fuzz/engine/files.h"
#include "oracles/statistics.h"

namespace opdrift {

class ForkTally {
 public:
  // In the parent.
  ForkTally();
  Statistics total() const;

  // Whether this process is such a child. If so, it has left these.
  static bool report(const Statistics& statistics);

 private:
  ScratchFolder folder_;
};

}  // namespace opdrift
