// The pictures on the page, as inline SVG.
#pragma once

#include "core/graph/graph.h"
#include "fuzz/report/markup.h"
#include "oracles/finding.h"

namespace opdrift {

void drawGraph(Markup parent, const Graph& graph, ValueId culprit);
void drawHeatMap(Markup parent, const Evidence& evidence);

}  // namespace opdrift
