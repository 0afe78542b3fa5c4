// Names the operator when the process is about to die: of a signal, a hang or a call to exit.
#pragma once

#include "core/backends/backend.h"
#include "fuzz/campaign/in_flight_program.h"
#include "fuzz/engine/options.h"

namespace opdrift::crash_handler {

// Call once libFuzzer has set its own handlers. They run next, and save the input. In a campaign
// the cause goes into the worker's in-flight file as well.
void install(Progress& progress, const Options& options, InFlightProgram* inFlight);

// Marks the program that is running, for as long as it lives.
class Watch {
 public:
  // For a later step of training, `text` is the program that it comes from.
  Watch(const Graph& graph, std::string_view text, bool isLaterStep);
  ~Watch();
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
};

// Prints the explanation, the program and the token, and aborts.
[[noreturn]] void reportAndAbort(std::string_view explanation, std::string_view signature);

}  // namespace opdrift::crash_handler
