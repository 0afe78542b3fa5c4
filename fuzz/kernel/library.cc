// What python/opdrift/engine.py loads. Requests and replies are JSON, and tensors are float64.

#include <nlohmann/json.hpp>

#include "core/base/error.h"
#include "core/ir/edit.h"
#include "core/ir/print.h"
#include "core/reference/reference.h"
#include "fuzz/kernel/allowance.h"
#include "fuzz/kernel/lift.h"
#include "fuzz/kernel/sampler.h"
#include "fuzz/kernel/shrink.h"

using nlohmann::json;

namespace opdrift {

// NOLINTBEGIN(readability-identifier-naming,misc-use-internal-linkage): the JSON library finds
// these.
void to_json(json& out, DType dtype) { out = info(dtype).torchName; }
void to_json(json& out, const Input& input) { out = kernel::recipeOf(input); }
void from_json(const json& in, Input& input) { input = kernel::parseRecipe(in.get<std::string>()); }

void from_json(const json& in, DType& dtype) {
  const std::optional<DType> found = findDType(in.get<std::string>());
  if (!found) refuse("there is no dtype ", in.dump());
  dtype = *found;
}

namespace kernel {

NLOHMANN_JSON_SERIALIZE_ENUM(Domain::Kind, {{Domain::Kind::free, "free"},
                                            {Domain::Kind::bounded, "bounded"},
                                            {Domain::Kind::choices, "choices"},
                                            {Domain::Kind::distinct, "distinct"},
                                            {Domain::Kind::sorted, "sorted"},
                                            {Domain::Kind::offsets, "offsets"}})
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Size, name, example, least, most, step, choices)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Extent, size, factor, offset)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Call, sizes, dtype, operands, cotangents)

void from_json(const json& in, Domain& domain) {
  domain = {in.at("kind"), in.at("low"), in.at("high")};
  if (!in.at("highest").is_null()) domain.highest = in.at("highest").get<Extent>();
  // As text, since JSON has no infinity.
  for (const json& value : in.at("special"))
    domain.special.push_back(std::stod(value.get<std::string>()));
}

void from_json(const json& in, Parameter& parameter) {
  parameter = {in.at("name"),   in.at("dtype"),         in.at("shape"),
               in.at("domain"), in.at("requires_grad"), in.at("is_written")};
}

void from_json(const json& in, RecordedArgument& argument) {
  argument = {in.at("name"), {}, in.at("is_default")};
  const json& value = in.at("value");
  if (value.is_object()) argument.value = TensorType{value.at("dtype"), value.at("shape")};
  if (value.is_boolean()) argument.value = Literal(value.get<bool>());
  if (value.is_number_integer()) argument.value = Literal(value.get<Index>());
  if (value.is_number_float()) argument.value = Literal(value.get<double>());
  if (value.is_string()) argument.value = Literal(value.get<std::string>());
  if (!value.is_array()) return;
  require(std::ranges::all_of(value, &json::is_number), "a list holds numbers");
  const bool isWhole = std::ranges::all_of(value, &json::is_number_integer);
  argument.value = isWhole ? Literal(value.get<Shape>()) : Literal(value.get<Values>());
}

void from_json(const json& in, Signature& signature) {
  signature = {in.at("sizes"),           in.at("parameters"),      in.at("temporaries"),
               in.at("result_ranks"),    in.at("dtypes"),          in.at("varies_layouts"),
               in.at("varies_extremes"), in.at("draws_non_finite")};
}
// NOLINTEND(readability-identifier-naming,misc-use-internal-linkage)

namespace {

using Callback = int (*)(const char* call);

struct Request {
  json given;
  void* const* buffers;
  Callback callback;

  std::span<double> buffer(int number, Index count) const {
    return {static_cast<double*>(buffers[number]), static_cast<std::size_t>(count)};
  }

  Trial trial() const {
    return [this](const Call& call) {
      return static_cast<Outcome>(callback(json(call).dump().c_str()));
    };
  }

