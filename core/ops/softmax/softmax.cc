#include "core/ops/support/lanes.h"

namespace opdrift {
namespace {

struct Softmax : AlongAxis {
  Softmax() : AlongAxis("softmax") {}

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    if (out.size() == 0) return;
    const std::vector<Lane> all = lanes(node);
    const Normaliser normaliser(node.values(), all);
    const double roundoffs = kFunctionRoundoffs + static_cast<double>(all[0].length);
    const double* x = node.values().data();
    out.setEach(node.precision, [&](Index i, const Precision& p) {
      const double y = normaliser.powers[i] / normaliser.sum[i];
      // The subtraction's rounding is an absolute error of the exponent.
      return Bounded{
          y, roundoffs * p.workRoundoff * y * (1 + finiteSize(x[i] - normaliser.largest[i]))};
    });
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    const double* g = node.cotangent->values.data();
    const double* y = node.result->values.data();
    // On CUDA the products are a tensor of their own.
    const auto product = [&](Index i, const Precision& p) {
      return roundedToDTypeIf(p.cuda, p.exact(g[i]) * p.exact(y[i]));
    };
    out.setEach(node.precision, product);
    const ExpectedTensor totals = sumAlong(lanes(node), out, node.precision);
    out.setEach(node.precision, [&](Index i, const Precision& p) {
      const Bounded total = totals.at(i, p);
      // The CPU kernel subtracts first, which can overflow.
      return (product(i, p) - p.exact(y[i]) * total).with((p.exact(g[i]) - total).propagated());
    });
  }
};

// Gives zeros for a lane that is wholly masked with minus infinity, where softmax gives NaN.
struct SafeSoftmax : Softmax {
  void lower(CallBuilder& calls) const override { calls({"_safe_softmax", {"self", "dim"}}); }

  std::vector<InnerCall> innerCalls(Operands /*operands*/) const override {
    return {{"softmax", {{0}}, {{"dim", dim()}}}};
  }

  // torch.compile refuses to trace torch._safe_softmax, but takes the ATen call.
  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return std::nullopt;
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    Softmax::forward(node, out);
    for (const Lane& lane : lanes(node)) {
      Index masked = 0;
      while (masked < lane.length && node.values()[lane[masked]] == -HUGE_VAL) ++masked;
      if (masked < lane.length) continue;
      for (Index k = 0; k < lane.length; ++k) out.set(lane[k], {});
    }
  }
};

// With its noise unseen, any result that sums to one is right, and backward must follow it. Alone,
// the reference adds no noise.
struct GumbelSoftmax : Softmax {
  double tau = 1;
  Index drawnFrom = 0;

  Fields fields() override {
    Fields all = Softmax::fields();
    all.insert(all.end(), {{"tau", &tau}, {"seed", &drawnFrom, true}});
    return all;
  }

  void draw(SampleContext& context) override {
    Softmax::draw(context);
    tau = context.rng.oneOf({1.0, 1.0, 0.1, 0.5, 4.0});
    drawnFrom = context.rng.below(1000);
  }

  Shape resultShape(Operands operands) const override {
    require(tau >= 0.01 && tau <= 100, "tau must be from 0.01 to 100");
    require(drawnFrom >= 0, "seed must be 0 or more");
    return Softmax::resultShape(operands);
  }

  std::optional<Index> seed() const override { return drawnFrom; }
  int operandsWithRows(Operands /*operands*/) const override { return 0; }

  void lower(CallBuilder& calls) const override {
    const TensorRef dense = calls({"contiguous", {"self"}, CppApi::method});
    TensorRef noise = calls({"empty_like", {{"self", dense}}});
    calls({"exponential_", {{"self", noise}}, CppApi::method});
    noise = calls({"neg", {{"self", calls({"log", {{"self", noise}}})}}});
    const TensorRef noisy = calls({"add.Tensor", {"self", {"other", noise}}});
    calls({"softmax.int",
           {{"self", calls({"div.Scalar", {{"self", noisy}, {"other", tau}}})}, "dim"}});
  }

  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return PythonCall("F.gumbel_softmax", {"input"}, {"tau", "dim"});
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    // Beyond the logarithm of any exponential draw.
    constexpr double kLargestNoise = 64;
    const Precision& p = node.precision;
    Values scaled = node.values();
    for (double& x : scaled) x /= tau;
    const std::vector<Lane> all = lanes(node);
    const Normaliser noiseless(scaled, all);
    for (const Lane& lane : all) {
      double total = 0;
      UncertaintyFlags uncertainties = 0;
      for (Index k = 0; k < lane.length; ++k) {
        const double size = std::abs(node.values()[lane[k]]);
        if (!std::isfinite(size)) uncertainties |= uncertain::kConvention;
        if (2 * (size + kLargestNoise) / tau > p.storeLargest)
          uncertainties |= uncertain::kOverflowInside;
        if (node.result != nullptr) total += std::abs(node.result->values[lane[k]]);
      }
      const auto length = static_cast<double>(lane.length);
      const double share =
          (kFunctionRoundoffs + length) * p.workRoundoff + p.storeRoundoff + length * p.storeTiny;
      for (Index k = 0; k < lane.length; ++k) {
        const Index i = lane[k];
        const double y = total > 0 && std::isfinite(total)
                             ? std::abs(node.result->values[i]) / total
                             : noiseless.powers[i] / noiseless.sum[i];
        out.set(i, {y, share * finiteSize(y), uncertainties});
      }
    }
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    Softmax::backward(node, operand, out);
    const Precision& p = node.precision;
    for (Index i = 0; i < out.size(); ++i)
      out.set(i, roundedToDType(out.at(i, p)) / roundedToDType(p.scalar(tau)));
  }
};

const std::array kRegistered{
    registerOp<Softmax>({.name = "softmax",
                         .family = "softmax",
                         .core = true,
                         .variants = kOut,
                         .backward = "_softmax_backward_data"}),
    registerOp<SafeSoftmax>({.name = "safe_softmax", .family = "softmax"}),
    registerOp<GumbelSoftmax>({.name = "gumbel_softmax",
                               .family = "activation",
                               .self = {.minRank = 1, .mayBeEmpty = false}}),
};

}  // namespace
}  // namespace opdrift
