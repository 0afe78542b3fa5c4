// What was asked for, and not checked. A run with any such gap does not pass.
#pragma once

#include "fuzz/engine/harness.h"

namespace opdrift {

inline constexpr int kNothingNew = 0;
inline constexpr int kFoundSomething = 1;
inline constexpr int kBadInput = 2;
inline constexpr int kUnchecked = 3;

// Each gap is a clause, such as "nothing was compared on torchscript".
using Gaps = std::vector<std::string>;

Gaps gapsInFuzzing(const Statistics& statistics, const Options& options,
                   const std::vector<std::string>& backends);
// `statistics` are of this program alone.
Gaps gapsInProgram(const Graph& graph, const Verdict& verdict, const Statistics& statistics,
                   const std::vector<std::string>& backends);

// Bad input outranks a finding, and that a gap.
int worseStatus(int a, int b);

}  // namespace opdrift
