// The generic tier: every ATen operator, defined by its schemas and by constraints.txt.
// docs/generic-operators.md describes it.
#pragma once

#include <deque>

#include "core/ops/generic/constraints.h"
#include "core/ops/generic/schema.h"
#include "core/ops/registry.h"

namespace opdrift {

// A schema that returns new results, with the variants that write them somewhere.
struct Overload : Schema {
  std::optional<Schema> out;
  std::optional<Schema> inPlace;

  const ArgumentSchema* find(std::string_view argument) const;
};

struct GenericOperator {
  std::string name;
  std::vector<Overload> overloads;
  Constraints constraints;
  OpDef definition;
  const OpDef* own = nullptr;  // Our own operator of this name.

  // Whether a reference already judges the values and gradients of its plain, real calls.
  bool isCovered() const { return own != nullptr || constraints.has(Trait::covered); }
  bool isSampled() const { return constraints.leftOut.empty(); }
  // It has no kernel for the CPU, so its plain call runs on the device too.
  bool needsCuda() const { return constraints.has(Trait::cuda); }
};

bool isRandom(const GenericOperator& op, const Overload& overload);
// Whether finite differences say what its derivative should be.
bool isDifferentiable(const GenericOperator& op, const Overload& overload);

// The layouts of out= tensors that suit results of any shape.
inline std::array<Layout, 3> genericOutLayouts() { return {{{}, {{1, 0}}, {.slice = {1, 2, 0}}}}; }

// Sorted by name. The first call reads the dispatcher.
const std::deque<GenericOperator>& genericOperators();
const GenericOperator* findGenericOperator(std::string_view name);
// The dispatcher's other operators, which no program can call.
std::vector<Schema> uncallableOperators();
// `name` is such as aten.sort.stable. Throws BadInput.
std::pair<const GenericOperator&, const Overload&> findOverload(std::string_view name);

}  // namespace opdrift
