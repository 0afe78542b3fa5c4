// Grows a valid graph, one node at a time.
#pragma once

#include "core/generate/selection.h"
#include "core/generate/tensors.h"

namespace opdrift {

inline constexpr int kMostGeneratedNodes = 12;

class Builder {
 public:
  Builder(const Selection& selection, Dice& dice, DType dtype);

  const Graph& graph() const { return graph_; }
  bool isAffordable(const Shape& shape) const;

  ValueId addInput(Input input);
  // Adds the node as it is, if it is valid, selected and affordable.
  std::optional<ValueId> tryAdd(Node node);
  // Draws the attributes and the other operands. A subject that does not suit is reshaped or
  // replaced. Attributes in `inherited` are kept if they can be.
  std::optional<ValueId> addNode(const Operator& op, std::optional<ValueId> subject,
                                 const Attributes& inherited = {});
  // Adds a node that breaks its operator's rules, if one comes of the first try.
  void addInvalidNode(const Operator& op);
  // Draws again, up to `tries` times, until the operator is a preferred one.
  const Operator& drawPreferring(bool (*isPreferred)(const Operator&), int tries);
  // Adds a random operator, most often on the latest value.
  void grow(bool preferLoss = false);
  // Keeps a cotangent, reshaped if need be.
  void inheritCotangent(ValueId id, Input cotangent);

  // Starts the backward pass from every output, and now and then trains the program.
  Graph finish();

 private:
  void writeThroughView(ValueId base);
  void drawTraining();
  std::optional<Node> draftNode(const Operator& op, std::optional<ValueId> subject);
  std::optional<ValueId> drawSubject(const Operator& op);
  ValueId suited(const Subject& wanted, std::optional<ValueId> subject);
  DType dtypeFor(const Subject& wanted) const;
  ValueId supply(const Request& request, const TensorType& subject);

  const Selection& selection_;
  Dice& dice_;
  DType dtype_;
  DType wholeType_;
  bool prefersWhole_;
  Temper temper_;
  Index room_;
  bool differentiates_;
  Graph graph_;
};

Graph generate(const Selection& selection, Dice& dice);
// One valid call of this operator.
std::optional<Graph> generateCall(const Operator& op, const Selection& selection, Dice& dice);
// One call at the sizes of a real model, mostly on several threads.
std::optional<Graph> generateLayer(Selection selection, Dice dice);

}  // namespace opdrift
