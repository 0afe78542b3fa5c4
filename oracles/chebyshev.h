// The largest difference between two tensors' elements.
#pragma once

#include "core/numerics/bounded.h"

namespace opdrift {

struct Comparison {
  // In units of each element's own bound, so over 1 is wrong.
  double distance = 0;
  Index worst = 0;
  Index wrong = 0;
  // Elements that were not comparable, and why.
  Index excused = 0;
  UncertaintyFlags skipReasons = 0;
  bool isBlind = false;  // Zeros would agree too.

  bool differs() const { return wrong > 0; }
};

double boundAt(const ExpectedTensor& expected, Index i, const Precision& precision);
// NaN for an element that is not comparable.
double distanceAt(const ExpectedTensor& expected, Index i, double actual,
                  const Precision& precision);
Comparison compare(const ExpectedTensor& expected, const Values& actual,
                   const Precision& precision);

struct PlainDistance {
  double distance = 0;
  Index worst = 0;
};

// In absolute units. Two NaNs agree, and a NaN is infinitely far from anything else.
PlainDistance plainDistance(const Values& a, const Values& b);

}  // namespace opdrift
