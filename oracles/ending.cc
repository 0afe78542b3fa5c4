#include "oracles/ending.h"

#include <sys/wait.h>

#include "core/base/process.h"

namespace opdrift {

Ending Ending::ofWaitStatus(int status) {
  return WIFSIGNALED(status) ? Ending{Cause::signal, WTERMSIG(status)}
                             : Ending{Cause::exit, WEXITSTATUS(status)};
}

std::array<std::string_view, 2> Ending::words() const {
  switch (cause) {
    case Cause::signal:
      return {"died of ", signalName(number)};
    case Cause::exit:
      return {"called exit"};
    case Cause::overrun:
      return {"wrote outside the memory of a tensor"};
    case Cause::hang:
      return {"did not finish within --hang-seconds"};
    case Cause::outOfMemory:
      return {"ran out of memory"};
    case Cause::sanitizer:
      return {"failed a check of AddressSanitizer"};
    default:
      return {"ended"};
  }
}

}  // namespace opdrift
