#include "core/reference/reference.h"

#include <utility>

namespace opdrift {

static Drawn howDrawn(const Input* input) {
  if (input == nullptr || !input->contents.layout.expanded.empty()) return Drawn::anyhow;
  const Fill& fill = input->contents.fill;
  if (fill.kind != FillKind::uniform && fill.kind != FillKind::integers) return Drawn::anyhow;
  const double low = fill.arguments[0];
  const double high = fill.arguments[1];
  const bool hasOutlier = std::ranges::any_of(input->contents.patches, [&](const Patch& patch) {
    return finiteSize(patch.value) > 1024 * (high - low);
  });
  if (low == -high && high > 0)
    return hasOutlier ? Drawn::aroundZeroBesideOutlier : Drawn::aroundZero;
  if (hasOutlier) return Drawn::anyhow;
  const bool isSpread = 4 * (high - low) >= std::max(std::abs(low), std::abs(high)) && high > low;
  return isSpread && fill.kind == FillKind::uniform ? Drawn::atRandom : Drawn::anyhow;
}

NodeReference::NodeReference(const Graph& graph, const Trace& trace, ValueId id,
                             const Precision& precision, ExpectedTensor& buffer)
    : boundOp_(*graph[id].boundOp),
      isDetached_(graph.callOptionsOf(id).via == CallVariant::detached),
      entry_(trace[id]),
      precision_(precision),
      evaluation_{precision_, graph[id].type},
      buffer_(buffer) {
  for (const ValueId operand : graph.operandIds(id)) {
    const HostTensor* tensor = given_.emplace_back(trace[operand].value.get());
    const DType dtype = tensor->type.dtype;
    const auto isPastExact = [](double value) { return std::abs(value) > kLargestExact; };
    // Reading such a result back has rounded it.
    if (dtype == DType::i64 && graph[operand].op != nullptr)
      isPastExact_ = isPastExact_ || std::ranges::any_of(tensor->values, isPastExact);
    const Role role = graph[id].op->roleOf(std::ssize(given_) - 1);
    if (!isFloat(dtype) && isFloat(precision.dtype) &&
        (role == Role::same || role == Role::promoted)) {
      HostTensor rounded = *tensor;
      roundAll(precision.dtype, rounded.values);
      if (rounded.values != tensor->values) tensor = &converted_.emplace_back(std::move(rounded));
    }
    // A tensor that is used twice is not independent of the other factor.
    if (given_.size() <= evaluation_.drawn.size() && graph[operand].uses.size() == 1)
      evaluation_.drawn[given_.size() - 1] = howDrawn(graph.program()[operand].input());
    evaluation_.operands.push_back(tensor);
  }
  if (const auto& own = graph.program()[id].cotangent; own && graph[id].uses.empty())
    evaluation_.cotangentDrawn = howDrawn(&*own);
  // A tensor of the wrong shape is reported, but never read.
  const auto ifShaped = [&](const SharedTensor& tensor) {
    return tensor && tensor->type.shape == graph[id].type.shape ? tensor.get() : nullptr;
  };
  evaluation_.result = ifShaped(entry_.value);
  if (!entry_.laterResults.empty()) evaluation_.indices = ifShaped(entry_.laterResults[0]);
  evaluation_.cotangent = ifShaped(entry_.gradient);
}

void NodeReference::setConvention(int convention) {
  if (std::exchange(evaluation_.convention, convention) == convention) return;
  evaluation_.memory.reset();
  // Some kernels take a lone integer straight to float32, and never round it to a half type.
  if (!converted_.empty()) std::swap(evaluation_.operands, given_);
}

// Integers wrap round, and nothing else is allowed.
void NodeReference::finishIntegers() {
  for (Index i = 0; i < buffer_.size(); ++i) {
    const bool wasCopied = buffer_.exact && buffer_.value[i] < 0x1p63;
    if ((buffer_.uncertainties[i] & (uncertain::kAtLimit | uncertain::kOverflowInside)) != 0 &&
        !isFloat(precision_.dtype))
      buffer_.uncertainties[i] = uncertain::kPastExact;
    if (std::abs(buffer_.value[i]) >= kLargestExact)
      buffer_.uncertainties[i] |= wasCopied ? uncertain::kRoundedOnReading : uncertain::kPastExact;
  }
  roundAll(evaluation_.resultType.dtype, buffer_.value);
  buffer_.exact = true;
}

int NodeReference::conventions() const {
  if (!converted_.empty() && precision_.half) return 2;
  return evaluation_.precision.strict ? 1 : boundOp_.conventions(evaluation_);
}

const ExpectedTensor& NodeReference::result(int convention) {
  setConvention(convention);
  buffer_.reset(evaluation_.resultType.elements());
  boundOp_.forward(evaluation_, buffer_);
  if (!isFloat(evaluation_.resultType.dtype)) finishIntegers();
  if (isPastExact_) std::ranges::fill(buffer_.uncertainties, uncertain::kPastExact);
  return buffer_;
}

const ExpectedTensor& NodeReference::laterResult(int number, Index elements) {
  buffer_.reset(elements);
  boundOp_.laterResult(evaluation_, number, buffer_);
  if (isPastExact_) std::ranges::fill(buffer_.uncertainties, uncertain::kPastExact);
  return buffer_;
}

const ExpectedTensor& NodeReference::gradient(int operand, int convention) {
  setConvention(convention);
  evaluation_.gradient = entry_.operandGradients[operand].get();
  buffer_.reset(evaluation_.type(operand).elements());
  if (isDetached_) {
    buffer_.value = evaluation_.cotangent->values;
    buffer_.exact = true;
    return buffer_;
  }
  // With mixed dtypes, autograd's formulas work partly in each, and end in the operand's own.
  const DType first = evaluation_.type().dtype;
  bool isMixed = evaluation_.resultType.dtype != first;
  for (const HostTensor* tensor : given_) {
    if (!isFloat(tensor->type.dtype) || tensor->type.dtype == boundOp_.dtype) continue;
    precision_.coarsen(tensor->type.dtype);
    isMixed = true;
  }
  boundOp_.backward(evaluation_, operand, buffer_);
  if (isMixed) buffer_.exact = false;
  if (isPastExact_) std::ranges::fill(buffer_.uncertainties, uncertain::kPastExact);
  return buffer_;
}

void expectTotalGradient(const Graph& graph, const Trace& trace, ValueId id,
                         const Precision& precision, ExpectedTensor& out) {
  std::vector<const Values*> parts;
  if (trace[id].cotangent) parts.push_back(&trace[id].cotangent->values);
  for (const Use use : graph[id].uses) {
    if (const auto& part = trace[use.node].operandGradients[use.operand])
      parts.push_back(&part->values);
  }
  out.reset(graph[id].type.elements());
  Values totals(out.size());
  Values magnitudes(out.size());
  for (const Values* part : parts) {
    for (Index i = 0; i < out.size(); ++i) {
      totals[i] += (*part)[i];
      magnitudes[i] += finiteSize((*part)[i]);
    }
  }
  // Autograd adds the parts one tensor at a time.
  out.setEach(precision,
              [&, terms = static_cast<double>(parts.size())](Index i, const Precision& p) {
                return Sum{totals[i], magnitudes[i], 0, terms}.total(p, terms - 1);
              });
}

Trace runReference(const Graph& graph, Trace trace) {
  const Precision precision(DType::f64, false, false);
  ExpectedTensor buffer;
  const auto keep = [&](ValueId id, const ExpectedTensor& estimate) {
    return std::make_shared<const HostTensor>(HostTensor{graph[id].type, estimate.value});
  };
  for (ValueId id = 0; id < graph.size(); ++id) {
    if (graph[id].op == nullptr || graph[id].isInvalid || graph[id].isGeneric()) continue;
    const DType dtype = graph[id].boundOp->dtype;
    const Precision own = isFloat(dtype) ? precision : Precision(dtype, false, false);
    trace[id].value = keep(id, NodeReference(graph, trace, id, own, buffer).result());
  }
  const std::vector<bool> reached = graph.reachedByBackward();
  for (ValueId id = graph.size() - 1; id >= 0; --id) {
    if (!reached[id]) continue;
    expectTotalGradient(graph, trace, id, precision, buffer);
    trace[id].gradient = keep(id, buffer);
    if (graph[id].op == nullptr) continue;
    NodeReference node(graph, trace, id, precision, buffer);
    const std::vector<ValueId>& operands = graph.operandIds(id);
    for (int k = 0; k < std::ssize(operands); ++k) {
      if (reached[operands[k]]) trace[id].operandGradients[k] = keep(operands[k], node.gradient(k));
    }
  }
  return trace;
}

}  // namespace opdrift
