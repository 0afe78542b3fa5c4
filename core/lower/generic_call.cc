#include "core/lower/generic_call.h"

#include <algorithm>

#include "core/graph/generic_call.h"
#include "core/lower/defining_properties.h"
#include "core/ops/generic/operators.h"

namespace opdrift {
namespace {

class Lowering {
 public:
  // `operands` are the tensors that stand for the node's.
  Lowering(const Graph& graph, ValueId id, CallStyle style, std::string_view device,
           std::vector<TensorRef> operands, LoweredCall& out)
      : graph_(graph),
        node_(*graph.program()[id].node()),
        overload_(*graph[id].overload),
        constraints_(graph[id].op->generic->constraints),
        style_(style),
        device_(device),
        operands_(std::move(operands)),
        out_(out) {}

  TensorRef addInSequence() {
    AtenCall call = functionalCall();
    if (node_.callOptions.via == CallVariant::inPlace) call.name = overload_.inPlace->fullName();
    return out_.add(std::move(call));
  }

  void addAlone() {
    AtenCall call = functionalCall();
    const CallVariant via = keepsLayouts(style_) ? node_.callOptions.via : CallVariant::plain;
    if (via == CallVariant::out) writeToOut(call);
    if (via == CallVariant::inPlace) call.name = overload_.inPlace->fullName();
    for (const Argument& given : call.arguments) {
      if (const ArgumentSchema* argument = overload_.find(given.name);
          argument && argument->isWritten)
        std::ranges::copy(tensorsIn(given.value), std::back_inserter(out_.results));
    }
    // Some in-place operators return nothing.
    if (via == CallVariant::inPlace && overload_.inPlace->returns.empty())
      out_.results = tensorsIn(call.arguments[0].value);
    const std::size_t own = out_.lines.size();
    if (!addWithProperty(constraints_.property, call, overload_, shapesOfArguments(), out_))
      out_.add(std::move(call), 0);
    out_.lines[own].isOwn = true;
  }

 private:
  AtenCall functionalCall() {
    AtenCall call(overload_.fullName());
    for (const ArgumentSchema& argument : overload_.arguments) {
      if (std::optional<Argument::Value> value = valueOf(argument))
        call.arguments.emplace_back(argument.name, std::move(*value));
    }
    return call;
  }
  static std::vector<TensorRef> tensorsIn(const Argument::Value& value) {
    if (const auto* one = std::get_if<TensorRef>(&value)) return {*one};
    const auto* list = std::get_if<TensorList>(&value);
    return list != nullptr ? list->tensors : std::vector<TensorRef>{};
  }

  std::map<std::string_view, Shape> shapesOfArguments() const {
    std::map<std::string_view, Shape> shapes;
    for (std::size_t k = 0; k < node_.operands.size() && !constraints_.property.empty(); ++k)
      shapes[node_.bindings[k].argument] = graph_[node_.operands[k]].type.shape;
    return shapes;
  }

  TensorRef ofSelf(const char* name, TensorRef self) { return out_.add(name, {{"self", self}}); }
  TensorRef ofPair(const char* name, TensorRef self, TensorRef other) {
    return out_.add(name, {{"self", self}, {"other", other}});
  }

  TensorRef wrapped(TensorRef x, Wrapper wrapper) {
    if (isCast(wrapper))
      return out_.add("_to_copy", {{"self", x}, {"dtype", std::string(nameOf(wrapper))}});
    switch (wrapper) {
      case Wrapper::complex:
        return out_.add("complex", {{"real", x}, {"imag", x.later(1)}});
      case Wrapper::hermitian:
        return ofPair("add.Tensor", x, ofSelf("mH", x));
      case Wrapper::positiveDefinite: {
        const TensorRef square = ofPair("matmul", x, ofSelf("mH", x));
        return ofPair("add.Tensor", square, identityLike(x, out_));
      }
      case Wrapper::tril:
        return ofSelf("tril", x);
      case Wrapper::triu:
        return ofSelf("triu", x);
      case Wrapper::sorted:
        return out_.add({"sort", {{"self", x}}}, 2);
      case Wrapper::conj:
        return ofSelf("_conj", ofSelf("conj_physical", x));
      case Wrapper::neg:
        return ofSelf("_neg_view", ofSelf("neg", x));
      default:
        return ofSelf(wrapper == Wrapper::coo ? "to_sparse" : "to_sparse_csr", x);
    }
  }

