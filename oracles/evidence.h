// Keeps enough of a wrong tensor to write a report about it.
#pragma once

#include "core/graph/graph.h"
#include "core/ir/trace.h"
#include "oracles/chebyshev.h"
#include "oracles/finding.h"

namespace opdrift {

WorstElement worstOf(const ExpectedTensor& expected, const HostTensor& actual,
                     const Comparison& comparison, const Precision& precision,
                     const std::string& backend);

// For the gradient of a node's first operand: see Evidence::twin.
std::optional<Index> findEqualInputElement(const Graph& graph, const Trace& trace, ValueId id,
                                           const ExpectedTensor& expected, Index worst,
                                           const Precision& precision);

// Of a finding that was stored, only those that its evidence kept.
std::vector<Sample> wrongElements(const WorstElement& worst);
// Makes it about these elements alone.
void keepOnly(WorstElement& worst, std::vector<Sample> wrong);

}  // namespace opdrift
