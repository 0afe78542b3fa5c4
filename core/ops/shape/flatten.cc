#include <algorithm>

#include "core/ops/support/view.h"

namespace opdrift {
namespace {

struct Flatten : Reshaping {
  Index startDim = 0;
  Index endDim = -1;

  Fields fields() override { return {{"start_dim", &startDim}, {"end_dim", &endDim}}; }

  void draw(SampleContext& context) override {
    const int last = std::max(context.self.rank() - 1, 0);
    startDim = context.rng.between(0, last);
    if (context.rng.chance(0.4)) endDim = context.rng.between(startDim, last);
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& input = operands[0].type;
    const int first = checkedAxis("start_dim", startDim, input.rank());
    const int last = checkedAxis("end_dim", endDim, input.rank());
    require(first <= last, "start_dim must not come after end_dim");
    if (input.rank() == 0) return {1};
    Shape shape = input.shape;
    shape[first] = product(std::span(shape).subspan(first, last - first + 1));
    shape.erase(shape.begin() + first + 1, shape.begin() + last + 1);
    return shape;
  }
};

const bool kRegistered = registerOp<Flatten>({.name = "flatten",
                                              .family = "shape",
                                              .core = true,
                                              .self = {.dtypes = AcceptedDTypes::everything},
                                              .aten = "flatten.using_ints"});

}  // namespace
}  // namespace opdrift
