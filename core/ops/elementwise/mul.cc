#include "core/ops/kits/binary.h"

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

  static Approx value(const Approx& a, const Approx& b) { return a * b; }
  static Approx gradient(int operand, const Approx& g, const Approx& a, const Approx& b) {
    return stored(g * (operand == 0 ? b : a));
  }
};

const bool kEnrolled = enroll<Mul>({.name = "mul",
                                    .family = "elementwise",
                                    .core = true,
                                    .subject = {.takes = Takes::everything},
                                    .operands = {"input", "other"},
                                    .roles = "sp",
                                    .forms = kOutAndInPlace,
                                    .aten = "mul.Tensor 0 1",
                                    .python = "torch.mul 0 1"});

}  // namespace
}  // namespace opdrift
