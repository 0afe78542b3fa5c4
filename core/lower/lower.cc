#include "core/lower/lower.h"

#include <algorithm>

#include "core/ops/call_builder.h"

namespace opdrift {
namespace {

using Copies = LoweringOptions::Copies;

void makeInPlace(AtenCall& call, const OpDef& op) {
  std::string_view overload = call.overload();
  // These two name their in-place overloads in another way.
  if (call.base() == "floor_divide" && overload.empty()) overload = "Tensor";
  if (call.base() == "pow") overload = overload == "Tensor_Scalar" ? "Scalar" : "Tensor";
  call.name = strCat(call.base(), '_', overload.empty() ? "" : ".", overload);
  call.api = op.family == "activation" ? CppApi::function : CppApi::method;
}

class Lowering {
 public:
  Lowering(const Graph& graph, const LoweringOptions& options) : graph_(graph), options_(options) {
    out_.reached = graph.reachedByBackward();
    out_.values.resize(graph.size());
    out_.steps.reserve(2 * graph.size());
  }

  Lowered run() {
    for (ValueId id = 0; id < graph_.size(); ++id) {
      Lowered::Value& value = out_.values[id];
      phase_ = Phase::forward;
      value.firstStep = stepCount();
      if (graph_[id].op == nullptr || graph_[id].isGeneric()) {
        value.tensor = {out_.tensors++};
      } else {
        graph_[id].isInvalid ? lowerInvalid(id) : lowerValid(id);
      }
      value.endOfForward = stepCount();
      if (isDirect(id)) lowerDirectBackward(id);
      value.endOfBackward = stepCount();
    }
    return std::move(out_);
  }

 private:
  int stepCount() const { return static_cast<int>(out_.steps.size()); }

  template <class Action>
  TensorRef add(Action action, int results = 1) {
    out_.steps.push_back({phase_, std::move(action), {out_.tensors}, results});
    out_.tensors += results;
    return out_.steps.back().result;
  }

  TensorRef setUp(const char* name, Arguments arguments, CppApi api = CppApi::method) {
    const TensorRef result = add(AtenCall(name, std::move(arguments), api));
    out_.steps.back().isSetUp = true;
    return result;
  }

  TensorRef detach(TensorRef tensor) { return setUp("detach", {{"self", tensor}}); }

  // Returns the first result of the last call.
  TensorRef addAll(CallBuilder& calls) {
    for (CallBuilder::Entry& entry : calls.entries()) add(std::move(entry.call), entry.results);
    return out_.steps.back().result;
  }

  // Whether a write to this value reaches only memory that nothing else reads.
  bool isPrivate(ValueId id) const {
    const OpDef* op = graph_[id].op;
    if (op == nullptr || graph_.isShared(id)) return false;
    if (graph_.isInPlace(id)) return true;
    return op->isWritableView() ? isPrivate(graph_.operandIds(id)[0]) : op->variants != kNoVariants;
  }

  bool isDirect(ValueId id) const {
    return graph_[id].op != nullptr && !graph_[id].isInvalid && out_.reached[id] &&
           graph_.callOptionsOf(id).via == CallVariant::backward &&
           out_.reached[graph_.operandIds(id)[0]];
  }

  TensorRef operandOf(ValueId id, int k) {
    const ValueId operand = graph_.operandIds(id)[k];
    const TensorRef tensor = out_.values[operand].tensor;
    if (graph_[operand].needsGrad && !graph_[id].needsGrad) return detach(tensor);
    const bool isRead = out_.reached[id] && out_.reached[operand] &&
                        (!options_.readsGradientOf || options_.readsGradientOf({id, k}));
    if (!isRead || !graph_.isShared(operand)) return tensor;
    out_.values[id].aliasedOperands.push_back(k);
    return options_.isPortable ? setUp("view_as", {{"self", tensor}, {"other", tensor}})
                               : add(Step::Alias{tensor, k});
  }

  TensorRef strided(TensorRef storage, const Shape& shape, const Placement& placement) {
    return setUp("as_strided", {{"self", storage},
                                {"size", shape},
                                {"stride", placement.strides},
                                {"storage_offset", placement.offset}});
  }

