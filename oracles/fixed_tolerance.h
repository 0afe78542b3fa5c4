// The classic rule: one plain distance between two whole runs. Rounding compounds here, so it
// informs every finding but raises one only under --tolerance.
#pragma once

#include "oracles/oracle.h"

namespace opdrift {

inline constexpr std::string_view kToleranceDetail = "tolerance";

// Sets the last run against the first, or a lone run against the reference.
EndToEnd endToEndDistances(const Graph& graph, Runs runs, const Trace& start);

// It speaks only where no other oracle has found anything.
class FixedToleranceOracle : public Oracle {
 public:
  explicit FixedToleranceOracle(double tolerance) : tolerance_(tolerance) {}

  void judge(const Trial& trial, std::vector<Finding>& findings) override;

 private:
  double tolerance_;
};

}  // namespace opdrift
