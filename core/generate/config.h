// Which operators and dtypes a run is about.
#pragma once

#include <set>

#include "core/graph/graph.h"

namespace opdrift {

// What the backends make of the ways to call an operator.
struct BackendCapabilities {
  bool rawCalls = true;  // Invalid calls and backward operators, which need the guard allocator.
  bool outVariants = true;
  bool compiles = false;  // Then control flow and writes through views matter.
  // Only a graph's ends are judged, and one doubtful node leaves all that follow it not comparable.
  bool hidesIntermediates = false;
  bool definesNonFinite = true;
  // Whether they have no float type but the selected ones, which a cast could otherwise leave.
  bool lackOtherFloats = false;
  bool gradients = true;  // Whether any of them has a backward pass.
  // CUDA's kernels change their ways for rows of over 12,000 elements, and for sums of over
  // 130,000.
  bool longRows = false;
  // The share of fresh programs that are a layer of a real model.
  double layers = 0;
  // The share of programs that have only core operators, in a run over all of them.
  double core = 0;
  std::vector<LeakProbe> leakProbes;
  // Otherwise generic calls are drawn only for a name of --ops that stands for nothing else.
  bool genericCalls = true;
  bool decompositions = false;
};

inline constexpr std::string_view kNeedsCuda = "it has a kernel only for CUDA";

// Whether a name of --ops stands for this operator.
bool answersTo(const OpDef& op, std::string_view name);

class GeneratorConfig {
 public:
  GeneratorConfig();

  // Each takes a comma-separated list, and throws BadInput with the nearest valid choice.
  void selectOperators(std::string_view names);
  void selectDTypes(std::string_view names);

  // Leaves out the other operators, and generic calls.
  void keepOnly(const std::set<const OpDef*>& operators);
  // For a run with no CUDA backend.
  void leaveOutCudaOperators();
  bool draws(const GenericOperator& op) const;

  // How many times the usual size the tensors are.
  void selectSize(double times);
  Index size() const { return size_; }
  // Calls get so many rows before their own that they pass 2^31 or 2^32 elements.
  void selectGiant() { isGiant_ = true; }
  bool isGiant() const { return isGiant_; }

  BackendCapabilities capabilities;

  // As they were last selected.
  const std::vector<std::string>& operatorNames() const { return operatorNames_; }
  const std::vector<const GenericOperator*>& namedGenericOperators() const { return namedTickets_; }
  std::set<const OpDef*> drawnOperators() const;
  bool admits(const OpDef& op) const;
  bool admits(DType dtype) const;
  bool admits(const Graph& graph) const;

  // Operators with more attributes and operands have more to explore, and come up more often.
  const OpDef& drawOperator(Rng& rng) const { return *rng.pick(tickets_); }
  const GenericOperator& drawGenericOperator(Rng& rng) const { return *rng.pick(genericTickets()); }
  // The share of programs that are one generic call.
  double genericShare() const;
  // A float type, unless none is selected.
  DType drawDType(Rng& rng) const { return rng.pick(floats_.empty() ? integrals_ : floats_); }
  // An integer type or bool, unless none is selected.
  DType drawIntegralType(Rng& rng) const {
    return rng.pick(integrals_.empty() ? floats_ : integrals_);
  }
  // Throws BadInput if no selected operator takes a selected dtype.
  void check() const;

 private:
  void add(const OpDef& op);
  void add(const GenericOperator& op, bool isNamed);
  const std::vector<const GenericOperator*>& genericTickets() const {
    return capabilities.genericCalls ? genericTickets_ : namedTickets_;
  }

  std::vector<std::string> operatorNames_;
  std::vector<const OpDef*> tickets_;
  std::vector<bool> selected_;
  std::vector<const GenericOperator*> genericTickets_;
  std::vector<const GenericOperator*> namedTickets_;
  std::set<const GenericOperator*> selectedGeneric_;
  std::vector<DType> floats_;
  std::vector<DType> integrals_;
  Index size_ = 1;
  bool isGiant_ = false;
  bool hasCuda_ = true;
};

}  // namespace opdrift
