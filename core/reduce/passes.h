// Each pass offers candidates, boldest first, and returns true as soon as one is taken. A candidate
// need not be valid, or simpler: those that are not cost no run.
#pragma once

#include "core/reduce/reduce.h"

namespace opdrift {

using Attempt = std::function<bool(Program)>;
using Simplification = bool (*)(const Specimen&, const Attempt&);

bool useInnerCall(const Specimen& specimen, const Attempt& attempt);
bool cutAfterCulprit(const Specimen& specimen, const Attempt& attempt);
bool cutBeforeCulprit(const Specimen& specimen, const Attempt& attempt);
bool dropNodes(const Specimen& specimen, const Attempt& attempt);
bool dropGradients(const Specimen& specimen, const Attempt& attempt);
bool dropOperands(const Specimen& specimen, const Attempt& attempt);

bool shrinkAxes(const Specimen& specimen, const Attempt& attempt);
bool dropAxes(const Specimen& specimen, const Attempt& attempt);

bool simplifyAttributes(const Specimen& specimen, const Attempt& attempt);
bool simplifyWays(const Specimen& specimen, const Attempt& attempt);
bool simplifyLayouts(const Specimen& specimen, const Attempt& attempt);
bool simplifyDType(const Specimen& specimen, const Attempt& attempt);
bool simplifyValues(const Specimen& specimen, const Attempt& attempt);

}  // namespace opdrift
