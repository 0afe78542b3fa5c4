// The language in which known issues, learnt triggers and the skip list say what a node is like:
//   dtype in ['f16', 'bf16'] and weight.size[1] > 1024
// docs/known-issues.md lists its words.
#pragma once

#include "oracles/known/properties.h"

namespace opdrift {

class Condition {
 public:
  // It always holds.
  Condition() = default;
  // Throws BadInput, naming the nearest valid word.
  Condition(std::string_view text, const OpDef& op);

  // What is not known yet, such as the values that another node will compute, may be anything.
  bool mayHold(const Scene& scene) const;

  const std::string& text() const { return text_; }
  Scope scope() const { return expression_.scope; }
  bool asksIfInvalid() const { return asksIfInvalid_; }

 private:
  std::string text_;
  Expression expression_;
  bool asksIfInvalid_ = false;
};

// Any text, as a literal of the language.
std::string wordLiteral(std::string_view text);
// Such as ['f16', 'bf16'].
std::string listLiteral(const std::vector<std::string>& words);

}  // namespace opdrift
