#include "oracles/corrupt.h"

namespace opdrift {

static void corrupt(SharedTensor& tensor) {
  if (!tensor) return;
  HostTensor wrong = *tensor;
  const DType dtype = wrong.type.dtype;
  for (double& value : wrong.values) {
    if (!isFloat(dtype)) {
      value = value == 0 ? 1 : 0;
    } else {
      value = std::isfinite(value) ? roundTo(dtype, -value - std::copysign(1, value)) : 1;
    }
  }
  tensor = std::make_shared<const HostTensor>(std::move(wrong));
}

void corrupt(const Graph& graph, TensorRole part, Trace& trace) {
  Trace::Entry& entry = trace[graph.lastNode()];
  corrupt(part == TensorRole::result ? entry.value : entry.operandGradients[0]);
}

void corrupt(Observation& observation) {
  for (SharedTensor& result : observation.results) corrupt(result);
}

}  // namespace opdrift
