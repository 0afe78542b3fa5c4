// Makes a failing call small, and says what its fault needs.
#pragma once

#include <functional>

#include "fuzz/kernel/signature.h"

namespace opdrift::kernel {

// `unknown` is for a call that was refused, or that would take too long.
enum class Outcome : std::uint8_t { fails, passes, unknown, outOfTime };
using Trial = std::function<Outcome(const Call&)>;

Call shrink(const Signature& signature, Call call, const Trial& trial);

// Clauses such as "x.shape[1] is over 128 and not a multiple of 128".
std::vector<std::string> needsOf(const Signature& signature, const Call& call, const Trial& trial);

}  // namespace opdrift::kernel
