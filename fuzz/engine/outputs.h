// Files that the user names for us to write.
#pragma once

#include <string>

namespace opdrift {

enum class Output : std::uint8_t { statistics, junit, record };

inline constexpr std::string_view kRecordHeading = "# Recorded by fuzz_ops\n";
// Goes before a program that only a process of its own should run.
inline constexpr std::string_view kRecordedRisk = "# The next program may meet a known crash.\n";
inline constexpr std::string_view kJunitSuite = "<testsuite name=\"opdrift\"";

// Before any work is done, refuses a file that cannot be written, or that holds something else than
// this kind of output.
void checkOutput(const std::string& path, Output kind);

}  // namespace opdrift
