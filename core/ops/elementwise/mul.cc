#include "core/ops/support/binary.h"

namespace opdrift {
namespace {

struct Mul : Binary<Mul> {
  std::vector<InnerCall> innerCalls(Operands operands) const override {
    if (operands.size() == 1) return {};
    return {{"mul", {{InnerCall::kCotangent}, {0}}}, {"mul", {{InnerCall::kCotangent}, {1}}}};
  }

  static Bounded value(const Bounded& a, const Bounded& b) { return a * b; }
  static Bounded gradient(int operand, const Bounded& g, const Bounded& a, const Bounded& b) {
    return roundedToDType(g * (operand == 0 ? b : a));
  }
};

const bool kRegistered = registerOp<Mul>({.name = "mul",
                                          .family = "elementwise",
                                          .core = true,
                                          .self = {.dtypes = AcceptedDTypes::everything},
                                          .operands = {"input", "other"},
                                          .roles = {Role::same, Role::promoted},
                                          .variants = kOutAndInPlace,
                                          .aten = {"mul.Tensor", {"self", "other"}},
                                          .python = {"torch.mul", {"input", "other"}}});

}  // namespace
}  // namespace opdrift
