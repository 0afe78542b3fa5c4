#include "core/ops/kits/binary.h"

namespace opdrift {
namespace {

struct Mul : Binary<Mul> {
  std::vector<InnerCall> innerCalls(Operands /*operands*/) const override {
    return {{"mul", {{InnerCall::kCotangent}, {0}}}, {"mul", {{InnerCall::kCotangent}, {1}}}};
  }

  AtenCall aten(int /*operands*/) const override {
    return {"mul", {tensor(0), tensor(1)}, "Tensor"};
  }
  std::string python(Names operands) const override { return PythonCall("torch.mul", operands); }

  std::string jittor(Names names, Operands /*operands*/) const override {
    return join(names, " * ");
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
                                    .leastOperands = 2,
                                    .operands = {"input", "other"},
                                    .roles = "sp",
                                    .forms = kOutAndInPlace});

}  // namespace
}  // namespace opdrift
