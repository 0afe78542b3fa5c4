// What a fault needs, learnt by changing one thing at a time in a reduced program.
#pragma once

#include <map>
#include <set>

#include "core/reduce/reduce.h"

namespace opdrift {

// What a node is like, aspect by aspect: "dtype" is "float16", "layout of operand 1" is "sliced".
// An aspect that is not known before the program runs is absent.
using Facts = std::map<std::string, std::string>;

inline constexpr std::string_view kNanValues = "NaN";
inline constexpr std::string_view kInfiniteValues = "an infinity";

// Kernels guess a memory format even from the strides of axes of size 1.
std::string_view nameOfLayout(const Layout& layout, const Shape& shape);

// A generic result does not count, as its shape is not known.
bool hasEmptyOperand(const Graph& graph, ValueId id);

// The operand that an aspect such as "layout of operand 2" or "layout of argument self" is about.
// Empty if it is about none.
std::string_view operandIn(std::string_view aspect, const OpDef& op);

// One aspect that matters to a fault.
struct RequiredProperty {
  std::string value;              // In the reduced program.
  std::set<std::string> showing;  // The values with which the fault shows, that one among them.
  std::set<std::string> hiding;   // The values with which it was tried and did not.
  // Whether the change touched nothing else, so that it is evidence about this aspect alone.
  bool isolated = true;
};

struct Trigger {
  std::map<std::string, RequiredProperty> needs;
  Index elements = 0;  // Of the reduced program's first operand.
  // A fault in floats that int64 did not show. It is no need, as its values may be no integers.
  bool hidesInIntegers = false;

  // The aspect in which no program can meet both triggers, if there is one.
  std::optional<std::string> conflictWith(const Trigger& other) const;
};

// A program that `isRun` rejects says nothing about the fault.
Trigger learnTrigger(const Candidate& specimen, const Predicate& holds, bool triesLayouts = true,
                     const std::function<bool(const Graph&)>& isRun = {});

}  // namespace opdrift
