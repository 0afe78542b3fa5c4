// A small process that a harness forks before it has threads or a device. From there, sandboxes can
// be forked for what might end the harness's own process.
#pragma once

#include "fuzz/engine/channel.h"
#include "fuzz/engine/options.h"

namespace opdrift {

class Isolator {
 public:
  explicit Isolator(const Options& options);
  ~Isolator() { stop(); }
  Isolator(const Isolator&) = delete;
  Isolator& operator=(const Isolator&) = delete;

  struct Result {
    std::vector<Finding> findings;
    Statistics statistics;
    std::string unsupported;
  };

  // On one backend of the linked LibTorch.
  Result check(const Graph& graph, std::string_view backend);
  bool tryWitness(const KnownIssue& issue, std::string_view backend);
  // Waits for it, so that its time counts as this process's.
  void stop() { channel_.hangUp(); }

 private:
  nlohmann::json ask(const nlohmann::json& request) const;

  Channel channel_;
};

}  // namespace opdrift
