// Grows a valid graph, one node at a time.
#pragma once

#include "core/generate/config.h"
#include "core/generate/tensors.h"

namespace opdrift {

inline constexpr int kMaxGeneratedNodes = 12;

class Builder {
 public:
  Builder(const GeneratorConfig& config, Rng& rng, DType dtype);

  const Graph& graph() const { return graph_; }
  bool isAffordable(const Shape& shape) const;

  ValueId addInput(Input input);
  // Adds the node as it is, if it is valid, selected and affordable.
  std::optional<ValueId> tryAdd(Node node);
  // Draws the attributes and the other operands. A first operand that does not suit is reshaped or
  // replaced. Attributes in `inherited` are kept if they can be.
  std::optional<ValueId> addNode(const OpDef& op, std::optional<ValueId> self,
                                 const Attributes& inherited = {});
  // Adds a node that breaks its operator's rules, if one comes of the first try.
  void addInvalidNode(const OpDef& op);
  // Draws again, up to `tries` times, until the operator is a preferred one.
  const OpDef& drawPreferring(bool (*isPreferred)(const OpDef&), int tries);
  // Adds a random operator, most often on the latest value.
  void grow(bool preferLoss = false);
  // Keeps a cotangent, reshaped if need be.
  void inheritCotangent(ValueId id, Input cotangent);

  // Starts the backward pass from every output, and now and then trains the program.
  Graph finish();

 private:
  void writeThroughView(ValueId base);
  void drawTraining();
  std::optional<Node> sampleNode(const OpDef& op, std::optional<ValueId> self);
  std::optional<ValueId> drawFirstOperand(const OpDef& op);
  ValueId coerceOperand(const InputConstraint& wanted, std::optional<ValueId> self);
  DType dtypeFor(const InputConstraint& wanted) const;
  ValueId supply(const OperandSpec& spec, const TensorType& self);

  const GeneratorConfig& config_;
  Rng& rng_;
  DType dtype_;
  DType integralType_;
  bool prefersIntegral_;
  ValueProfile profile_;
  Index elementBudget_;
  bool differentiates_;
  Graph graph_;
};

Graph generate(const GeneratorConfig& config, Rng& rng);
// One valid call of this operator.
std::optional<Graph> generateCall(const OpDef& op, const GeneratorConfig& config, Rng& rng);
// One call at the sizes of a real model, mostly on several threads.
std::optional<Graph> generateLayer(GeneratorConfig config, Rng rng);

}  // namespace opdrift
