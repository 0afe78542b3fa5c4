// What defines an operator. docs/operators.md shows how to add one.
#pragma once

#include <any>
#include <span>

#include "core/base/error.h"
#include "core/ir/program.h"
#include "core/numerics/bounded.h"
#include "core/ops/rng.h"

namespace opdrift {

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
  const Input* input = nullptr;  // The subject, if it is one.
};

// A call through LibTorch's dispatcher.
struct AtenCall {
  struct Tensor {
    // A backward operator is also given these.
    static constexpr int kCotangent = -1;
    static constexpr int kResult = -2;
    static constexpr int kIndices = -3;
    // From here on: the results of the call's earlier steps.
    static constexpr int kFirstStep = 100;

    int operand;
    int result = 0;  // Of a step that has several.
  };
  // Asks a backward operator for the first of its gradients alone.
  struct Mask {
    int gradients;
  };
  struct Tensors {
    int first;
    int count;
    int parts = 1;  // If more, the list is one dense tensor's memory in that many parts.
  };
  using Argument = std::variant<std::monostate, Tensor, Tensors, Mask, bool, Index, double,
                                std::string, DType, Shape, Values>;

  std::string name;
  std::vector<Argument> arguments;
  std::string overload;
  std::vector<std::string> keywords;  // Of the last arguments, which Python takes only by name.
  bool isMethod = false;              // C++ has it only on a tensor.
  std::vector<AtenCall> steps;  // Made first, for an operator that Python composes of several.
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
enum class Drawn : std::uint8_t { anyhow, atRandom, aroundZero };

// One node as one backend ran it. The reference works from that backend's own values.
struct Evaluation {
  const Precision& precision;
  const TensorType& resultType;
  std::vector<const HostTensor*> operands;
  int convention = 0;
  // What the backend made. Null when the reference runs alone, except `result` in a backward step.
  const HostTensor* result = nullptr;
  const HostTensor* indices = nullptr;
  const HostTensor* cotangent = nullptr;
  const HostTensor* gradient = nullptr;
  std::array<Drawn, 3> drawn{};  // Of the first operands.
  Drawn cotangentDrawn = Drawn::anyhow;
  mutable std::any memory;

  // Of a sum of `count` products, with a factor from each of these. -1 is the cotangent.
  Terms termsOf(std::initializer_list<int> factors, Index count) const;

  // Work that forward and backward share. An operator may remember one thing for each reading.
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

  // By default these two follow the operator's spellings. With no Python, scripts make the call.
  virtual AtenCall aten(int operands) const;
  virtual std::string python(std::span<const std::string> operands) const;
  // Empty where Jittor lacks the call, or follows another convention. Lines before the last are
  // statements.
  virtual std::string jittor(std::span<const std::string> /*names*/, Operands /*operands*/) const {
    return {};
  }
  // The call that gives the first operand's gradient, for an operator that has a spelling of it.
  virtual AtenCall atenBackward(Operands operands, const TensorType& result) const;
  // By default it follows OpSchema::result.
  virtual std::optional<DType> resultDType() const { return std::nullopt; }

  // How many conventions are tolerated for this node. Reading 0 is the documented one, and the only
  // one under --strict. Backward must follow a reading that forward followed.
  virtual int conventions(const Evaluation& /*node*/) const { return 1; }
  // Each of these gets `out` zeroed and at its full size.
  virtual void forward(const Evaluation& node, ExpectedTensor& out) const = 0;
  virtual void backward(const Evaluation& /*node*/, int /*operand*/,
                        ExpectedTensor& /*out*/) const {}
  // For an operator whose second result is the indices that it selected.
  virtual void selection(const Evaluation& /*node*/, ExpectedTensor& /*out*/) const {}

  // Set when a node is checked.
  const OpDef* definition = nullptr;
  DType dtype = DType::f32;  // What the operands are converted to.
};

}  // namespace opdrift
