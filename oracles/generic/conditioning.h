// How far a generic call's results may be from one another, measured on the call itself.
// docs/generic-operators.md explains the allowance.
#pragma once

#include "oracles/generic/generic_call.h"

namespace opdrift {

class Conditioning {
 public:
  Conditioning(const GenericCall& call, const Observation& plain, bool strict);

  // The same call in float64. Null if there is none with results of the same shapes.
  const Observation* wide();
  // Whether the operands hold NaN, infinities, or values whose squares, or sums of them, leave
  // their dtype.
  bool hasWildOperands() const { return hasWildOperands_; }

  // Counts the comparison of `actual` with `centre`, which stand for this result.
  std::optional<WorstElement> judge(std::size_t result, const HostTensor& actual,
                                    const HostTensor& centre, Against against);
  std::optional<WorstElement> judgeIdentity(const HostTensor& actual, const HostTensor& expected);

 private:
  ExpectedTensor allowance(std::size_t result, const HostTensor& actual, const HostTensor& centre,
                           Against against) const;
  // Makes the call again with each operand moved by a few roundoffs.
  void probe();
  std::optional<WorstElement> conclude(const ExpectedTensor& expected,
                                       const HostTensor& actual) const;

  const GenericCall& call_;
  const Observation& plain_;
  bool strict_;
  double roundoff_;
  double operandScale_;
  bool hasWildOperands_ = false;
  std::optional<Observation> wide_;
  std::vector<Values> spreads_;  // For each result, how far the probes moved each element.
};

}  // namespace opdrift
