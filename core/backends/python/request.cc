#include "core/backends/python/request.h"

#include <nlohmann/json.hpp>

#include "core/graph/generic_call.h"
#include "core/lower/generic_call.h"
#include "core/lower/lower.h"
#include "core/ops/attributes.h"
#include "core/ops/generic/schema.h"

namespace opdrift::python {
namespace {

using nlohmann::json;
using Names = std::vector<std::string>;

template <class Visit>
void forEachGiven(const Graph& graph, Visit visit) {
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (const Input* input = graph.program()[id].input()) visit(*input, id, false);
  }
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (const auto& cotangent = graph.program()[id].cotangent) visit(*cotangent, id, true);
  }
}

// JSON has no NaN or infinity.
json realOf(double value) {
  return std::isfinite(value) ? json(value) : json{{"real", formatReal(value)}};
}

template <class Variant>
json valueOf(const Variant& given, const Names& names) {
  const auto encode = [&]<class Value>(const Value& value) -> json {
    if constexpr (std::is_same_v<Value, std::monostate> || std::is_same_v<Value, From>) {
      return nullptr;
    } else if constexpr (std::is_same_v<Value, TensorRef>) {
      return {{"tensor", names[value.id]}};
    } else if constexpr (std::is_same_v<Value, TensorList>) {
      json list = json::array();
      for (const TensorRef each : value.tensors)
        list.push_back(each ? json(names[each.id]) : json());
      return {{"tensors", std::move(list)}, {"parts", value.parts}};
    } else if constexpr (std::is_same_v<Value, OutputMask>) {
      return {{"mask", value.gradients}};
    } else if constexpr (std::is_same_v<Value, DType>) {
      return {{"dtype", info(value).torchName}};
    } else if constexpr (std::is_same_v<Value, double>) {
      return realOf(value);
    } else if constexpr (std::is_same_v<Value, Values>) {
      json list = json::array();
      for (const double each : value) list.push_back(realOf(each));
      return list;
    } else {
      return value;
    }
  };
  return std::visit(encode, given);
}

json callOf(const PythonCall& call, json results, const Names& names) {
  json arguments = json::array();
  for (const Arguments* some : {&call.positional, &call.keywords}) {
    for (const Argument& each : *some) {
      const auto* word = std::get_if<std::string>(&each.value);
      const bool isAttribute = word != nullptr && isTorchAttribute(each.name);
      arguments.push_back(json::array(
          {each.name, isAttribute ? json{{"dtype", *word}} : valueOf(each.value, names)}));
    }
  }
  return json::array(
      {call.function, std::move(arguments), call.positional.size(), std::move(results)});
}

json callOf(const Step& step, const Lowered::Value& value, const Names& names) {
  json results = json::array();
  for (int k = 0; k < step.results && !isStatement(step, value); ++k)
    results.push_back(names[step.result.id + k]);
  return callOf(inPython(step, false), std::move(results), names);
}

json nodeOf(const Graph& graph, const Lowered& lowered, ValueId id, const Names& names) {
  const Lowered::Value& value = lowered.values[id];
  const CallOptions& call = graph.callOptionsOf(id);
  json node{{"node", id},
            {"op", graph[id].op->name},
            {"operands", graph.operandIds(id)},
            {"via", kCallVariantNames[static_cast<std::size_t>(call.via)]},
            {"within", kControlFlowNames[static_cast<std::size_t>(call.within)]},
            {"tensor", names[value.tensor.id]}};
  json& calls = node["calls"];
  for (const Step& step : lowered.forwardOf(id)) calls.push_back(callOf(step, value, names));
  for (const TensorRef each : value.laterResults) node["later_results"].push_back(names[each.id]);
  for (const int k : value.aliasedOperands)
    node["aliases"].push_back(json::array({k, names[value.operands[k].id]}));
  if (graph.probesForLeaks(id)) {
    node["leak_probe"] =
        json::array({LeakProbe::kNames[static_cast<std::size_t>(call.ask.of)], call.ask.name});
  }
  return node;
}

json attributesOf(const BoundOp& op) {
  json all = json::object();
  for (const Field& field : const_cast<BoundOp&>(op).fields())  // Only read.
    all[std::string(field.name)] = valueOf(opdrift::valueOf(field), {});
  return all;
}

}  // namespace

json toJson(const Spec& spec) {
  return {{"name", spec.name},
          {"file", spec.file},
          {"device", spec.device},
          {"command", spec.command},
          {"imports", spec.imports}};
}

