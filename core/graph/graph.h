// A program that has been checked: every node is bound to its operator and has a type.
#pragma once

#include "core/ir/trace.h"
#include "core/ops/registry.h"

namespace opdrift {

struct Overload;

// One operand of one node.
struct Use {
  ValueId node;
  int operand;
};

class Graph {
 public:
  struct Value {
    TensorType type;
    const OpDef* op = nullptr;  // Null for an input.
    std::shared_ptr<const BoundOp> boundOp;
    std::vector<Use> uses;
    bool needsGrad = false;
    bool isInvalid = false;  // On purpose. It has no result.
    double work = 0;
    // Of a generic call. Only a run can tell what that returns, so `type` is just a stand-in, for
    // the layout of its out= tensors to refer to.
    const Overload* overload = nullptr;

    bool isGeneric() const { return overload != nullptr; }
  };

  Graph() = default;
  // Throws BadInput, naming the line.
  explicit Graph(Program program);

  // Checks one more statement. A refusal leaves the graph as it was.
  ValueId add(Statement statement);
  // The same for a node, given what check() has just made of it.
  ValueId add(Statement statement, Value checked);
  void setCotangent(ValueId id, Input cotangent);
  // Call it last.
  void setTraining(std::shared_ptr<const Training> training);
  // What add() would make of a node.
  Value check(const Node& node) const;

  const Program& program() const { return program_; }
  ValueId size() const { return static_cast<ValueId>(values_.size()); }
  const Value& operator[](ValueId id) const { return values_[id]; }
  const std::vector<ValueId>& operandIds(ValueId id) const { return program_[id].node()->operands; }
  const CallOptions& callOptionsOf(ValueId id) const { return program_[id].node()->callOptions; }
  bool isInPlace(ValueId id) const {
    return callOptionsOf(id).isInPlace() || values_[id].boundOp->inPlace();
  }
  std::vector<Operand> operandsOf(const Node& node) const;
  // What its operator calls it.
  std::string_view operandName(ValueId id, int operand) const;

  const Training* training() const { return program_[0].training.get(); }
  // The inputs that the backward pass reaches, and that are not empty.
  std::vector<ValueId> parameters() const;
  bool hasLeadingZeroRows() const;
  Index threads() const;
  bool hasReference() const;
  TensorType laterResultType(ValueId id, int number) const;
  // Whether its gradient has several parts.
  bool isShared(ValueId id) const {
    return values_[id].uses.size() + (program_[id].cotangent ? 1 : 0) > 1;
  }
  // A call that writes is not repeated, as that would change what has been read or saved.
  bool probesForLeaks(ValueId id) const;
  // A result that nothing uses, or that the backward pass starts from.
  bool isEnd(ValueId id) const {
    return values_[id].op != nullptr && (values_[id].uses.empty() || program_[id].cotangent);
  }
  // For a value that the backward pass reaches through a node.
  Use firstUseWithGradient(ValueId id) const;
  ValueId lastNode() const;
  int nodeCount() const;
  Index elements() const { return elements_; }
  double work() const { return work_; }
  // For each value, whether the backward pass computes a gradient for it.
  std::vector<bool> reachedByBackward() const;

 private:
  void checkRoomFor(Index elements) const;

  Program program_;
  std::vector<Value> values_;
  Index elements_ = 0;
  double work_ = 0;
};

// The elements in one row along axis 0, of whichever has more.
Index longestRow(const TensorType& self, const TensorType& result);

// A lone consumer adds all of its operand's gradient, so a run need not record that part.
void shareLoneGradients(const Graph& graph, Trace& trace);

// Results become y, y2 and so on. Inputs become x, or what their operator calls them, such as bias.
std::vector<std::string> plainNames(const Graph& graph);
Program withPlainNames(const Graph& graph);

}  // namespace opdrift
