// Evaluates the numbers and lists of constraints.txt for one call. Its head describes them.
#pragma once

#include <map>

#include "core/ops/generic/constraints.h"
#include "core/ops/rng.h"

namespace opdrift {

class Expressions {
 public:
  Expressions(const Constraints& constraints, Rng& rng, Index elementBudget)
      : constraints_(constraints), rng_(rng), elementBudget_(elementBudget) {}

  // One of the alternatives a|b|c.
  std::string_view choose(std::string_view text);
  Index number(std::string_view text);
  Shape list(std::string_view text);

 private:
  Index range(std::string_view& text);
  Index sum(std::string_view& text);
  Index term(std::string_view& text);
  Index atom(std::string_view& text);
  Index numberNamed(std::string_view name);
  Shape listNamed(std::string_view name);
  Shape mainShape();
  std::optional<std::string_view> definitionOf(std::string_view name) const;

  const Constraints& constraints_;
  Rng& rng_;
  Index elementBudget_;
  std::map<std::string, Index, std::less<>> numbers_;
  std::map<std::string, Shape, std::less<>> lists_;
};

// At each `separator` outside any brackets.
std::vector<std::string_view> splitOutside(std::string_view text, char separator);

}  // namespace opdrift