  // In two steps, as a copy is slow when its inner loop is short.
  TensorRef repeated(TensorRef x, Index times) {
    const Index first = std::min<Index>(times, 1000);
    const TensorRef row = out_.add("repeat", {{"self", x}, {"repeats", Shape{first}}});
    return out_.add("repeat", {{"self", row}, {"repeats", Shape{(times - 1) / first + 1}}});
  }

  // What a wrapper has computed gets the strides that the program gave the operand.
  TensorRef relaid(TensorRef x, ValueId operand) {
    const Input* input = graph_.program()[operand].input();
    if (!keepsLayouts(style_) || input == nullptr || node_.callOptions.check != CrossCheck::none)
      return ofSelf("contiguous", x);
    const Shape& shape = input->type.shape;
    const Layout& given = input->contents.layout;
    const Shape strides = place({given.order, given.slice}, shape).strides;
    const TensorRef blank =
        out_.add("new_empty_strided", {{"self", x}, {"size", shape}, {"stride", strides}});
    return out_.add("copy_", {{"self", blank}, {"src", x}});
  }

  TensorRef operand(int k) {
    const std::vector<Wrapper>& wrappers = node_.bindings[k].wrappers;
    const auto storage = std::ranges::lower_bound(wrappers, Wrapper::conj);
    TensorRef x = operands_[k];
    if (wrappers == std::vector{Wrapper::tiled}) {
      const Index times = (kTiledLength - 1) / graph_[node_.operands[k]].type.elements() + 1;
      return repeated(x, times);
    }
    std::for_each(wrappers.begin(), storage, [&](Wrapper each) { x = wrapped(x, each); });
    if (storage != wrappers.begin()) x = relaid(x, node_.operands[k]);
    if (keepsLayouts(style_) || constraints_.has(Trait::sparse))
      std::for_each(storage, wrappers.end(), [&](Wrapper each) { x = wrapped(x, each); });
    return x;
  }

  DType widened(DType dtype) const {
    return style_ == CallStyle::float64 && isFloat(dtype) ? DType::f64 : dtype;
  }

  Argument::Value valueOf(const ArgumentSchema& argument, const Literal& literal) const {
    const auto* word = std::get_if<std::string>(&literal);
    if (word != nullptr && *word == "None") return kNone;
    if (argument.type == ArgumentType::dtype && findDType(*word)) return widened(*findDType(*word));
    return std::visit([](const auto& value) { return Argument::Value(value); }, literal);
  }

  // Nothing for one that keeps its default.
  std::optional<Argument::Value> valueOf(const ArgumentSchema& argument) {
    const auto given = std::ranges::find(node_.attributes, argument.name, &Attribute::name);
    if (given != node_.attributes.end()) return valueOf(argument, given->value);
    TensorList list;
    for (int k = 0; k < std::ssize(node_.bindings); ++k) {
      const Binding& binding = node_.bindings[k];
      if (binding.argument != argument.name || binding.isImaginary) continue;
      if (argument.type == ArgumentType::dtype)
        return widened(graph_[node_.operands[k]].type.dtype);
      if (binding.position < 0) return operand(k);
      list.tensors.resize(binding.position);
      list.tensors.push_back(operand(k));
    }
    if (argument.isTensorList() && (!list.tensors.empty() || argument.isRequired())) return list;
    if (argument.type == ArgumentType::device && (argument.isRequired() || device_ != "cpu"))
      return std::string(device_);
    return argument.hasDefault ? std::nullopt : std::optional<Argument::Value>(kNone);
  }

  // The functional call says what shapes they need.
  void writeToOut(AtenCall& call) {
    const int results = static_cast<int>(overload_.returns.size());
    AtenCall trial = call;
    for (Argument& argument : trial.arguments) {
      const auto* tensor = std::get_if<TensorRef>(&argument.value);
      const bool isWritten =
          overload_.find(argument.name)->isWritten || constraints_.has(Trait::mutates);
      if (tensor != nullptr && isWritten) argument.value = ofSelf("clone", *tensor);
    }
    const TensorRef first = out_.add(std::move(trial), results);
    const Layout& layout = node_.callOptions.layout;
    call.name = overload_.out->fullName();
    for (int k = 0; k < results; ++k) {
      TensorRef tensor = first.later(k);
      if (!layout.order.empty()) tensor = ofSelf("numpy_T", tensor);
      if (!layout.slice.isDense())
        tensor = out_.add("stack", {{"tensors", TensorList{{tensor, tensor}}}, {"dim", Index{-1}}});
      // A value that stands out, if the kernel leaves it there.
      tensor = out_.add("full_like", {{"self", tensor},
                                      {"fill_value", Index{111}},
                                      {"memory_format", std::string(kMemoryFormats[0])}});
      if (!layout.order.empty()) tensor = ofSelf("numpy_T", tensor);
      if (!layout.slice.isDense())
        tensor =
            out_.add("select.int", {{"self", tensor}, {"dim", Index{-1}}, {"index", Index{0}}});
      call.arguments.emplace_back(overload_.out->arguments.end()[k - results].name, tensor);
    }
  }

