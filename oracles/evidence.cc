#include "oracles/evidence.h"

#include <algorithm>

#include "oracles/chebyshev.h"

namespace opdrift {

constexpr Index kSmallTensor = 24;
constexpr std::size_t kMaxWrongSamples = 8;
constexpr Index kHeatMapRows = 16;
constexpr Index kHeatMapColumns = 48;

static void gatherEvidence(const ExpectedTensor& expected, const HostTensor& actual, Index worst,
                           const Precision& precision, WorstElement& into) {
  const Index elements = actual.type.elements();
  const Index columns = actual.type.rank() > 0 ? actual.type.size(-1) : 1;
  const Index rows = elements / columns;
  const Index cellRows = std::min(rows, kHeatMapRows);
  const Index cellColumns = std::min(columns, kHeatMapColumns);
  Evidence& evidence = into.evidence;
  evidence = {actual.type.shape, {}, std::vector(cellRows, Values(cellColumns, NAN))};
  double excess = 0;
  double allowed = 0;
  double scale = 0;
  for (Index i = 0; i < elements; ++i) {
    const Sample sample{i,
                        actual.values[i],
                        expected.value[i],
                        boundAt(expected, i, precision),
                        distanceAt(expected, i, actual.values[i], precision),
                        (expected.uncertainties[i] & uncertain::kMayBeNonFinite) != 0};
    double& cell =
        evidence.heatMap[i / columns * cellRows / rows][i % columns * cellColumns / columns];
    cell = std::fmax(cell, sample.distance);
    if (elements <= kSmallTensor || i == worst ||
        (sample.distance > 1 && evidence.samples.size() < kMaxWrongSamples))
      evidence.samples.push_back(sample);
    if (sample.distance > 1) into.allWrong.push_back(sample);
    scale = std::max(scale, finiteSize(sample.reference));
    excess += sample.actual - sample.reference;
    allowed += sample.bound;
    // A value that has moved is rounded where it lands.
    if (sample.distance > 1)
      allowed +=
          4 * precision.storeRoundoff * (finiteSize(sample.actual) + finiteSize(sample.reference));
  }
  into.scale = scale;
  const auto isFinite = [](double value) { return std::isfinite(value); };
  const bool mayOverflow = 2 * scale > precision.storeLargest && !std::isfinite(excess);
  if (std::ranges::all_of(expected.value, isFinite) && !mayOverflow)
    into.keepsSum = std::abs(excess) <= allowed;
}

WorstElement worstOf(const ExpectedTensor& expected, const HostTensor& actual,
                     const Comparison& comparison, const Precision& precision,
                     const std::string& backend) {
  const Index i = comparison.worst;
  WorstElement worst{coordinatesOf(i, actual.type.shape),
                     {{backend, actual.values[i]}},
                     expected.value[i],
                     boundAt(expected, i, precision),
                     comparison.distance,
                     comparison.wrong,
                     actual.type.elements()};
  gatherEvidence(expected, actual, i, precision, worst);
  return worst;
}

std::vector<Sample> wrongElements(const WorstElement& worst) {
  std::vector<Sample> wrong;
  std::ranges::copy_if(worst.allWrong.empty() ? worst.evidence.samples : worst.allWrong,
                       std::back_inserter(wrong), [](const Sample& s) { return s.distance > 1; });
  return wrong;
}

void keepOnly(WorstElement& worst, std::vector<Sample> wrong) {
  const Sample farthest = std::ranges::max(wrong, {}, &Sample::distance);
  worst.position = coordinatesOf(farthest.index, worst.evidence.shape);
  worst.values = {{worst.values.front().first, farthest.actual}};
  worst.reference = farthest.reference;
  worst.bound = farthest.bound;
  worst.distance = farthest.distance;
  worst.wrong = std::ssize(wrong);
  worst.evidence.equalInputElement.reset();
  worst.evidence.samples.clear();
  for (const Sample& sample : wrong) {
    if (sample.index == farthest.index || worst.evidence.samples.size() < kMaxWrongSamples)
      worst.evidence.samples.push_back(sample);
  }
  worst.allWrong = std::move(wrong);
}

std::optional<Index> findEqualInputElement(const Graph& graph, const Trace& trace, ValueId id,
                                           const ExpectedTensor& expected, Index worst,
                                           const Precision& precision) {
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