  // A cotangent's recipe is given the shape and the dtype of its result.
  Input input() const {
    Input input = given.at("recipe");
    if (!given.contains("shape")) return input;
    resize(input, given.at("shape"));
    input.type.dtype = given.at("dtype");
    checkContents(input.contents, input.type);
    return input;
  }
};

json describeTensor(const Request& request) {
  const Input input = request.input();
  const Placement placement = place(input.contents.layout, input.type.shape);
  return {{"recipe", input},
          {"dtype", input.type.dtype},
          {"shape", input.type.shape},
          {"stored_shape", storedShape(input.contents.layout, input.type.shape)},
          {"strides", placement.strides},
          {"offset", placement.offset},
          {"storage", placement.storageElements},
          {"requires_grad", input.requiresGrad}};
}

json fillTensor(const Request& request) {
  const Input input = request.input();
  std::ranges::copy(storedValues(input.contents, input.type),
                    request.buffer(0, input.storedCount()).begin());
  return {};
}

json judgeTensor(const Request& request) {
  const json& given = request.given;
  const Index count = given.at("count");
  const auto [comparison, bound] =
      judge({request.buffer(0, count), request.buffer(2, request.buffers[2] != nullptr ? count : 0),
             given.at("dtype"), given.at("operand_scale"), given.at("judges_non_finite")},
            request.buffer(1, count));
  return {{"distance", std::min(comparison.distance, 1e300)},
          {"worst", comparison.worst},
          {"wrong", comparison.wrong},
          {"excused", comparison.excused},
          {"is_blind", comparison.isBlind},
          {"bound", std::min(bound, 1e300)}};
}

std::optional<Graph> liftedCall(const Request& request) {
  return lift(request.given.at("name").get<std::string>(), request.given.at("arguments"));
}

json describeCall(const Request& request) {
  const std::optional<Graph> graph = liftedCall(request);
  if (!graph) return {};
  return {{"program", print(graph->program())}, {"shape", (*graph)[graph->lastNode()].type.shape}};
}

// The first buffer takes the result, and the others hold the operands.
json evaluateCall(const Request& request) {
  const Graph graph = liftedCall(request).value();
  const ValueId node = graph.lastNode();
  Trace trace;
  trace.entries.resize(graph.size());
  for (ValueId id = 0; id < node; ++id) {
    const std::span<double> values = request.buffer(id + 1, graph[id].type.elements());
    trace[id].value = std::make_shared<const HostTensor>(
        HostTensor{graph[id].type, {values.begin(), values.end()}});
  }
  ExpectedTensor buffer;
  const DType dtype = graph[node].boundOp->dtype;
  const Precision precision(isFloat(dtype) ? DType::f64 : dtype, false, false);
  std::ranges::copy(NodeReference(graph, trace, node, precision, buffer).result().value,
                    request.buffer(0, graph[node].type.elements()).begin());
  return {};
}

json answerAboutSearch(std::string_view what, const Request& request) {
  static thread_local std::map<Index, Sampler> samplers;
  const json& given = request.given;
  const Index id = given.at("search");
  if (what == "close") return samplers.erase(id);
  if (what == "open") {
    samplers.insert_or_assign(
        id, Sampler(given.at("signature"), given.at("seed"), given.at("seconds")));
    return {};
  }
  Sampler& sampler = samplers.at(id);
  const Signature& signature = sampler.signature();
  if (what == "draw") return sampler.draw(given.at("seconds"));
  if (what == "predict") return sampler.predictedSeconds(given.at("sizes"));
  if (what == "shrink") return shrink(signature, given.at("call"), request.trial());
  if (what == "needs") return needsOf(signature, given.at("call"), request.trial());
  if (what == "observe") {
    sampler.observe(given.at("compared"), given.at("seconds"));
    return {};
  }
  require(what == "repair", "there is no request ", quote(what));
  const std::optional<Call> call =
      signature.repaired(given.at("call").is_null()
                             ? signature.plainCall(signature.exampleSizes(), signature.dtypes[0])
                             : given.at("call").get<Call>());
  return call ? json(*call) : json();
}

json answer(std::string_view what, const Request& request) {
  if (what == "describe") return describeTensor(request);
  if (what == "fill") return fillTensor(request);
  if (what == "lift") return describeCall(request);
  if (what == "evaluate") return evaluateCall(request);
  if (what == "judge") return judgeTensor(request);
  return answerAboutSearch(what, request);
}

}  // namespace

// The reply lasts until the thread's next one.
extern "C" __attribute__((visibility("default"))) const char* opdriftAsk(const char* what,
                                                                         const char* request,
                                                                         void* const* buffers,
                                                                         Callback callback) {
  static thread_local std::string text;
  json reply;
  try {
    reply["value"] = answer(what, {json::parse(request), buffers, callback});
  } catch (const std::exception& error) {
    reply["error"] = error.what();
  }
  text = reply.dump(-1, ' ', false, json::error_handler_t::replace);
  return text.c_str();
}

}  // namespace kernel
}  // namespace opdrift
