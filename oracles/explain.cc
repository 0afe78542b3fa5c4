#include "oracles/explain.h"

#include <algorithm>
#include <sstream>

#include "core/graph/generic_call.h"
#include "core/ir/print.h"
#include "core/ops/generic/operators.h"
#include "oracles/crash.h"

namespace opdrift {
namespace {

constexpr std::size_t kLabelWidth = 13;
constexpr std::size_t kLongestMessage = 1000;

// Later lines are indented too, so that a backend's text can never pass for a line of ours.
std::string row(std::string_view label, std::string_view text) {
  const std::string padding(kLabelWidth - std::min(label.size(), kLabelWidth - 1), ' ');
  return strCat(label, padding, join(split(text, '\n'), '\n' + std::string(kLabelWidth, ' ')),
                '\n');
}

std::string describeWorst(WorstElement worst) {
  std::string out = row("Worst", strCat("element ", worst.position));
  std::ranges::sort(worst.values, {}, [](const auto& entry) { return entry.first; });
  for (const auto& [backend, value] : worst.values) out += row("  " + backend, formatReal(value));
  out += row("  reference", formatReal(worst.reference));
  if (worst.bound == 0) return out + row("  bound", "0, as this value is exact");
  return out + row("  bound", strCat(roughly(worst.bound), ", and the distance is ",
                                     roughly(worst.distance), " times that"));
}

std::string describeDistances(const EndToEnd& distances) {
  std::vector<std::string> parts;
  if (distances.output) parts.push_back("output " + roughly(*distances.output));
  if (distances.loss) parts.push_back("loss " + roughly(*distances.loss));
  if (distances.gradient) parts.push_back("gradients " + roughly(*distances.gradient));
  if (parts.empty()) return {};
  return row("End to end",
             strCat("Chebyshev distance between ", distances.between, ": ", join(parts, ", ")));
}

}  // namespace

std::string roughly(double value) {
  std::ostringstream out;
  out.precision(3);
  out << value;
  return out.str();
}

std::string describePart(const Finding& finding, const Graph& graph) {
  const Program& program = graph.program();
  const std::string& name = program[finding.node].name;
  if (graph[finding.node].isGeneric()) {
    if (const GenericCalls calls = genericCallsOf(graph); calls.isSequence()) {
      std::vector<ValueId> tensors = calls.inputs;
      tensors.insert(tensors.end(), calls.nodes.begin(), calls.nodes.end());
      return strCat("the final state of ",
                    finding.worst ? program[tensors.at(finding.operand)].name : "all tensors");
    }
    const std::string_view order = finding.detail == kSecondDetail ? "second " : "";
    if (finding.kind == FindingKind::gradient)
      return strCat("the ", order, "derivative of ", name, " in reverse mode, along one direction");
    if (finding.against == Against::definition)
      return strCat("equation ", finding.operand, " that defines ", name);
    return strCat(finding.kind == FindingKind::tangent
                      ? strCat("the ", order, "derivative in forward mode of ")
                      : "",
                  "result ", finding.operand, " of ", name);
  }
  if (finding.part == TensorRole::result)
    return (finding.kind == FindingKind::loss ? "the loss " : "the result ") + name;
  if (finding.part == TensorRole::laterResult)
    return strCat("the ", graph[finding.node].op->laterResults.at(finding.operand).name, " of ",
                  name);
  if (finding.part == TensorRole::totalGradient) return "the summed gradient of " + name;
  return "the gradient of " + program[graph.operandIds(finding.node)[finding.operand]].name;
}

std::string_view describeWitness(const Finding& finding) {
  // In the order of Against.
  constexpr std::array<std::string_view, 5> kWitnesses{
      "the float64 reference", "the plain call", "the same call in float64",
      "what the definition requires", "finite differences"};
  return kWitnesses[static_cast<std::size_t>(finding.against)];
}

static bool isCudaOnly(const Finding& finding) {
  const GenericOperator* op = findGenericOperator(finding.op);
  return op != nullptr && op->needsCuda();
}

std::string describeSides(const Finding& finding) {
  if (finding.mayBeOfEmulation())
    return "cuda is wrong, but that may come from the emulation and not from PyTorch";
  if (finding.against == Against::plain && finding.backend == "cuda" && !finding.endsRun() &&
      !isCudaOnly(finding))
    return "cuda differs from cpu, and no reference says which is wrong";
  if (!finding.alsoWrong.empty()) {
    return strCat(finding.backend, " and ", join(finding.alsoWrong, " and "),
                  " are wrong: they share the fault");
  }
  return strCat(
      finding.backend, " is wrong",
      finding.right.empty() ? "" : strCat("; ", join(finding.right, " and "), " is right"));
}

std::string explain(const Finding& finding, const Graph& graph, const KnownIssue* issue) {
  std::string out = row(finding.known.empty() ? "Finding" : "Known issue", finding.signature());
  const OpDef* outer = finding.node >= 0 ? graph[finding.node].op : nullptr;
  const bool isInner =
      outer != nullptr && outer->name != finding.op && finding.part != TensorRole::totalGradient;
  out +=
      row("Operator", isInner ? strCat(finding.op, ", which ", outer->name, " calls") : finding.op);
  if (finding.node >= 0) out += row("Node", printStatement(graph.program(), finding.node));
  out += row("Side", describeSides(finding));
  const std::string message = printable(finding.message.substr(0, kLongestMessage));
  if (finding.endsRun()) {
    out += row("What", message);
  } else if (finding.worst && message.empty()) {
    out += row("What",
               strCat(describePart(finding, graph), ": ", finding.worst->wrong, " of ",
                      finding.worst->elements, " elements differ from ", describeWitness(finding)));
  } else {
    out += row("What", strCat(describePart(finding, graph), ": ", message));
  }
  for (const std::string& kernel : finding.kernels)
    out += row("Kernel", printable(kernel.substr(0, kLongestMessage)));
  if (finding.isEmulated()) {
    out += row("Emulated", kEmulatedNotice);
    for (const std::string& note : finding.emulation->notes) out += row("Note", printable(note));
    for (const std::string& uncertain : finding.emulation->uncertainties)
      out += row("Doubt", printable(uncertain));
  }
  if (finding.worst) out += describeWorst(*finding.worst);
  if (finding.endToEnd) out += describeDistances(*finding.endToEnd);
  if (issue != nullptr)
    out +=
        row("Cause", printable(trim(strCat(issue->id, ": ", issue->cause, '\n', issue->upstream))));
  return out;
}

}  // namespace opdrift
