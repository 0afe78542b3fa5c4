// Each pass offers candidates, boldest first, and returns true as soon as one is taken. A candidate
// need not be valid, or simpler: those that are not cost no run.
#pragma once

#include "core/reduce/reduce.h"

namespace opdrift {

using Attempt = std::function<bool(Program)>;
using Simplification = bool (*)(const Candidate&, const Attempt&);

bool useInnerCall(const Candidate& specimen, const Attempt& attempt);
bool cutAfterCulprit(const Candidate& specimen, const Attempt& attempt);
bool cutBeforeCulprit(const Candidate& specimen, const Attempt& attempt);
bool dropNodes(const Candidate& specimen, const Attempt& attempt);
bool dropGradients(const Candidate& specimen, const Attempt& attempt);
bool dropOperands(const Candidate& specimen, const Attempt& attempt);

bool shrinkAxes(const Candidate& specimen, const Attempt& attempt);
bool dropAxes(const Candidate& specimen, const Attempt& attempt);

bool simplifyAttributes(const Candidate& specimen, const Attempt& attempt);
bool simplifyCallOptions(const Candidate& specimen, const Attempt& attempt);
bool simplifyLayouts(const Candidate& specimen, const Attempt& attempt);
bool simplifyDType(const Candidate& specimen, const Attempt& attempt);
bool simplifyValues(const Candidate& specimen, const Attempt& attempt);

}  // namespace opdrift
