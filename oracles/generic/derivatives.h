// Holds a generic call's derivatives, in either mode and to the second order, against finite
// differences of the order below.
#pragma once

#include "oracles/oracle.h"

namespace opdrift {

class DerivativeOracle : public Oracle {
 public:
  void judge(const Trial& trial, std::vector<Finding>& findings) override;
};

}  // namespace opdrift
