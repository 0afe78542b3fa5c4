#include "core/numerics/exponential.h"
#include "core/ops/support/lanes.h"

namespace opdrift {
namespace {

struct LogSoftmax : AlongAxis {
  LogSoftmax() : AlongAxis("log_softmax") {}

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const bool isLastAxis = axisOf(node.type()) == node.type().rank() - 1;
    const std::vector<Lane> all = lanes(node);
    logSoftmax(node, all, Normaliser(node.values(), all), isLastAxis, out);
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    out.value = node.cotangent->values;
    const ExpectedTensor totals = sumAlong(lanes(node), out, node.precision);
    const double* g = node.cotangent->values.data();
    const double* y = node.result->values.data();
    out.setEach(node.precision, [&](Index i, const Precision& p) {
      return p.exact(g[i]) - expWithValue(p.exact(y[i]), Exponential(y[i]).exp()) * totals.at(i, p);
    });
  }
};

const bool kRegistered = registerOp<LogSoftmax>({.name = "log_softmax",
                                                 .family = "softmax",
                                                 .core = true,
                                                 .variants = kOut,
                                                 .backward = "_log_softmax_backward_data"});

}  // namespace
}  // namespace opdrift
