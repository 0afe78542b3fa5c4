// The backends that run in a Python process.
#pragma once

#include "core/backends/backend.h"
#include "core/backends/python/protocol.h"
#include "core/backends/python/spec.h"

namespace opdrift::python {

// A backend, and the Python that has been found to have it.
struct Installed {
  Spec spec;
  Description offers;

  const BackendInfo& info() const { return offers.info; }
  // Of the framework whose faults a known issue is about.
  const std::string& version() const { return offers.versions.front().second; }
};

class Unusable : public BadInput {
 public:
  Unusable(const Spec& spec, std::string why, bool lacksTorch)
      : BadInput(strCat("the backend ", quote(spec.nameInSignatures()), ' ', why)),
        why(std::move(why)),
        lacksTorch(lacksTorch) {}

  std::string why;  // With what to do about it.
  bool lacksTorch;
};

// Throws Unusable unless the spec's Python can load the file, and has its framework.
Installed inspect(const Spec& spec);

// Throws BadInput if the framework does not start.
std::unique_ptr<Backend> open(const Installed& backend, double hangSeconds);

// For a backend that shows only a graph's ends: the lines of a script that take its inputs through
// `stage`, and leave `outputs` and `grads`.
ReproducerLines reproducerLines(const Installed& backend, const Graph& graph,
                                std::string_view stage);

}  // namespace opdrift::python
