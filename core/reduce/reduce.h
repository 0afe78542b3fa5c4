// Shrinks a program for as long as a predicate holds. It knows nothing of what the predicate tests.
#pragma once

#include <functional>

#include "core/graph/graph.h"

namespace opdrift {

// The node that is to blame, if the program still shows the fault. -1 if no node can be named.
using Predicate = std::function<std::optional<ValueId>(const Graph&)>;

struct Candidate {
  Graph graph;
  ValueId culprit = -1;
};

// Runs every pass until none makes the program simpler, or `shouldStop` says so.
Candidate reduce(Candidate specimen, const Predicate& holds,
                 const std::function<bool()>& shouldStop);

}  // namespace opdrift
