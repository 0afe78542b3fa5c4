// Oracles that need no reference. A generic call is made plainly on the CPU, and that is held
// against the operator's definition, against float64, and against the call as the program wrote it:
// on its device, with its layouts, variant and threads, in a batch, or on the meta device.
#pragma once

#include "oracles/oracle.h"

namespace opdrift {

class ConsistencyOracle : public Oracle {
 public:
  explicit ConsistencyOracle(bool strict) : strict_(strict) {}

  void judge(const Trial& trial, std::vector<Finding>& findings) override;

 private:
  bool strict_;
};

}  // namespace opdrift
