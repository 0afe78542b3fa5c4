// Conditions of a known issue on a node's tensors, written as "weight|bias: sliced|expanded".
// docs/known-issues.md lists the words.
#pragma once

#include "core/ir/trace.h"
#include "core/ops/graph.h"
#include "oracles/finding.h"

namespace opdrift {

// It holds if any of these tensors has any of these properties.
struct Fact {
  std::vector<std::string> tensors;
  std::vector<std::string> properties;
};

// Throws BadInput, naming the nearest valid word.
Fact parseFact(std::string_view text, const Operator& op);

// With no trace, what is known only once the program has run is taken to hold. `finding` may be
// null then too.
bool holds(const Fact& fact, const Graph& graph, ValueId id, const Trace* trace,
           const Finding* finding);

// Whether it names an element that only a finding has.
bool isOneValue(std::string_view tensor);

}  // namespace opdrift
