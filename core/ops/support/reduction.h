// The `reduction` attribute of a loss.
#pragma once

#include "core/ops/support/kit.h"

namespace opdrift {

class Reduction {
 public:
  Field field() { return {"reduction", &name_}; }
  void draw(Rng& rng) { name_ = rng.oneOf({"none", "mean", "sum"}); }

  bool isNone() const { return std::string_view(name_) == "none"; }
  bool isMean() const { return std::string_view(name_) == "mean"; }
  const std::string& name() const { return name_; }

  Shape resultShape(const Shape& unreduced) const {
    if (!isNone() && !isMean() && name_ != "sum") {
      refuse("reduction is ", quote(name_), "; it must be none, mean or sum");
    }
    return isNone() ? unreduced : Shape{};
  }

  Bounded cotangentOf(const Evaluation& node, Index term) const {
    return node.cotangentAt(isNone() ? term : 0);
  }

 private:
  std::string name_ = "mean";
};

}  // namespace opdrift
