#include "core/ops/support/binary.h"

namespace opdrift {
namespace {

struct Mul : Binary<Mul> {
  std::vector<InnerCall> innerCalls(Operands operands) const override {
    if (operands.size() == 1) return {};
    return {{"mul", {{InnerCall::kCotangent}, {0}}}, {"mul", {{InnerCall::kCotangent}, {1}}}};
  }

  std::string jittor(Names names, Operands /*operands*/) const override {
    return join(other_.in(names, dtype), " * ");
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
                                          .roles = "sp",
                                          .variants = kOutAndInPlace,
                                          .aten = "mul.Tensor 0 1",
                                          .python = "torch.mul 0 1"});

}  // namespace
}  // namespace opdrift