  const Graph& graph_;
  const Node& node_;
  const Overload& overload_;
  const Constraints& constraints_;
  CallStyle style_;
  std::string_view device_;
  std::vector<TensorRef> operands_;
  LoweredCall& out_;
};

}  // namespace

TensorRef LoweredCall::add(AtenCall call, int results) {
  lines.push_back({std::move(call), {tensors}, results});
  tensors += results;
  return lines.back().result;
}

LoweredCall lowerGenericCalls(const Graph& graph, CallStyle style, std::string_view device) {
  const GenericCalls calls = genericCallsOf(graph);
  const std::vector<ValueId>& inputs = calls.inputs;
  LoweredCall out{static_cast<int>(inputs.size())};
  out.isRandom =
      std::ranges::any_of(calls.nodes, [&](ValueId id) { return graph[id].overload->isRandom; });
  out.isWritten.assign(inputs.size(), calls.isSequence());
  std::vector<TensorRef> operands(inputs.size());
  for (int k = 0; k < std::ssize(inputs); ++k) operands[k] = {k};
  if (!calls.isSequence()) {
    const Graph::Value& value = graph[calls.last()];
    for (std::size_t k = 0; k < inputs.size(); ++k) {
      if (!isWritten(*graph.program()[calls.last()].node(), *value.op->generic, *value.overload, k))
        continue;
      for (std::size_t same = 0; same < inputs.size(); ++same) {
        if (inputs[same] == inputs[k]) out.isWritten[same] = true;
      }
    }
    Lowering(graph, calls.last(), style, device, std::move(operands), out).addAlone();
    return out;
  }
  // Every tensor is a result, as it stands after the last write.
  out.results = operands;
  std::vector<TensorRef> tensors(graph.size());
  for (std::size_t k = 0; k < inputs.size(); ++k) tensors[inputs[k]] = operands[k];
  for (const ValueId id : calls.nodes) {
    operands.clear();
    for (const ValueId operand : graph.operandIds(id)) operands.push_back(tensors[operand]);
    tensors[id] = Lowering(graph, id, style, device, operands, out).addInSequence();
    out.results.push_back(tensors[id]);
  }
  return out;
}

std::vector<OperandPlacement> placeOperands(const Graph& graph, const Experiment& experiment) {
  const std::vector<ValueId> inputs = genericCallsOf(graph).inputs;
  std::vector<OperandPlacement> places;
  for (const ValueId id : inputs) {
    OperandPlacement& place = places.emplace_back(OperandPlacement{{}, places.size()});
    if (!keepsLayouts(experiment.style)) continue;
    if (const Input* input = graph.program()[id].input()) place.layout = input->contents.layout;
    // A tangent has its primal's layout, and elements that differ.
    if (!experiment.transforms.empty()) place.layout.expanded.clear();
    if (experiment.transforms.empty())
      place.sameAs = std::ranges::find(inputs, id) - inputs.begin();
  }
  return places;
}

std::vector<std::string> tensorNames(const LoweredCall& lowered) {
  const std::size_t operands = lowered.isWritten.size();
  std::vector<std::string> names(lowered.tensors);
  for (std::size_t k = 0; k < names.size(); ++k)
    names[k] = k < operands ? strCat('a', k) : strCat('t', k - operands);
  return names;
}

PythonCall inPython(const AtenCall& call, bool namesOverload) {
  const std::string_view overload = call.overload().empty() ? "default" : call.overload();
  // Neither `self` nor `from` can be a keyword, and `from` only ever follows `self`.
  const auto isReserved = [](const Argument& each) {
    return each.name == "self" || each.name == "from";
  };
  const auto keywords =
      std::find_if(call.arguments.rbegin(), call.arguments.rend(), isReserved).base();
  std::string function = strCat("torch.ops.aten.", call.base());
  if (namesOverload)
    function = overload == "from" ? strCat("getattr(", function, ", \"from\")")
                                  : strCat(function, '.', overload);
  return {
      std::move(function), {call.arguments.begin(), keywords}, {keywords, call.arguments.end()}};
}

}  // namespace opdrift
