#include "oracles/merge.h"

#include <algorithm>

#include "core/numerics/bounded.h"
#include "oracles/hazards.h"
#include "oracles/per_node.h"

namespace opdrift {
namespace {

// Two backends may be wrong about one tensor in different ways.
bool isSameFault(const Finding& a, const Finding& b, const Trace& traceOfB) {
  if (a.kind != b.kind || a.node != b.node || a.part != b.part || a.operand != b.operand ||
      a.detail != b.detail || a.known != b.known || a.worst.has_value() != b.worst.has_value())
    return false;
  const HostTensor* tensor = a.worst ? tensorOf(traceOfB, b.node, b.part, b.operand) : nullptr;
  if (tensor == nullptr) return true;
  const double value = tensor->values[flatIndex(a.worst->position, tensor->type.shape)];
  return sameValue(value, a.actual()) || std::abs(value - a.actual()) <= 2 * a.worst->bound;
}

void addEmulation(Finding& finding, Runs runs) {
  const auto emulated =
      std::ranges::find_if(runs, [](const Run& each) { return each.trace.emulation.has_value(); });
  if (emulated == runs.end()) return;
  const Run& run = *emulated;
  if (!finding.emulation) finding.emulation.emplace();
  finding.emulation->multiprocessors = run.trace.emulation->multiprocessors;
  if (finding.backend == run.name() || std::ranges::count(finding.alsoWrong, run.name()) > 0)
    finding.kernels = kernelsOf(finding, *run.trace.emulation);
}

// What the other backends made of the worst element.
void addOtherValues(Finding& finding, Runs runs) {
  if (finding.node < 0 || !finding.worst) return;
  const auto tensorIn = [&](const Run& run) {
    return tensorOf(run.trace, finding.node, finding.part, finding.operand);
  };
  const HostTensor* own = tensorIn(runNamed(runs, finding.backend));
  auto& values = finding.worst->values;
  for (const Run& run : runs) {
    const HostTensor* tensor = tensorIn(run);
    if (own == nullptr || tensor == nullptr || tensor->type != own->type ||
        std::ranges::any_of(values, [&](const auto& each) { return each.first == run.name(); }))
      continue;
    values.emplace_back(run.name(),
                        tensor->values[flatIndex(finding.worst->position, own->type.shape)]);
  }
}

}  // namespace

std::vector<Finding> merged(std::vector<Finding> findings, Runs runs) {
  std::vector<Finding> distinct;
  for (Finding& finding : findings) {
    const Trace& trace = runNamed(runs, finding.backend).trace;
    const auto same = std::ranges::find_if(
        distinct, [&](const Finding& earlier) { return isSameFault(earlier, finding, trace); });
    if (same != distinct.end()) {
      same->alsoWrong.push_back(finding.backend);
    } else {
      distinct.push_back(std::move(finding));
    }
  }
  for (Finding& finding : distinct) {
    addOtherValues(finding, runs);
    addEmulation(finding, runs);
  }
  putNewFirst(distinct);
  return distinct;
}

}  // namespace opdrift