  TensorRef empty(ValueId id, Step::Empty wanted, std::string_view purpose) {
    if (!options_.isPortable) return add(std::move(wanted));
    const auto& [type, layout, isZeroed] = wanted;
    const Placement placement = place(layout, type.shape);
    // A value that stands out, if a kernel leaves it there.
    const Argument::Value unwritten =
        isFloat(type.dtype) ? Argument::Value(double{NAN})
                            : static_cast<Index>(std::min(info(type.dtype).largest, 111.0));
    TensorRef tensor = setUp(
        "new_full", {{"self", out_.values[graph_.operandIds(id)[0]].tensor},
                     {"size", layout == Layout{} ? type.shape : Shape{placement.storageElements}},
                     {"fill_value", isZeroed ? 0 : unwritten},
                     {"dtype", type.dtype}});
    if (layout != Layout{}) tensor = strided(tensor, type.shape, placement);
    out_.steps.back().purpose = purpose;
    return tensor;
  }

  bool needsCopy(ValueId id) const {
    const ValueId self = graph_.operandIds(id)[0];
    const Input* input = graph_.program()[self].input();
    if (options_.copies == Copies::unlessPrivate)
      return graph_.callOptionsOf(id).within == ControlFlow::loop || !isPrivate(self);
    return options_.copies == Copies::always || input == nullptr || input->requiresGrad ||
           graph_.isShared(self) || !input->contents.layout.expanded.empty();
  }

  TensorRef writableCopy(ValueId id, TensorRef tensor) {
    if (!options_.isPortable) return add(Step::WritableCopy{tensor});
    const Input* input = graph_.program()[graph_.operandIds(id)[0]].input();
    const Layout layout = input != nullptr ? input->contents.layout : Layout{};
    // A compiler would be tested on our own striding.
    if ((layout.slice.isDense() && layout.offset == 0) || !layout.expanded.empty() ||
        options_.copies == Copies::unlessPrivate) {
      const TensorRef copy = setUp("clone", {{"self", tensor}});
      out_.steps.back().purpose = "in";
      return copy;
    }
    const Placement placement = place(layout, input->type.shape);
    const TensorRef storage =
        setUp("new_empty", {{"self", tensor}, {"size", Shape{placement.storageElements}}});
    const TensorRef copy = detach(strided(storage, input->type.shape, placement));
    out_.steps.back().purpose = "in";
    setUp("copy_", {{"self", copy}, {"src", tensor}});
    return copy;
  }

  void addOwnCalls(ValueId id, std::vector<TensorRef> operands, TensorRef out) {
    const BoundOp& op = *graph_[id].boundOp;
    const CallOptions& call = graph_.callOptionsOf(id);
    const int results = 1 + static_cast<int>(graph_[id].op->laterResults.size());
    CallBuilder calls(op, std::move(operands), out_.tensors);
    // Python's own checks would hide what the kernel does with invalid arguments.
    const bool isPlain = !call.isInPlace() && !out && !graph_[id].isInvalid;
    std::optional<PythonCall> python;
    if (options_.usesPythonApi && isPlain) python = op.python(calls);
    Lowered::Value& value = out_.values[id];
    if (python) {
      value.tensor = add(calls.resolved(std::move(*python)), results);
    } else {
      op.lower(calls);
      CallBuilder::Entry& last = calls.entries().back();
      last.results = results;
      if (call.isInPlace()) makeInPlace(last.call, *graph_[id].op);
      if (out) last.call.arguments.emplace_back("out", out);
      value.tensor = addAll(calls);
    }
    for (int k = 1; k < results; ++k) value.laterResults.push_back(value.tensor.later(k));
  }

