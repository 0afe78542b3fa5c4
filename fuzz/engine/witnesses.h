// A known issue is active only where its own program still fails as the entry says.
#pragma once

#include "fuzz/engine/options.h"

namespace opdrift {

// Forks, so the caller must have no threads and no device.
bool witnessShows(const Options& options, std::uint64_t fingerprint, const std::string& backend);

// Calls `trial` once for each issue and backend on this build and machine, and keeps the answers in
// the user's cache.
KnownIssues::StillShows remembering(const Options& options, KnownIssues::StillShows trial);

// The issues of these options, for a process that may fork.
KnownIssues activeIssues(const Options& options);

}  // namespace opdrift
