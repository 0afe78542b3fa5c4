// The pictures on the page, as inline SVG.
#pragma once

#include "core/graph/graph.h"
#include "oracles/finding.h"

namespace opdrift {

std::string escapeHtml(std::string_view text);

std::string drawGraph(const Graph& graph, ValueId culprit);
std::string drawHeatMap(const Evidence& evidence);

}  // namespace opdrift
