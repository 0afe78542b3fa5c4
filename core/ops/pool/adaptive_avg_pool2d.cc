#include "core/ops/kits/pooling.h"

namespace opdrift {
namespace {

struct AdaptiveAvgPool2d : Pooling<AdaptiveWindow> {
  AdaptiveAvgPool2d() : Pooling(AdaptiveWindow(2)) {}

  AtenCall aten(int /*operands*/) const override {
    return {"adaptive_avg_pool2d", window().atenArguments()};
  }
  std::string python(Names operands) const override {
    return window().python("F.adaptive_avg_pool2d", operands);
  }

  void forward(const Evaluation& node, Estimate& out) const override {
    windowAverages(windowsOf(node), {.adaptive = true}, node, out);
  }
  void backward(const Evaluation& node, int /*operand*/, Estimate& out) const override {
    windowAveragesGradient(windowsOf(node), {.adaptive = true}, node, out);
  }
};

const bool kEnrolled = enroll<AdaptiveAvgPool2d>(
    {.name = "adaptive_avg_pool2d", .family = "pool", .core = true, .subject = {3, 4, true}});

}  // namespace
}  // namespace opdrift
