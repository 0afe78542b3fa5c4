#include "core/ops/kits/lanes.h"

namespace opdrift {
namespace {

struct Softmax : AlongAxis {
  Softmax() : AlongAxis("softmax") {}

  void forward(const Evaluation& node, Estimate& out) const override {
    if (out.size() == 0) return;
    const std::vector<Lane> all = lanes(node);
    const Normaliser normaliser(node.values(), all);
    const double roundoffs = kFunctionRoundoffs + static_cast<double>(all[0].length);
    const double* x = node.values().data();
    out.setEach(node.precision, [&](Index i, const Precision& p) {
      const double y = normaliser.powers[i] / normaliser.sum[i];
      // The subtraction's rounding is an absolute error of the exponent.
      return Approx{
          y, roundoffs * p.workRoundoff * y * (1 + finiteSize(x[i] - normaliser.largest[i]))};
    });
  }

  void backward(const Evaluation& node, int /*operand*/, Estimate& out) const override {
    const double* g = node.cotangent->values.data();
    const double* y = node.result->values.data();
    // On CUDA the products are a tensor of their own.
    const auto product = [&](Index i, const Precision& p) {
      return storedIf(p.cuda, p.exact(g[i]) * p.exact(y[i]));
    };
    out.setEach(node.precision, product);
    const Estimate totals = sumAlong(lanes(node), out, node.precision);
    out.setEach(node.precision, [&](Index i, const Precision& p) {
      const Approx total = totals.at(i, p);
      // The CPU kernel subtracts first, which can overflow.
      return (product(i, p) - p.exact(y[i]) * total).with((p.exact(g[i]) - total).carried());
    });
  }
};

const bool kEnrolled = enroll<Softmax>({.name = "softmax",
                                        .family = "softmax",
                                        .core = true,
                                        .forms = kOut,
                                        .backward = "_softmax_backward_data g y dim @dtype"});

}  // namespace
}  // namespace opdrift
