// The table of operators. Each one enters itself from its own file.
#pragma once

#include <functional>
#include <memory>

#include "core/ir/limits.h"
#include "core/ops/bound_op.h"

namespace opdrift {

enum class AcceptedDTypes : std::uint8_t { floats, numbers, everything, integrals, bytes };

// What an operator accepts as its first operand.
struct InputConstraint {
  int minRank = 0;
  int maxRank = limits::kRank;
  // Only a batch axis, which a tensor has at `mostRank`, may be empty.
  bool isImage = false;
  // Below this value the result is NaN, so the generator mostly stays above it.
  double domainStart = -HUGE_VAL;
  double domainEnd = HUGE_VAL;
  AcceptedDTypes dtypes = AcceptedDTypes::floats;
  bool mayBeEmpty = true;
  // Where a device takes only special sizes, this draws such a shape half of the time.
  Shape (*drawSpecialShape)(Rng& rng) = nullptr;

  bool accepts(DType dtype) const;
  bool accepts(const TensorType& type) const;
};

// How the result's dtype follows from the operands' common one.
enum class ResultDTypeRule : std::uint8_t {
  same,
  floating,  // Integers become float32 first.
  widened,   // Integers become int64 first.
  boolean,
  index,
};

// The ways to call an operator besides the plain one.
enum Variants : std::uint8_t { kNoVariants = 0, kOut = 1, kInPlace = 2, kOutAndInPlace = 3 };

// What an operand may be.
enum class Role : std::uint8_t {
  same,      // Of the first operand's dtype.
  constant,  // The same, and it takes no gradient.
  promoted,  // Of any dtype.
  index,     // An input of i64.
  classes,   // Indices or probabilities: `index` or `same`.
  mask,
};

// A result after the first. It is judged, but no other node can use it, and it has no gradient.
struct LaterResult {
  std::string_view name;
  std::optional<DType> dtype;  // By default the first result's.
};
inline constexpr LaterResult kIndices{"indices", DType::i64};

struct OpSchema {
  std::string_view name;
  std::string_view family;
  bool core = false;
  InputConstraint self;
  int minOperands = 1;
  std::vector<std::string_view> operands{"input"};  // Those past `leastOperands` are optional.
  std::vector<Role> roles;  // Of the first operands. Any others have `Role::same`.
  std::vector<LaterResult> laterResults;
  ResultDTypeRule resultRule = ResultDTypeRule::same;
  bool differentiable = true;
  // Without one, only its results' types, and how its run ends, are judged.
  bool hasReference = true;
  bool overlaps = false;  // A view whose elements may share memory, so that it cannot be written.
  bool testsEquality = false;
  double periodOfPoles = 0;  // If set, it has a pole at each odd multiple of half of this.
  Variants variants = kNoVariants;
  // By default these two have the operator's own name. With no arguments listed, they take the
  // operands and then the attributes.
  AtenCall aten;
  PythonCall python;
  AtenCall backward;  // The backward operator, if it may be called directly.
};

struct GenericOperator;

struct OpDef : OpSchema {
  std::function<std::unique_ptr<BoundOp>()> make;
  const GenericOperator* generic = nullptr;  // For one that is defined by its schemas alone.

  Role roleOf(Index operand) const {
    return operand < std::ssize(roles) ? roles[operand] : Role::same;
  }
  bool hasBackwardOperator() const { return !backward.name.empty(); }
  int maxOperands() const { return static_cast<int>(operands.size()); }
  bool isLoss() const { return family == "loss"; }
  bool isOptimizer() const { return family == "optimizer"; }
  // Views are the glue that any graph may need.
  bool isView() const { return family == "shape"; }
  bool isWritableView() const { return (isView() || family == "view") && !overlaps; }
};

// Those with a definition of our own, sorted by name.
const std::vector<OpDef>& allOperators();
const OpDef* findOwnOperator(std::string_view name);
// Our own definition if there is one, and otherwise the generic one. Throws BadInput.
const OpDef& findOperator(std::string_view name);

bool registerOp(OpDef op);

// The arguments go to the constructor, for definitions that serve several operators.
template <class Definition, class... Arguments>
bool registerOp(OpSchema info, const Arguments&... arguments) {
  return registerOp({std::move(info), [=] { return std::make_unique<Definition>(arguments...); }});
}

}  // namespace opdrift
