#include "core/ops/support/kit.h"

namespace opdrift {
namespace {

// One query's weights over the keys that it sees.
struct Row {
  Index number;
  Index firstKey;
  std::vector<Bounded> weights;
};

// Fused kernels work in the working type, and store the weights before these meet the values.
// Composed ones store the scaled query and key, and the scores, too.
struct Attention : BoundOp {
  bool isCausal = false;
  double scale = 1;

  Fields fields() override { return {{"is_causal", &isCausal}, {"scale", &scale, true}}; }

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    Shape key = context.self.shape;
    key.end()[-2] =
        rng.length(rng.favoursWidths() ? 2 * key.end()[-2]
                                       : 3 * context.elementBudget / context.self.elements());
    Shape value = key;
    if (rng.chance(0.2)) value.back() = rng.length(8);
    context.operandSpecs = {{key}, {value}};
    scale = rng.oneOf({1.0, 0.5, 0.125, 1 / std::sqrt(static_cast<double>(key.back()))});
    isCausal = rng.chance(0.3);
    if (!isCausal && rng.chance(0.3))
      context.operandSpecs.push_back(
          {{context.self.size(-2), key.end()[-2]}, OperandSpec::Kind::weights});
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& query = operands[0].type;
    const TensorType& key = operands[1].type;
    const TensorType& value = operands[2].type;
    require(key.rank() == query.rank() && value.rank() == query.rank() &&
                key.elements() * value.elements() > 0,
            "the key and the value must have the query's axes, and not be empty");
    require(std::equal(key.shape.begin(), key.shape.end() - 2, query.shape.begin()) &&
                key.size(-1) == query.size(-1) &&
                std::equal(key.shape.begin(), key.shape.end() - 1, value.shape.begin()),
            "the shapes of the query, the key and the value do not fit each other");
    require(operands.size() == 3 ||
                (!isCausal && operands[3].type.shape == Shape{query.size(-2), key.size(-2)}),
            "a mask has a row for each query and a column for each key, and excludes is_causal");
    require(scale > 0 && scale <= 16, "scale must be above 0, and at most 16");
    Shape shape = query.shape;
    shape.back() = value.size(-1);
    return shape;
  }

  double work(Operands operands, const TensorType& result) const override {
    return 6 * static_cast<double>((result.elements() + operands[0].type.elements()) *
                                   operands[1].type.size(-2));
  }

  Bounded score(const Evaluation& node, Index row, Index key) const {
    const Precision& p = node.precision;
    const Index depth = node.type(0).size(-1);
    Sum dot;
    for (Index c = 0; c < depth; ++c)
      dot.add({node.values(0)[row * depth + c] * node.values(1)[key * depth + c]});
    Bounded scaled = roundedToDType(dot.total(p)) * p.scalar(scale);
    const double factors =
        std::min(2 * dot.magnitude, 2 * std::abs(dot.value) + 4 * std::sqrt(dot.squares));
    scaled.error +=
        finiteSize(scale * factors * (p.half ? p.storeRoundoff : kStepRoundoffs * p.workRoundoff));
    if (node.operands.size() < 4) return scaled;
    const Index keys = node.type(1).size(-2);
    return roundedToDType(scaled + node.at(3, row % node.type(0).size(-2) * keys + key % keys));
  }

