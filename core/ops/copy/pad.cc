#include "core/ops/support/movement.h"

namespace opdrift {
namespace {

struct Pad : Movement {
  Shape amounts;  // Before and after, from the last axis backwards.
  std::string mode = "constant";
  double value = 0;

  Fields fields() override {
    return {{"pad", &amounts, true}, {"mode", &mode}, {"value", &value, false, 0, true}};
  }

  Index mostAt(Index size) const {
    if (mode == "reflect") return size - 1;
    return mode == "circular" ? size : limits::kTensorElements;
  }

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    const int rank = context.self.rank();
    if (rank > 1 && rank < 6 && isFloat(context.self.dtype))
      mode = rng.oneOf({"constant", "reflect", "replicate", "circular"});
    const Index axes = mode == "constant" ? rng.between(1, rank)
                                          : std::clamp<Index>(rank - rng.between(1, 2), 1, 3);
    for (Index k = 0; k < 2 * axes; ++k) {
      const Index size = context.self.size(-1 - k / 2);
      const bool crops = size > 2 && mode != "circular" && rng.chance(0.1);
      amounts.push_back(
          crops
              ? -1
              : std::min(rng.oneOf<Index>({0, 1, 2, rng.between(0, std::min<Index>(size + 1, 20))}),
                         mostAt(size)));
    }
    if (mode == "constant") value = std::clamp(rng.scalar(context.self.dtype), -0x1p53, 0x1p53);
  }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    const Index axes = std::ssize(amounts) / 2;
    const Index others = std::ssize(shape) - axes;
    require(mode == "constant" || mode == "reflect" || mode == "replicate" || mode == "circular",
            "mode must be constant, reflect, replicate or circular");
    require(amounts.size() % 2 == 0 && axes > 0 && others >= 0,
            "pad must hold two amounts for each padded axis");
    require(
        mode == "constant" ||
            (axes <= 3 && (others == 1 || others == 2) && value == 0 && isFloat(dtype)),
        "this mode pads one to three axes of floats, after one or two others, and takes no value");
    checkExact("value", value, dtype);
    for (Index k = 0; k < axes; ++k) {
      Index& size = shape.end()[-1 - k];
      const Index least = mode == "circular" ? 0 : -(size - 1) / 2;
      for (const Index amount : {amounts[2 * k], amounts[2 * k + 1]})
        checkCount("an amount", amount, least, mostAt(size));
      size += amounts[2 * k] + amounts[2 * k + 1];
    }
    return shape;
  }

  // Here the value is a float whatever the dtype.
  void lower(CallBuilder& calls) const override {
    calls(
        {"pad",
         {"self", "pad", "mode", {"value", mode == "constant" ? Argument::Value(value) : kNone}}});
  }

  double fill() const override { return value; }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    for (Index k = 0; k < std::ssize(amounts) / 2; ++k) {
      const Index size = node.type().size(-1 - k);
      Index& position = at.end()[-1 - k] -= amounts[2 * k];
      if (position >= 0 && position < size) continue;
      if (mode == "constant") return kFill;
      const Index edge = position < 0 ? 0 : size - 1;
      position = mode == "circular" ? (position + size) % size
                                    : (mode == "reflect" ? 2 * edge - position : edge);
    }
    return 0;
  }
};

const bool kRegistered = registerOp<Pad>(
    {.name = "pad",
     .family = "copy",
     .self = {.minRank = 1, .dtypes = AcceptedDTypes::everything, .mayBeEmpty = false},
     .python = "F.pad"});

}  // namespace
}  // namespace opdrift
