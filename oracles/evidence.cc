#include "oracles/evidence.h"

#include <algorithm>

#include "oracles/chebyshev.h"

namespace opdrift {

constexpr Index kSmallTensor = 24;
constexpr std::size_t kMostWrongSamples = 8;
constexpr Index kHeatMapRows = 16;
constexpr Index kHeatMapColumns = 48;

static Evidence gatherEvidence(const Estimate& expected, const HostTensor& actual, Index worst,
                               const Precision& precision) {
  const Index elements = actual.type.elements();
  const Index columns = actual.type.rank() > 0 ? actual.type.size(-1) : 1;
  const Index rows = elements / columns;
  const Index cellRows = std::min(rows, kHeatMapRows);
  const Index cellColumns = std::min(columns, kHeatMapColumns);
  Evidence evidence{actual.type.shape, {}, std::vector(cellRows, Values(cellColumns, NAN))};
  for (Index i = 0; i < elements; ++i) {
    const double distance = distanceAt(expected, i, actual.values[i], precision);
    double& cell =
        evidence.heatMap[i / columns * cellRows / rows][i % columns * cellColumns / columns];
    cell = std::fmax(cell, distance);
    if (elements <= kSmallTensor || i == worst ||
        (distance > 1 && evidence.samples.size() < kMostWrongSamples)) {
      evidence.samples.push_back({i, actual.values[i], expected.value[i],
                                  boundAt(expected, i, precision), distance,
                                  (expected.doubts[i] & doubt::kMayBeNonFinite) != 0});
    }
  }
  return evidence;
}

WorstElement worstOf(const Estimate& expected, const HostTensor& actual,
                     const Comparison& comparison, const Precision& precision,
                     const std::string& backend) {
  const Index i = comparison.worst;
  return {coordinatesOf(i, actual.type.shape),
          {{backend, actual.values[i]}},
          expected.value[i],
          boundAt(expected, i, precision),
          comparison.distance,
          comparison.wrong,
          actual.type.elements(),
          gatherEvidence(expected, actual, i, precision)};
}

std::optional<Index> findTwin(const Graph& graph, const Trace& trace, ValueId id,
                              const Estimate& expected, Index worst, const Precision& precision) {
  if (graph[id].op->family != "activation" || graph[id].type != graph[graph.operandIds(id)[0]].type)
    return std::nullopt;
  const Values& x = trace[graph.operandIds(id)[0]].value->values;
  const Values& cotangent = trace[id].gradient->values;
  const Values& actual = trace[id].operandGradients[0]->values;
  if (x[worst] != 0 && !std::isnan(x[worst])) return std::nullopt;
  for (Index i = 0; i < std::ssize(x); ++i) {
    if (sameValue(x[i], x[worst]) && sameValue(cotangent[i], cotangent[worst]) &&
        sameValue(expected.value[i], expected.value[worst]) &&
        distanceAt(expected, i, actual[i], precision) <= 1) {
      return i;
    }
  }
  return std::nullopt;
}

}  // namespace opdrift
