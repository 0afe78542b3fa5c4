// The output, loss and gradient oracles for a backend that fuses nodes, and so shows only the ends
// of a graph. A finding is attributed to the node at that end, until the graph has been narrowed.
#pragma once

#include "oracles/oracle.h"

namespace opdrift {

class GraphOutputsOracle : public Oracle {
 public:
  explicit GraphOutputsOracle(bool strict) : strict_(strict) {}

  // Finds the first wrong tensor of the first wrong stage.
  void judge(const Trial& trial, std::vector<Finding>& findings) override;

 private:
  bool strict_;
};

}  // namespace opdrift
