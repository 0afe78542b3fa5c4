// Semantic feedback: what a program asks of each operator, and how near it comes to a finding.
#pragma once

#include "fuzz/engine/harness.h"

namespace opdrift {

void countSemanticFeatures(const Graph& graph, const Verdict& verdict);

}  // namespace opdrift
