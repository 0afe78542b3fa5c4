// A program as it is written. core/graph/graph.h gives it a meaning.
#pragma once

#include <memory>
#include <optional>
#include <variant>

#include "core/ir/contents.h"

namespace opdrift {

// A program is written in the earliest format that can say it.
inline constexpr int kFormatVersion = 2;
// Starts the name of an operator that is called by its schema, as in aten.sort.stable.
inline constexpr std::string_view kGenericPrefix = "aten.";

using Literal = std::variant<bool, Index, double, std::string, Shape, Values>;

struct Attribute {
  std::string name;
  Literal value;
};
using Attributes = std::vector<Attribute>;

// A statement's position in its program, which also stands for the tensor that it defines.
using ValueId = int;

struct Input {
  TensorType type;
  Contents contents;
  bool requiresGrad = false;

  Index storedCount() const { return opdrift::storedCount(contents.layout, type.shape); }
};

// How an operator is called. `detached` is in place behind autograd's back, so the gradient passes
// through unchanged.
enum class CallVariant : std::uint8_t { plain, inPlace, detached, out, backward };
inline constexpr std::array<std::string_view, 5> kCallVariantNames{"plain", "inplace", "detached",
                                                                   "out", "backward"};

// Control flow round a call. It changes no value, so only a backend that compiles Python sees it.
enum class ControlFlow : std::uint8_t { nothing, branch, loop };
inline constexpr std::array<std::string_view, 3> kControlFlowNames{"nothing", "branch", "loop"};

// What Python repeats after a call, while it watches reference counts: the call itself, or a method
// or property of the result, of its dtype or of its device.
struct LeakProbe {
  enum class Of : std::uint8_t { nothing, call, tensor, dtype, device };
  static constexpr std::array<std::string_view, 5> kNames{"nothing", "call", "tensor", "dtype",
                                                          "device"};

  Of of = Of::nothing;
  std::string name;

  bool operator==(const LeakProbe&) const = default;
};

// What is wrong with a call on purpose. The last two go to the backward operator.
enum class Invalid : std::uint8_t { no, attributes, shapes, gradient, saved };
inline constexpr std::array<std::string_view, 5> kInvalidNames{"no", "attributes", "shapes",
                                                               "gradient", "saved"};

// A further way to judge a generic call. "A over B" is the derivative in mode A of that in mode B.
enum class CrossCheck : std::uint8_t {
  none,
  meta,
  vmap,
  decomposition,
  reverse,
  forward,
  reverseOverReverse,
  forwardOverReverse,
  reverseOverForward,
  forwardOverForward,
};
inline constexpr std::array<std::string_view, 10> kCrossCheckNames{"none",
                                                                   "meta",
                                                                   "vmap",
                                                                   "decomposition",
                                                                   "reverse",
                                                                   "forward",
                                                                   "reverse_over_reverse",
                                                                   "forward_over_reverse",
                                                                   "reverse_over_forward",
                                                                   "forward_over_forward"};

struct CallOptions {
  CallVariant via = CallVariant::plain;
  Layout layout;  // Of the out= tensor, or of the results that the backward operator is given.
  Invalid invalid = Invalid::no;
  Shape wrongShape;  // Of an invalid gradient or saved result.
  Index leadingZeroRows =
      0;  // Rows of zeros that the call gets too, ahead of those that are judged.
  ControlFlow within = ControlFlow::nothing;
  LeakProbe ask;
  Index threads = 1;  // The CPU runs the whole program on the most that any node asks for.

  CrossCheck check = CrossCheck::none;

  bool checksDerivative() const { return check >= CrossCheck::reverse; }
  bool isInPlace() const { return via == CallVariant::inPlace || via == CallVariant::detached; }
  bool isInvalid() const { return invalid != Invalid::no; }
  bool isInvalidForward() const { return isInvalid() && invalid < Invalid::gradient; }
  bool operator==(const CallOptions&) const = default;
};

// What is made of an operand on its way into a generic call. Those from `conj` on keep its values,
// and change only how it is stored.
enum class Wrapper : std::uint8_t {
  complex,
  hermitian,
  positiveDefinite,
  tril,
  triu,
  sorted,
  tiled,
  float8E4m3fn,
  float8E5m2,
  uint16,
  uint32,
  uint64,
  conj,
  neg,
  coo,
  csr
};
inline constexpr std::array<std::string_view, 16> kWrapperNames{
    "complex", "hermitian",     "positive_definite",
    "tril",    "triu",          "sorted",
    "tiled",   "float8_e4m3fn", "float8_e5m2",
    "uint16",  "uint32",        "uint64",
    "conj",    "neg",           "coo",
    "csr"};
inline std::string_view nameOf(Wrapper wrapper) {
  return kWrapperNames[static_cast<std::size_t>(wrapper)];
}
// To the dtype that has the wrapper's name.
inline bool isCast(Wrapper wrapper) { return wrapper > Wrapper::tiled && wrapper < Wrapper::conj; }
// A tiled vector is repeated to at least this length. A float32 stops counting at 2^24.
inline constexpr Index kTiledLength = 20'000'000;

// Which argument of a generic call an operand is.
struct Binding {
  std::string argument;
  int position = -1;              // In a list of tensors, where None fills the gaps.
  std::vector<Wrapper> wrappers;  // From the inside out.
  bool isImaginary = false;       // The second part of the operand before it, which is complex.
};

// One operator applied to earlier values.
struct Node {
  std::string op;
  std::vector<ValueId> operands;
  Attributes attributes;
  CallOptions callOptions;
  std::vector<Binding> bindings;  // Of a generic call: one for each operand.

  bool isGeneric() const { return op.starts_with(kGenericPrefix); }
};

// The program is repeated, and each input with a gradient is updated in between.
struct Training {
  std::string optimizer;
  Attributes attributes;
  Index steps = 1;
  int line = 0;
};

struct Statement {
  std::string name;
  std::variant<Input, Node> definition;
  // The gradient that the backward pass starts with here, if it does.
  std::optional<Input> cotangent;
  int line = 0;
  int cotangentLine = 0;
  std::shared_ptr<const Training> training;  // The whole program's, kept with its first statement.

  const Input* input() const { return std::get_if<Input>(&definition); }
  const Node* node() const { return std::get_if<Node>(&definition); }
  Input* input() { return std::get_if<Input>(&definition); }
  Node* node() { return std::get_if<Node>(&definition); }
};

using Program = std::vector<Statement>;

}  // namespace opdrift
