#include "core/ops/kits/formula.h"

namespace opdrift {
namespace {

struct Attention : Formula {
  bool isCausal = false;
  double scale = 1;

  // The fused kernels round the weights before they meet the values.
  Attention() : Formula(Stores::always) {}

  Fields fields() override { return {{"is_causal", &isCausal}, {"scale", &scale, true}}; }

  void draw(Draft& draft) override {
    Dice& dice = draft.dice;
    Shape key = draft.subject.shape;
    key.end()[-2] = dice.length(3 * draft.room / draft.subject.elements());
    Shape value = key;
    if (dice.chance(0.2)) value.back() = dice.length(8);
    draft.requests = {{key}, {value}};
    scale = dice.oneOf({1.0, 0.5, 0.125, 1 / std::sqrt(static_cast<double>(key.back()))});
    isCausal = dice.chance(0.3);
    if (!isCausal && dice.chance(0.3))
      draft.requests.push_back({{draft.subject.size(-2), key.end()[-2]}, Request::Kind::weights});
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
    return kFormulaWork * static_cast<double>((result.elements() + operands[0].type.elements()) *
                                              operands[1].type.size(-2));
  }

  static Real dot(Tape& tape, const Real* a, const Real* b, Index step, Index count) {
    Reals terms(count);
    for (Index k = 0; k < count; ++k) terms[k] = a[k] * b[k * step];
    return sum(tape, terms);
  }

  Reals evaluate(const Inputs& in) const override {
    const Index queries = in.type(0).size(-2);
    const Index keys = in.type(1).size(-2);
    const Index depth = in.type(0).size(-1);
    const Index width = in.type(2).size(-1);
    Reals results;
    for (Index row = 0; row < std::ssize(in[0]) / depth; ++row) {
      const Index first = row / queries * keys;
      Reals weights(isCausal ? std::min(row % queries + 1, keys) : keys);
      for (Index k = 0; k < std::ssize(weights); ++k) {
        weights[k] =
            dot(in.tape, &in[0][row * depth], &in[1][(first + k) * depth], 1, depth) * scale;
        if (in.has(3)) weights[k] = weights[k] + in[3][row % queries * keys + k];
      }
      const Real normaliser = logSumExp(in.tape, weights);
      for (Real& weight : weights) weight = exp(weight - normaliser);
      for (Index k = 0; k < width; ++k)
        results.push_back(
            dot(in.tape, weights.data(), &in[2][first * width + k], width, std::ssize(weights)));
    }
    return results;
  }

  // A kernel may multiply what the causal mask hides, so nothing is sure beside a number that is
  // not finite.
  static void excuseIfNotFinite(const Evaluation& node, const HostTensor* cotangent,
                                Estimate& out) {
    std::vector<const HostTensor*> tensors = node.operands;
    if (cotangent != nullptr) tensors.push_back(cotangent);
    for (const HostTensor* tensor : tensors) {
      const auto isWild = [&](double x) { return !(x * x < node.precision.workLargest / 0x1p16); };
      if (std::ranges::any_of(tensor->values, isWild))
        std::ranges::fill(out.doubts, doubt::kConvention);
    }
  }

  void forward(const Evaluation& node, Estimate& out) const override {
    Formula::forward(node, out);
    excuseIfNotFinite(node, nullptr, out);
  }

  void backward(const Evaluation& node, int operand, Estimate& out) const override {
    Formula::backward(node, operand, out);
    excuseIfNotFinite(node, node.cotangent, out);
  }
};

const bool kEnrolled =
    enroll<Attention>({.name = "scaled_dot_product_attention",
                       .family = "linear",
                       .subject = {.leastRank = 3, .mostRank = 4, .mayBeEmpty = false},
                       .leastOperands = 3,
                       .operands = {"query", "key", "value", "attn_mask"},
                       .roles = "sssw",
                       .aten = "scaled_dot_product_attention 0 1 2 3 #0.0 is_causal scale=scale",
                       .python = "F.scaled_dot_product_attention"});

}  // namespace
}  // namespace opdrift