  Row rowOf(const Evaluation& node, Index number) const {
    // Vector kernels have a quicker exponential.
    constexpr double kExpRoundoffs = 64;
    const Precision& p = node.precision;
    const Index leakProbes = node.type(0).size(-2);
    const Index keys = node.type(1).size(-2);
    Row row{number, number / leakProbes * keys};
    UncertaintyFlags uncertainties = 0;
    double most = -HUGE_VAL;
    for (Index k = 0; k < (isCausal ? std::min(number % leakProbes + 1, keys) : keys); ++k) {
      const Bounded& each = row.weights.emplace_back(score(node, number, row.firstKey + k));
      uncertainties |= each.propagated();
      most = std::max(most, each.value);
    }
    double total = 0;
    double mostTotal = 0;
    for (const Bounded& each : row.weights) {
      total += std::exp(each.value - most);
      mostTotal += std::exp(each.value - most + each.error);
    }
    // A row that is masked out is zero or NaN.
    if (std::isinf(most)) uncertainties |= uncertain::kConvention;
    if (std::isinf(mostTotal)) uncertainties |= uncertain::kIllConditioned;
    for (Bounded& each : row.weights) {
      const double weight = std::exp(each.value - most) / total;
      const double roundoffs = kExpRoundoffs + static_cast<double>(keys) +
                               2 * kStepRoundoffs * (finiteSize(each.value) + finiteSize(most));
      const double slip = each.error + std::log(mostTotal / total) + roundoffs * p.workRoundoff;
      const double error = std::exp(each.value - most + slip) / total - weight;
      if (std::isinf(error)) uncertainties |= uncertain::kIllConditioned;
      each = roundedToDType(roundedToDType(Bounded{weight, finiteSize(error) + p.workTiny, 0, &p}));
    }
    for (Bounded& each : row.weights) each.uncertainties = uncertainties;
    return row;
  }

  static Index rowsOf(const Evaluation& node) {
    return node.type(0).elements() / node.type(0).size(-1);
  }

  // Whether the batch entry that this row is in has such an element in this tensor.
  static bool someInBatch(const Evaluation& node, Index row, const HostTensor& tensor,
                          const std::function<bool(double)>& holds) {
    const Index size = tensor.type.size(-2) * tensor.type.size(-1);
    return std::ranges::any_of(
        std::span(tensor.values).subspan(row / node.type(0).size(-2) * size, size), holds);
  }

  // Kernels take infinite scores, and sums near the end of the range, each in their own way. They
  // may also multiply what a mask hides.
  static UncertaintyFlags uncertaintiesOfBatch(const Evaluation& node, Index row, bool inBackward) {
    const auto isWild = [&](double x) { return x * x >= node.precision.workLargest / 0x1p16; };
    const auto isNotFinite = [](double x) { return !std::isfinite(x); };
    std::vector<const HostTensor*> tensors(node.operands.begin(), node.operands.begin() + 3);
    if (inBackward) tensors.push_back(node.cotangent);
    UncertaintyFlags uncertainties = 0;
    for (const HostTensor* tensor : tensors) {
      if (someInBatch(node, row, *tensor, isWild)) uncertainties |= uncertain::kConvention;
      if (someInBatch(node, row, *tensor, isNotFinite))
        uncertainties |= inBackward ? uncertain::kConvention : uncertain::kMayBeNonFinite;
    }
    const auto spoils = [&](double x) {
      return x != -HUGE_VAL && (isWild(x) || (inBackward && std::isnan(x)));
    };
    if (node.operands.size() == 4 && std::ranges::any_of(node.values(3), spoils))
      uncertainties |= uncertain::kConvention;
    return uncertainties;
  }

  static Bounded times(const Bounded& a, double b) {
    return {a.value * b, a.error * finiteSize(b), a.propagated()};
  }

  static Bounded attended(const Evaluation& node, const Row& row, Index column) {
    const Index width = node.type(2).size(-1);
    Sum sum;
    for (Index key = row.firstKey; const Bounded& weight : row.weights) {
      const double value = node.values(2)[key++ * width + column];
      sum.add(weight.value == 0 && std::isnan(value) ? Bounded{} : times(weight, value));
    }
    return sum.total(node.precision);
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const Index width = node.type(2).size(-1);
    UncertaintyFlags uncertainties = 0;
    for (Index number = 0; number < rowsOf(node); ++number) {
      if (number % node.type(0).size(-2) == 0)
        uncertainties = uncertaintiesOfBatch(node, number, false);
      const Row row = rowOf(node, number);
      for (Index c = 0; c < width; ++c)
        out.set(number * width + c, attended(node, row, c).with(uncertainties));
    }
  }

