#include "core/ops/support/unary.h"

namespace opdrift {
namespace {

struct Acosh : Unary<Acosh> {
  std::vector<InnerCall> innerCalls(Operands /*operands*/) const override {
    return {{"mul", {{0}, {0}}}, {"mul", {{InnerCall::kCotangent}, {0}}}};
  }

  static Bounded value(const Bounded& x) {
    return step(std::acosh(x.value), 0, x, x, kFunctionRoundoffs);
  }

  // Autograd composes this of four operators, each of which stores its result.
  static Bounded gradient(const Bounded& g, const Bounded& x, const Bounded& /*y*/) {
    const Precision& p = *x.precision;
    // These squares are exact, and their slope is surely infinite.
    return g * select(std::abs(x.value) == 1, p.exact(HUGE_VAL),
                      roundedToDType(rsqrt(roundedToDType(roundedToDType(x * x) - p.exact(1)))));
  }
};

const bool kRegistered = registerOp<Acosh>({.name = "acosh",
                                            .family = "elementwise",
                                            .core = true,
                                            .self = {.domainStart = 1},
                                            .variants = kOutAndInPlace});

}  // namespace
}  // namespace opdrift
