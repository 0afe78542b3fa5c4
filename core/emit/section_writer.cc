#include "core/emit/section_writer.h"

#include <algorithm>

namespace opdrift {
namespace {

std::vector<ValueId> valuesWhere(const Graph& graph, const std::function<bool(ValueId)>& holds) {
  std::vector<ValueId> ids;
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (holds(id)) ids.push_back(id);
  }
  return ids;
}

std::unique_ptr<SectionWriter> writerFor(const Graph& graph, const Check& check,
                                         const Target& target) {
  if (!target.fuses()) return eagerWriter(graph, check, target);
  return (target.usesTorch() ? modelWriter : jittorWriter)(graph, check, target);
}

std::string obstacleInJittor(const Graph& graph, ValueId id) {
  const TensorType& type = graph[id].type;
  const bool isLabel = graph[id].op == nullptr && type.dtype == DType::i64 &&
                       !graph[id].uses.empty() && graph[graph[id].uses[0].node].op->isLoss();
  if (type.elements() == 0 || (type.dtype != DType::f32 && !isLabel))
    return "Jittor is given only float32, and nothing empty";
  if (graph[id].op == nullptr) return {};
  const Node& node = *graph.program()[id].node();
  const std::vector<std::string> names(node.operands.size());
  const bool isSpelt = node.callOptions.via != CallVariant::detached &&
                       node.callOptions.via != CallVariant::out &&
                       !graph[id].boundOp->jittor(names, graph.operandsOf(node)).empty();
  return isSpelt ? "" : "Jittor has no such call";
}

}  // namespace

void SectionWriter::writeInputs() {
  for (const ValueId id : inputs()) writeTensor(nameOf(id), *graph().program()[id].input());
  for (ValueId id = 0; id < graph().size() && !target().isOnnx(); ++id) {
    if (const auto& cotangent = graph().program()[id].cotangent)
      writeTensor("grad_" + nameOf(id), *cotangent);
  }
}

std::vector<ValueId> SectionWriter::inputs() const {
  return valuesWhere(graph(), [&](ValueId id) { return graph()[id].op == nullptr; });
}

std::vector<ValueId> SectionWriter::ends() const {
  return valuesWhere(graph(), [&](ValueId id) { return graph().isEnd(id); });
}

std::vector<ValueId> SectionWriter::leaves() const {
  const std::vector<bool> reached = graph().reachedByBackward();
  return valuesWhere(graph(), [&](ValueId id) { return graph()[id].op == nullptr && reached[id]; });
}

std::vector<std::string> SectionWriter::namesOf(const std::vector<ValueId>& ids) const {
  std::vector<std::string> names;
  names.reserve(ids.size());
  for (const ValueId id : ids) names.push_back(nameOf(id));
  return names;
}

std::vector<Section::Reading> SectionWriter::readingsOfEnds(bool withGradients) const {
  std::vector<Section::Reading> readings;
  for (int i = 0; const ValueId id : ends())
    readings.push_back({strCat("outputs[", i++, ']'), Aim::result, id});
  if (!withGradients) return readings;
  for (int i = 0; const ValueId id : leaves()) {
    const Use use = graph().firstUseWithGradient(id);
    readings.push_back({strCat("grads[", i, ']'), Aim::gradient, id});
    readings.push_back({strCat("grads[", i++, ']'), Aim::operandGradient, use.node, use.operand});
  }
  return readings;
}

std::string obstacleTo(const Graph& graph, const Target& target) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (std::string why = target.usesTorch() ? "" : obstacleInJittor(graph, id); !why.empty())
      return why;
    if (graph[id].op == nullptr) continue;
    const CallOptions& callOptions = graph.callOptionsOf(id);
    if (callOptions.isInvalid() || callOptions.via == CallVariant::backward ||
        callOptions.leadingZeroRows > 0)
      return "only the linked LibTorch is called in this way";
    if (target.fuses() &&
        (callOptions.via == CallVariant::out || graph[id].boundOp->needsEagerMode()))
      return "a compiler is given no out= tensor, random operator or tensor in parts";
    if (target.isOnnx() && graph.isEnd(id) && graph[id].type.dtype == DType::bf16)
      return "NumPy cannot carry a bfloat16 result";
  }
  return {};
}

std::vector<Section> emitSections(const Graph& graph, const Target& target, bool withWitness) {
  const Check check{.onCuda = target.cudaDevice.has_value()};
  std::vector<Section> sections = writerFor(graph, check, target)->sections();
  if (!withWitness)
    std::erase_if(sections,
                  [](const Section& section) { return section.stage == kEvaluatorStage; });
  return sections;
}

std::string emitPython(const Graph& graph, const Check& check, const Target& target,
                       std::string_view stage) {
  if (!target.fuses()) return PythonWriter(graph, check, &target).script();
  const std::unique_ptr<SectionWriter> writer = writerFor(graph, check, target);
  // Only the runtime's values are judged, whoever is to blame for them.
  if (target.isOnnx() && stage != kEagerStage) stage = kRuntimeStage;
  std::vector<Section> sections = writer->sections();
  while (!sections.empty() && sections.back().stage != stage) sections.pop_back();
  std::string script;
  for (const Section& section : sections) script += section.code;
  if (sections.empty() || check.target == Check::Target::none) return script;
  for (const Section::Reading& reading : sections.back().readings) {
    if (reading.target == check.target && reading.node == check.node &&
        reading.operand == check.operand)
      return script + writer->checkOf(reading.expression);
  }
  return script;
}

}  // namespace opdrift