json programFor(const Graph& graph, const Description& backend) {
  using Copies = LoweringOptions::Copies;
  const bool isEager = backend.info.exposesIntermediates;
  const Lowered lowered =
      lower(graph, {.copies = isEager ? Copies::unlessSpareInput : Copies::unlessPrivate,
                    .usesPythonApi = backend.info.usesTorch,
                    .isPortable = true,
                    .readsGradientOf = [&](Use /*use*/) { return isEager; }});
  const Names plain = plainNames(graph);
  const Names names = tensorNames(graph, lowered);
  json program{{"threads", graph.threads()}};
  for (const char* key : {"inputs", "outputs", "reached", "cotangents", "nodes"})
    program[key] = json::array();
  for (ValueId id = 0; id < graph.size(); ++id) {
    const TensorType& type = graph[id].type;
    program["values"].push_back(json::array({plain[id], info(type.dtype).torchName, type.shape}));
    if (graph.isEnd(id)) program["outputs"].push_back(id);
    if (lowered.reached[id]) program["reached"].push_back(id);
    if (graph[id].op == nullptr) continue;
    json& node = program["nodes"].emplace_back(nodeOf(graph, lowered, id, names));
    if (!backend.info.usesTorch) node["attributes"] = attributesOf(*graph[id].boundOp);
  }
  Index start = 0;
  forEachGiven(graph, [&](const Input& input, ValueId id, bool isCotangent) {
    const Layout& layout = input.contents.layout;
    const Placement placement = place(layout, input.type.shape);
    program[isCotangent ? "cotangents" : "inputs"].push_back(id);
    const Index length = layout == Layout{} ? input.type.elements() : placement.storageElements;
    program["buffers"].push_back(
        json::array({start, length, layout == Layout{} ? json() : json(placement.strides),
                     placement.offset, input.requiresGrad}));
    start += length;
  });
  return program;
}

json experimentFor(const Graph& graph, const Experiment& experiment, const Description& backend,
                   std::string& buffers) {
  constexpr std::array kStyles{"as_written", "eager", "plain", "plain", "meta", "decomposed"};
  constexpr std::array kTransforms{"forward", "reverse", "vmap"};
  const CallStyle style = experiment.style;
  const std::string device =
      style == CallStyle::meta ? "meta" : (keepsLayouts(style) ? backend.info.device : "cpu");
  const LoweredCall lowered = lowerGenericCalls(graph, style, device);
  const Names names = tensorNames(lowered);
  json request{{"style", kStyles[static_cast<std::size_t>(style)]},
               {"device", device},
               {"random", lowered.isRandom},
               {"written", lowered.isWritten},
               {"varied", genericCallsOf(graph).varied},
               {"sequence", genericCallsOf(graph).isSequence()},
               {"identities", lowered.identities.size()},
               {"transforms", json::array()}};
  for (const Transform each : experiment.transforms)
    request["transforms"].push_back(kTransforms[static_cast<std::size_t>(each)]);
  for (const LoweredCall::Line& line : lowered.lines) {
    const auto first = names.begin() + line.result.id;
    PythonCall call = inPython(line.call, backend.info.exposesIntermediates);
    if (line.isOwn && style == CallStyle::decomposed)
      call.function = strCat("decomposed(", call.function, ')');
    request["calls"].push_back(
        callOf(call, line.results > 0 ? Names(first, first + line.results) : Names{"y"}, names));
    if (line.results == 0) request["returned"].push_back("y");
  }
  for (const auto* some : {&lowered.results, &lowered.identities}) {
    for (const TensorRef each : *some) request["returned"].push_back(names[each.id]);
  }
  Graph operands;
  Trace values;
  for (const OperandPlacement& place : placeOperands(graph, experiment)) {
    const SharedTensor& value =
        values.entries.emplace_back(Trace::Entry{experiment.operands[operands.size()]}).value;
    operands.add({"", Input{value->type, {.layout = place.layout}}});
    request["same_as"].push_back(place.sameAs);
  }
  request["program"] = programFor(operands, backend);
  request["program"]["threads"] = style == CallStyle::asWritten ? graph.threads() : 1;
  buffers = buffersOf(operands, values);
  return request;
}

std::string buffersOf(const Graph& graph, const Trace& start) {
  std::string bytes;
  const auto append = [&](const Values& values) {
    bytes.append(reinterpret_cast<const char*>(values.data()), values.size() * sizeof(double));
  };
  forEachGiven(graph, [&](const Input& input, ValueId id, bool isCotangent) {
    const Values& values = (isCotangent ? start[id].cotangent : start[id].value)->values;
    if (input.contents.layout == Layout{}) return append(values);
    const Placement placement = place(input.contents.layout, input.type.shape);
    Values storage(placement.storageElements, gapValue(input.type.dtype));
    forEachOffset(input.type.shape, placement.strides, [&](Index flat, Index offset) {
      storage[placement.offset + offset] = values[flat];
    });
    append(storage);
  });
  return bytes;
}

}  // namespace opdrift::python