  using Gradients = std::array<std::vector<Sum>, 3>;

  void addGradients(const Evaluation& node, const Row& row, Gradients& sums) const {
    const Precision& p = node.precision;
    const Index depth = node.type(0).size(-1);
    const Index width = node.type(2).size(-1);
    const double* g = &node.cotangent->values[row.number * width];
    std::vector<Bounded> ofWeights;
    Sum centre;
    for (Index key = row.firstKey; const Bounded& weight : row.weights) {
      Sum dot;
      for (Index c = 0; c < width; ++c) {
        dot.add({g[c] * node.values(2)[key * width + c]});
        sums[2][key * width + c].add(times(weight, g[c]));
      }
      centre.add(roundedToDType(weight * ofWeights.emplace_back(roundedToDType(dot.total(p)))));
      ++key;
    }
    // Fused kernels take this sum from the stored result instead.
    for (Index c = 0; c < width; ++c) {
      const double result = node.result->values[row.number * width + c];
      centre.error += finiteSize(g[c]) * (2 * p.storeRoundoff * finiteSize(result) + p.storeTiny);
    }
    const Bounded mean = centre.total(p);
    for (Index k = 0; k < std::ssize(row.weights); ++k) {
      const Bounded ofScore =
          roundedToDType(roundedToDType(row.weights[k] * (ofWeights[k] - mean)) * p.scalar(scale));
      const Index key = row.firstKey + k;
      // The plain path scales the query and the key by the root first, where they may underflow.
      const double underflow = finiteSize(ofScore.value * p.workTiny / std::sqrt(std::abs(scale)));
      for (Index c = 0; c < depth; ++c) {
        Sum& ofQuery = sums[0][row.number * depth + c];
        Sum& ofKey = sums[1][key * depth + c];
        ofQuery.add(times(ofScore, node.values(1)[key * depth + c]));
        ofKey.add(times(ofScore, node.values(0)[row.number * depth + c]));
        ofQuery.error += underflow;
        ofKey.error += underflow;
      }
    }
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    // Kernels go through the other axis in blocks, and add each to the stored gradient.
    constexpr double kBlock = 32;
    const Gradients& sums = node.remembered([&] {
      Gradients all;
      for (int k = 0; k < 3; ++k) all[k].resize(node.type(k).elements());
      for (Index row = 0; row < rowsOf(node); ++row) addGradients(node, rowOf(node, row), all);
      return all;
    });
    const Index each = node.type(operand).size(-2) * node.type(operand).size(-1);
    const Terms terms{.areCentred = operand > 0 && isCentred(node.cotangentDrawn)};
    UncertaintyFlags uncertainties = 0;
    for (Index i = 0; i < out.size(); ++i) {
      if (i % each == 0)
        uncertainties = uncertaintiesOfBatch(node, i / each * node.type(0).size(-2), true);
      const Sum& sum = sums[operand][i];
      const double blocks = sum.terms / (operand == 0 ? 4 * kBlock : kBlock);
      out.set(i, sum.total(node.precision, 3 + blocks, terms).with(uncertainties));
    }
  }
};

const bool kRegistered =
    registerOp<Attention>({.name = "scaled_dot_product_attention",
                           .family = "linear",
                           .self = {.minRank = 3, .maxRank = 4, .mayBeEmpty = false},
                           .minOperands = 3,
                           .operands = {"query", "key", "value", "attn_mask"},
                           .roles = {Role::same, Role::same, Role::same, Role::constant},
                           .aten = {"scaled_dot_product_attention",
                                    {{"query", From{"self"}},
                                     "key",
                                     "value",
                                     "attn_mask",
                                     {"dropout_p", 0.0},
                                     "is_causal",
                                     "scale"}},
                           .python = "F.scaled_dot_product_attention"});

}  // namespace
}  // namespace opdrift
