// What a schema does not say of an operator. constraints.txt holds it.
#pragma once

#include <bitset>
#include <cstdint>
#include <string_view>
#include <vector>

namespace opdrift {

// docs/generic-operators.md says what each one means.
enum class Trait : std::uint8_t {
  covered,
  random,
  deterministic,
  dependsOnDType,
  unwritten,
  strided,
  mutates,
  noDerivative,
  singular,
  integers,
  floats,
  real,
  lapack,
  finite,
  sparse,
  small,
  contiguous,
  accumulates,
  readsStorage,
  cuda,
};

struct Constraints {
  // `name` is an argument's, with [] after it for a list of numbers, or a symbol's.
  struct Rule {
    std::string_view name;
    std::string_view text;
    bool isForAll = false;  // A guess by the name alone, so the argument may keep its default.
  };

  bool has(Trait trait) const { return traits[static_cast<std::size_t>(trait)]; }

  std::vector<Rule> arguments;  // A later one overrides an earlier one.
  std::vector<Rule> symbols;
  std::vector<std::string_view> overloadsLeftOut;
  std::bitset<32> traits;
  std::string_view property;  // The name of its defining property.
  std::string_view leftOut;   // Why the generator does not draw it.
};

Constraints constraintsOf(std::string_view op);
// Those that constraints.txt spells out, with no wildcard.
std::vector<std::string_view> constrainedOperators();

}  // namespace opdrift
