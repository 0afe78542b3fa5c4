#include "core/ops/support/kink.h"
#include "core/ops/support/unary.h"

namespace opdrift {
namespace {

struct Relu : Unary<Relu> {
  bool inplace = false;

  Fields fields() override { return {{"inplace", &inplace}}; }
  void draw(SampleContext& context) override { inplace = context.rng.chance(0.4); }
  bool inPlace() const override { return inplace; }

  void lower(CallBuilder& calls) const override { calls({inplace ? "relu_" : "relu", {"self"}}); }

  static Bounded value(const Bounded& x) { return x.value < 0 ? x.precision->exact(0) : x; }
  static Bounded gradient(const Bounded& g, const Bounded& x, const Bounded& /*y*/) {
    return x.value > 0 ? g : weighted(g.precision->exact(0), g);
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    Unary::forward(node, out);
    out.exact = true;
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    Unary::backward(node, operand, out);
    const auto sidesAt = [&](Index i) {
      return Sides{weighted(node.precision.exact(0), node.cotangentAt(i)), node.cotangentAt(i)};
    };
    settleKinks(node, node.values(), sidesAt, out);
  }
};

const bool kRegistered =
    registerOp<Relu>({.name = "relu",
                      .family = "activation",
                      .core = true,
                      .self = {.dtypes = AcceptedDTypes::numbers},
                      .python = "F.relu",
                      .backward = {"threshold_backward",
                                   {"grad_output", {"self", From{"output"}}, {"threshold", 0}}}});

}  // namespace
}  // namespace opdrift
