#include "core/ops/kits/unary.h"

namespace opdrift {
namespace {

struct Acosh : Unary<Acosh> {
  std::vector<InnerCall> innerCalls(Operands /*operands*/) const override {
    return {{"mul", {{0}, {0}}}, {"mul", {{InnerCall::kCotangent}, {0}}}};
  }

  AtenCall aten(int /*operands*/) const override { return {"acosh", {tensor(0)}}; }
  std::string python(Names operands) const override { return PythonCall("torch.acosh", operands); }

  std::string jittor(Names names, Operands /*operands*/) const override {
    return PythonCall("jt.acosh", names);
  }

  static Approx value(const Approx& x) {
    return step(std::acosh(x.value), 0, x, x, kFunctionRoundoffs);
  }

  // Autograd composes this of four operators, each of which stores its result.
  static Approx gradient(const Approx& g, const Approx& x, const Approx& /*y*/) {
    const Precision& p = *x.precision;
    // These squares are exact, and their slope is surely infinite.
    return g * select(std::abs(x.value) == 1, p.exact(HUGE_VAL),
                      stored(rsqrt(stored(stored(x * x) - p.exact(1)))));
  }
};

const bool kEnrolled = enroll<Acosh>({.name = "acosh",
                                      .family = "elementwise",
                                      .core = true,
                                      .subject = {.domainStart = 1},
                                      .forms = kOutAndInPlace});

}  // namespace
}  // namespace opdrift
