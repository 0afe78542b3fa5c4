// A program's generic call, or sequence of them, on one backend. The oracles make it in several
// ways.
#pragma once

#include "core/graph/generic_call.h"
#include "core/ops/generic/operators.h"
#include "oracles/oracle.h"

namespace opdrift {

using HostTensors = std::vector<SharedTensor>;

inline constexpr std::string_view kArgumentsRefused = "the operator refused its arguments";
inline constexpr std::string_view kLayoutRefused = "refused in this layout, variant or batch";

class GenericCall {
 public:
  // Nothing if the program has none, or if the run has not computed their operands.
  static std::optional<GenericCall> of(const Trial& trial, std::vector<Finding>& findings);

  const Graph& graph() const { return trial_.graph; }
  ValueId id() const { return id_; }
  const GenericCalls& calls() const { return calls_; }
  const Node& node() const { return *graph().program()[id_].node(); }
  const GenericOperator& op() const { return *graph()[id_].op->generic; }
  const BackendInfo& backend() const { return trial_.run().backend; }
  const HostTensors& operands() const { return operands_; }
  bool isRandom() const;
  bool isTiled() const { return hasTiledOperand(graph()); }
  // Whether a reference already judges such a call's values and first gradients.
  bool isCovered() const;
  // Whether the plain call runs this backend's own kernel.
  bool ownsPlainCall() const;

  // A stray write or a changed operand becomes a finding here.
  Observation observe(CallStyle style, HostTensors operands, std::vector<Transform> transforms = {},
                      bool zeroesNewMemory = false) const;
  bool hasFinding() const;

  Finding blank(FindingKind kind, Against against, int result = 0) const;
  void report(Finding finding) const;
  void skip(std::string_view reason) const;
  void skip(const Observation& failed) const;
  OperatorStatistics& counts() const { return trial_.statistics.of(op().name); }

 private:
  GenericCall(const Trial& trial, GenericCalls calls, HostTensors operands,
              std::vector<Finding>& findings)
      : trial_(trial),
        calls_(std::move(calls)),
        id_(calls_.last()),
        operands_(std::move(operands)),
        findings_(findings) {}

  const Trial& trial_;
  GenericCalls calls_;
  ValueId id_;
  HostTensors operands_;
  std::vector<Finding>& findings_;
};

// Infinite if one is NaN.
double largestIn(const Values& values);
double largestIn(const HostTensors& tensors);
bool haveSameShapes(const HostTensors& a, const HostTensors& b);

}  // namespace opdrift
