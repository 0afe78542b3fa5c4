// What defines an operator. docs/adding-an-operator.md shows how to add one.
#pragma once

#include <any>
#include <span>

#include "core/base/error.h"
#include "core/ir/program.h"
#include "core/numerics/bounded.h"
#include "core/ops/call.h"
#include "core/ops/rng.h"

namespace opdrift {

class CallBuilder;
struct OpDef;

// Ties an attribute's name to the member that holds it. The member's first value is the default.
struct Field {
  std::string_view name;
  std::variant<bool*, Index*, double*, std::string*, Shape*, Values*> member;
  bool required = false;
  int axes =
      0;  // If set, a list with one entry for each of that many axes; a lone number serves all.
  bool isElement = false;  // It is copied or compared, so a float32 node takes it as a float32.
};
using Fields = std::vector<Field>;

// What is known of an operand before the program runs.
struct Operand {
  const TensorType& type;
  bool needsGrad;
  const Input* input;  // Null for the result of a node.
};
using Operands = std::span<const Operand>;

// An operand that an operator asks the generator for.
struct OperandSpec {
  enum class Kind : std::uint8_t {
    data,
    partner,  // Data, perhaps of another dtype.
    weights,
    probabilities,
    classes,
    mask,
    given,  // With the operator's own fill.
    givenIndices,
  };

  Shape shape;
  Kind kind = Kind::data;
  Index classes = 0;
  std::optional<Index> ignoredClass;
  Fill fill;
};

// A node in the making: its first operand is chosen, the rest is the operator's to draw.
struct SampleContext {
  Rng& rng;
  const TensorType& self;
  Index elementBudget;  // The most elements that a new tensor should have.
  std::vector<OperandSpec> operandSpecs;
  const Input* input = nullptr;  // The first operand, if it is one.
};

// Another operator that a node's kernels call, forward or backward.
struct InnerCall {
  static constexpr int kCotangent = -1;
  struct Source {
    int operand;
    bool transposed = false;
  };

  std::string op;
  std::vector<Source> sources;
  Attributes attributes;
};

// How the program drew a tensor's values, as far as bounds can use that.
enum class Drawn : std::uint8_t { anyhow, atRandom, aroundZero, aroundZeroBesideOutlier };

inline bool isCentred(Drawn drawn) { return drawn >= Drawn::aroundZero; }
// An outlier moves the mean so far that the other deviations are as good as equal, and round alike.
inline bool deviatesAtRandom(Drawn drawn) {
  return drawn == Drawn::atRandom || drawn == Drawn::aroundZero;
}

// One node as one backend ran it. The reference works from that backend's own values.
struct Evaluation {
  const Precision& precision;
  const TensorType& resultType;
  std::vector<const HostTensor*> operands;
  int convention = 0;
  // What the backend made. Null when the reference runs alone, except `result` in a backward step.
  const HostTensor* result = nullptr;
  const HostTensor* indices = nullptr;  // Its second result, if that has the first one's shape.
  const HostTensor* cotangent = nullptr;
  const HostTensor* gradient = nullptr;
  std::array<Drawn, 3> drawn{};  // Of the first operands.
  Drawn cotangentDrawn = Drawn::anyhow;
  mutable std::any memory;

  // Of a sum of `count` products, with a factor from each of these. -1 is the cotangent.
  Terms termsOf(std::initializer_list<int> factors, Index count) const;

  // Work that forward and backward share. An operator may remember one thing for each convention.
  template <class Make>
  const auto& remembered(Make make) const {
    if (!memory.has_value()) memory = make();
    return std::any_cast<const decltype(make())&>(memory);
  }

  const TensorType& type(int operand = 0) const { return operands[operand]->type; }
  const Values& values(int operand = 0) const { return operands[operand]->values; }
  Bounded at(int operand, Index i) const { return precision.exact(operands[operand]->values[i]); }
  Bounded cotangentAt(Index i) const { return precision.exact(cotangent->values[i]); }
};

// An operator with its attributes set.
class BoundOp {
 public:
  virtual ~BoundOp() = default;

  virtual Fields fields() { return {}; }
  virtual void draw(SampleContext& /*context*/) {}

  // The shape rule. It refuses whatever LibTorch may rightly refuse.
  virtual Shape resultShape(Operands operands) const = 0;
  virtual Shape laterResultShape(int /*number*/, const Shape& first) const { return first; }
  // Terms summed or compared, where that exceeds the number of elements.
  virtual double work(Operands /*operands*/, const TensorType& /*result*/) const { return 0; }
  virtual bool inPlace() const { return false; }
  // How many of the first operands have rows along axis 0 that each give one row of the result.
  virtual int operandsWithRows(Operands /*operands*/) const { return 0; }
  // For attributes that set how much work surrounds the call. Even an invalid call must pass.
  virtual void checkLimits() const {}
  // For an operator that draws random numbers.
  virtual std::optional<Index> seed() const { return std::nullopt; }
  // Its result depends on a generator's state or on memory, which a compiler need not keep.
  virtual bool needsEagerMode() const { return seed().has_value(); }
  virtual std::vector<InnerCall> innerCalls(Operands /*operands*/) const { return {}; }

  // By default these three make the calls that the schema declares.
  // The ATen calls of the forward pass. The last gives the node's results.
  virtual void lower(CallBuilder& calls) const;
  // The calls that give the first operand's gradient, for an operator with a backward operator.
  virtual void lowerBackward(CallBuilder& calls, Operands operands, const TensorType& result) const;
  // Nothing where Python has no one function for it, and so makes the ATen calls.
  virtual std::optional<PythonCall> python(const CallBuilder& calls) const;
  // By default it follows OpSchema::resultRule.
  virtual std::optional<DType> resultDType() const { return std::nullopt; }

  // How many conventions are tolerated for this node. Convention 0 is the documented one, and the
  // only one under --strict. Backward must follow a convention that forward followed.
  virtual int conventions(const Evaluation& /*node*/) const { return 1; }
  // The reference. Each of these gets `out` zeroed and at its full size.
  virtual void forward(const Evaluation& /*node*/, ExpectedTensor& /*out*/) const {}
  virtual void backward(const Evaluation& /*node*/, int /*operand*/,
                        ExpectedTensor& /*out*/) const {}
  // For each of OpSchema::laterResults, counted from 0.
  virtual void laterResult(const Evaluation& /*node*/, int /*number*/,
                           ExpectedTensor& /*out*/) const {}

  // Set when a node is checked.
  const OpDef* definition = nullptr;
  DType dtype = DType::f32;  // What the operands are converted to.
};

}  // namespace opdrift