  void lowerValid(ValueId id) {
    const Node& node = *graph_.program()[id].node();
    const CallOptions& call = node.callOptions;
    const BoundOp& op = *graph_[id].boundOp;
    Lowered::Value& value = out_.values[id];
    value.operands.reserve(node.operands.size());
    for (int k = 0; k < std::ssize(node.operands); ++k) value.operands.push_back(operandOf(id, k));
    std::vector<TensorRef> operands = value.operands;
    if (graph_.isInPlace(id) && needsCopy(id)) operands[0] = writableCopy(id, operands[0]);
    const TensorRef tracked = operands[0];
    if (call.via == CallVariant::detached) operands[0] = detach(tracked);
    const TensorRef out = call.via == CallVariant::out
                              ? empty(id, {graph_[id].type, call.layout}, "out")
                              : TensorRef{};
    if (const std::optional<Index> seed = op.seed()) add(Step::Seed{*seed}, 0);
    const Index rows = call.leadingZeroRows;
    for (int k = 0; rows > 0 && k < op.operandsWithRows(graph_.operandsOf(node)); ++k) {
      Shape padding(2 * graph_[node.operands[k]].type.rank());
      padding.end()[-2] = rows;
      operands[k] = add(AtenCall("constant_pad_nd", {{"self", operands[k]}, {"pad", padding}}));
    }
    addOwnCalls(id, std::move(operands), out);
    if (call.via == CallVariant::detached) value.tensor = tracked;
    if (rows == 0) return;
    const auto trim = [&](TensorRef& result) {
      const TensorRef own = setUp(
          "narrow",
          {{"self", result}, {"dim", 0}, {"start", rows}, {"length", graph_[id].type.size(0)}});
      // A copy, so that a device sends back only these rows.
      result = setUp("clone", {{"self", own}});
    };
    trim(value.tensor);
    std::ranges::for_each(value.laterResults, trim);
  }

  std::vector<TensorRef> detachedOperandsOf(ValueId id) {
    std::vector<TensorRef> operands;
    for (const ValueId operand : graph_.operandIds(id)) {
      const TensorRef tensor = out_.values[operand].tensor;
      operands.push_back(graph_[operand].needsGrad ? detach(tensor) : tensor);
    }
    return operands;
  }

  TensorRef addBackwardCalls(ValueId id, std::vector<TensorRef> operands,
                             CallBuilder::Saved saved) {
    const std::vector<Operand> known = graph_.operandsOf(*graph_.program()[id].node());
    saved.inputSizes = known[0].type.shape;
    CallBuilder calls(*graph_[id].boundOp, std::move(operands), out_.tensors, std::move(saved));
    graph_[id].boundOp->lowerBackward(calls, known, graph_[id].type);
    return addAll(calls);
  }

  void lowerInvalid(ValueId id) {
    const CallOptions& call = graph_.callOptionsOf(id);
    Lowered::Value& value = out_.values[id];
    value.operands = detachedOperandsOf(id);
    addOwnCalls(id, value.operands, {});
    if (call.isInvalidForward()) return;
    const TensorType& type = graph_[id].type;
    const auto zeros = [&](DType dtype, const Shape& shape) {
      return empty(id, {{dtype, shape}, {}, true}, "");
    };
    CallBuilder::Saved saved{
        zeros(type.dtype, call.invalid == Invalid::gradient ? call.wrongShape : type.shape),
        value.tensor, value.laterResults.empty() ? TensorRef{} : value.laterResults[0]};
    if (call.invalid == Invalid::saved) {
      saved.output = zeros(type.dtype, call.wrongShape);
      if (saved.indices)
        saved.indices = zeros(graph_.laterResultType(id, 0).dtype, call.wrongShape);
    }
    phase_ = Phase::backward;
    addBackwardCalls(id, value.operands, std::move(saved));
  }

  void lowerDirectBackward(ValueId id) {
    phase_ = Phase::backward;
    Lowered::Value& value = out_.values[id];
    const TensorType& type = graph_[id].type;
    value.gradOutput = {out_.tensors++};
    CallBuilder::Saved saved{value.gradOutput};
    const auto relaid = [&](TensorRef tensor, DType dtype) {
      const TensorRef copy =
          empty(id, {{dtype, type.shape}, graph_.callOptionsOf(id).layout}, "saved");
      setUp("copy_", {{"self", copy}, {"src", detach(tensor)}});
      return copy;
    };
    const std::vector<Operand> operands = graph_.operandsOf(*graph_.program()[id].node());
    if (backwardReadsSaved(*graph_[id].boundOp, operands, type)) {
      if (!value.laterResults.empty()) {
        saved.indices = relaid(value.laterResults[0], graph_.laterResultType(id, 0).dtype);
      } else {
        saved.output = relaid(value.tensor, type.dtype);
      }
    }
    value.directGradient = addBackwardCalls(id, detachedOperandsOf(id), std::move(saved));
  }

  const Graph& graph_;
  const LoweringOptions& options_;
  Phase phase_ = Phase::forward;
  Lowered out_;
};

}  // namespace

Lowered lower(const Graph& graph, const LoweringOptions& options) {
  return Lowering(graph, options).run();
}

}  // namespace opdrift
