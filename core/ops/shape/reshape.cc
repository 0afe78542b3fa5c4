#include <algorithm>

#include "core/ops/support/view.h"

namespace opdrift {
namespace {

struct Reshape : Reshaping {
  Shape shape;

  Fields fields() override { return {{"shape", &shape, true}}; }

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    const Index elements = context.self.elements();
    shape = drawFactors(rng, elements, static_cast<int>(rng.between(elements == 1 ? 0 : 1, 5)));
    if (elements > 1 && rng.chance(0.2)) shape[rng.below(std::ssize(shape))] = -1;
  }

  Shape resultShape(Operands operands) const override {
    const Index elements = operands[0].type.elements();
    Shape result = shape;
    const auto inferred = std::ranges::find(result, -1);
    if (inferred != result.end()) *inferred = 1;
    checkShape(result);
    if (inferred != result.end()) {
      require(product(result) > 0, "a size of -1 cannot be inferred beside a size of 0");
      *inferred = elements / product(result);
    }
    require(product(result) == elements, "the shape ", shape, " must hold the operand's ", elements,
            " elements");
    return result;
  }
};

const bool kRegistered = registerOp<Reshape>({.name = "reshape",
                                              .family = "shape",
                                              .core = true,
                                              .self = {.dtypes = AcceptedDTypes::everything},
                                              .python = {"torch.reshape", {"input", "shape"}}});

}  // namespace
}  // namespace opdrift
