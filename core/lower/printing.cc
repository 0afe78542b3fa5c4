// What every printer of a lowered graph needs, in C++ or in a Python worker.

#include <algorithm>

#include "core/lower/lower.h"

namespace opdrift {

std::vector<std::string> tensorNames(const Graph& graph, const Lowered& lowered) {
  const std::vector<std::string> plain = plainNames(graph);
  std::vector<std::string> names(lowered.tensors);
  for (ValueId id = 0; id < std::ssize(plain); ++id) {
    const Lowered::Value& value = lowered.values[id];
    const std::string& name = plain[id];
    // An in-place call that needs no copy may leave its value in an earlier tensor.
    if (names[value.tensor.id].empty()) names[value.tensor.id] = name;
    for (std::size_t k = 0; k < value.laterResults.size(); ++k)
      names[value.laterResults[k].id] = strCat(name, '_', graph[id].op->laterResults[k].name);
    if (value.gradOutput) names[value.gradOutput.id] = "grad";
    for (int at = value.firstStep, others = 0; at < value.endOfBackward; ++at) {
      const Step& step = lowered.steps[at];
      for (int k = 0; k < step.results; ++k) {
        std::string& own = names[step.result.id + k];
        if (own.empty())
          own = strCat(name, '_', step.purpose.empty() ? strCat(others++) : step.purpose);
      }
    }
  }
  return names;
}

PythonCall inPython(const Step& step, bool namesOverload) {
  if (const auto* own = std::get_if<PythonCall>(&step.action)) return *own;
  if (const auto* seed = std::get_if<Step::Seed>(&step.action))
    return {"torch.manual_seed", {{"seed", seed->seed}}};
  const auto& call = std::get<AtenCall>(step.action);
  if (step.isSetUp) {
    const auto dtype = std::ranges::find(call.arguments, "dtype", &Argument::name);
    return {strCat("Tensor.", call.base()),
            {call.arguments.begin(), dtype},
            {dtype, call.arguments.end()}};
  }
  const bool hasOut = call.arguments.back().name == "out";
  // `self` cannot be a keyword, and tensors read best in a row.
  auto keywords = call.arguments.end() - (hasOut ? 1 : 0);
  while (keywords != call.arguments.begin() &&
         !std::holds_alternative<TensorRef>(keywords[-1].value) &&
         !std::holds_alternative<TensorList>(keywords[-1].value) && keywords[-1].name != "other")
    --keywords;
  return {strCat("torch.ops.aten.", namesOverload && !hasOut ? call.name : call.base()),
          {call.arguments.begin(), keywords},
          {keywords, call.arguments.end()}};
}

bool isStatement(const Step& step, const Lowered::Value& value) {
  const auto* call = std::get_if<AtenCall>(&step.action);
  const auto* python = std::get_if<PythonCall>(&step.action);
  if (python != nullptr || step.result == value.tensor) return step.results == 0;
  return step.results == 0 || (call != nullptr && call->base().ends_with('_'));
}

}  // namespace opdrift
