// The output, loss and gradient oracles. Each node is judged on the backend's own inputs, so
// rounding never compounds and the first wrong node is the culprit.
#pragma once

#include "oracles/oracle.h"

namespace opdrift {

inline constexpr std::string_view kNotSupported = "not supported";

// The tensor that a finding of this part is about. Null if the run did not make it.
const HostTensor* tensorOf(const Trace& trace, ValueId node, TensorRole part, int operand);

class PerNodeOracle : public Oracle {
 public:
  explicit PerNodeOracle(bool strict) : strict_(strict) {}

  // The findings come in the order in which the run computed them.
  void judge(const Trial& trial, std::vector<Finding>& findings) override;
  // For each value of the last run, its largest error as a share of the bound.
  const Values& errorToBoundRatios() const { return errorToBoundRatios_; }

 private:
  bool strict_;
  ExpectedTensor buffer_;
  Values errorToBoundRatios_;
};

}  // namespace opdrift
