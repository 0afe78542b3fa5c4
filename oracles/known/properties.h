// What a condition can ask of a node, of a finding on it, and of one wrong element.
#pragma once

#include <map>

#include "core/graph/graph.h"
#include "core/ir/trace.h"
#include "oracles/finding.h"

namespace opdrift {

// As Python's None: an operand that was left out, or an axis past the last.
struct Absent {
  bool operator==(const Absent&) const = default;
};
struct Unknown {
  bool operator==(const Unknown&) const = default;
};
using Words = std::vector<std::string>;
using Datum = std::variant<Absent, Unknown, bool, double, std::string, Values, Words>;

template <class Names>
Words wordsOf(const Names& names) {
  return {names.begin(), names.end()};
}

template <class Names, class Choice>
Datum wordOf(const Names& names, Choice choice) {
  return std::string(names[static_cast<std::size_t>(choice)]);
}

inline Datum numbersOf(const Shape& shape) { return Values(shape.begin(), shape.end()); }

// What a condition is about. Whatever is null is not known.
struct Scene {
  const Graph& graph;
  ValueId node;
  const Trace* trace = nullptr;
  const Finding* finding = nullptr;
  const Sample* element = nullptr;
  // Whether the same call is right once all of its tensors are contiguous.
  std::function<bool()> isRightIfContiguous;
  // By name, the properties that are the same for every element.
  mutable std::map<std::string, Datum> remembered;
};

// What an expression needs to be decided.
enum class Scope : std::uint8_t { node, finding, element };

struct Expression {
  enum class Type : std::uint8_t { truth, number, word, numbers, words };

  Type type = Type::truth;
  std::function<Datum(const Scene&)> evaluate;
  Scope scope = Scope::node;
  Words vocabulary;  // The words that it can hold, where they are a fixed set.
  Words spelt;       // Those of a literal.
};

// `name` is such as dtype, args.stride or weight.size. Throws BadInput, with the nearest valid one.
Expression propertyOf(const OpDef& op, std::string_view name);

}  // namespace opdrift
