#include "oracles/known/generic_predicates.h"

#include <Eigen/SVD>
#include <algorithm>

#include "core/ops/support/lanes.h"

namespace opdrift {
namespace {

// Finite differences may step over a threshold that is this near.
constexpr double kMargin = 1.01;

struct Parts {
  TensorType type;
  Values real;
  Values imaginary;
};

// Nothing if only a run can tell what the operand holds.
std::optional<Parts> partsOf(const Graph& graph, ValueId id, std::size_t k) {
  const Node& node = *graph.program()[id].node();
  const std::vector<Wrapper>& wrappers = node.bindings[k].wrappers;
  const bool isComplex = wrappers == std::vector{Wrapper::complex};
  const Input* real = graph.program()[node.operands[k]].input();
  const Input* imaginary = isComplex ? graph.program()[node.operands[k + 1]].input() : real;
  if (real == nullptr || imaginary == nullptr || (!isComplex && !wrappers.empty()))
    return std::nullopt;
  return Parts{real->type, materialize(real->contents, real->type).values,
               isComplex ? materialize(imaginary->contents, real->type).values
                         : Values(real->type.elements())};
}

double numberAt(const Graph& graph, ValueId id, std::string_view name, double usual = 0) {
  const Attributes& attributes = graph.program()[id].node()->attributes;
  const auto found = std::ranges::find(attributes, name, &Attribute::name);
  if (found == attributes.end()) return usual;
  if (const auto* whole = std::get_if<Index>(&found->value)) return static_cast<double>(*whole);
  const auto* real = std::get_if<double>(&found->value);
  return real != nullptr ? *real : usual;
}

}  // namespace

bool discardsSingularValue(const Graph& graph, ValueId node) {
  const double absolute = numberAt(graph, node, "atol");
  const double relative = std::max(numberAt(graph, node, "rtol"), numberAt(graph, node, "rcond"));
  if (absolute <= 0 && relative <= 0) return false;
  const std::optional<Parts> parts = partsOf(graph, node, 0);
  if (!parts || parts->type.rank() < 2) return true;
  const Index rows = parts->type.size(-2);
  const Index columns = parts->type.size(-1);
  for (Index start = 0; start < parts->type.elements(); start += rows * columns) {
    const Eigen::Map<const Eigen::MatrixXd> real(&parts->real[start], columns, rows);
    const Eigen::Map<const Eigen::MatrixXd> imaginary(&parts->imaginary[start], columns, rows);
    // It has each singular value of the complex matrix twice.
    Eigen::MatrixXd both(2 * columns, 2 * rows);
    both << real, -imaginary, imaginary, real;
    const Eigen::VectorXd values = both.jacobiSvd().singularValues();
    if (values.minCoeff() <= kMargin * std::max(absolute, relative * values.maxCoeff()))
      return true;
  }
  return false;
}

bool clampsNorm(const Graph& graph, ValueId node) {
  const Node& call = *graph.program()[node].node();
  int rank = 0;
  for (const ValueId operand : call.operands) rank = std::max(rank, graph[operand].type.rank());
  const auto dim = static_cast<int>(numberAt(graph, node, "dim", 1));
  const int fromEnd = dim < 0 ? dim : dim - rank;
  const double eps = kMargin * numberAt(graph, node, "eps", 1e-8);
  for (std::size_t k = 0; k < call.operands.size(); ++k) {
    std::optional<Parts> parts = partsOf(graph, node, k);
    if (!parts || fromEnd >= 0 || fromEnd < -rank) return true;
    parts->type.shape.insert(parts->type.shape.begin(), rank - parts->type.rank(), 1);
    for (const Lane& lane : lanesOf(parts->type, rank + fromEnd)) {
      double norm = 0;
      for (Index i = 0; i < lane.length; ++i) norm = std::hypot(norm, parts->real[lane[i]]);
      if (norm <= eps) return true;
    }
  }
  return false;
}

}  // namespace opdrift
