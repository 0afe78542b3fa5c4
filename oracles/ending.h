// How a run ended, if that was not by finishing or by an error.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace opdrift {

struct Ending {
  enum class Cause : std::uint8_t { other, signal, exit, overrun, hang, outOfMemory, sanitizer };

  Cause cause = Cause::other;
  int number = -1;  // The signal, or the exit status if it is known.

  static Ending ofWaitStatus(int status);
  bool isSignal(int signal) const { return cause == Cause::signal && number == signal; }
  // Together they complete "the forward pass ...". It allocates nothing, for a signal handler.
  std::array<std::string_view, 2> words() const;
  bool operator==(const Ending&) const = default;
};

}  // namespace opdrift
