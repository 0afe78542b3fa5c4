// The features that libFuzzer sees. An input with one that is new joins the corpus.
#pragma once

#include <cstdint>

namespace opdrift {

// Safe in a signal handler.
void countFeature(std::uint64_t hash);

}  // namespace opdrift
