// Copies in another order.

#include "core/ops/support/movement.h"

namespace opdrift {
namespace {

struct Flip : Movement {
  Shape dims;

  Fields fields() override { return {{"dims", &dims, true}}; }

  void draw(SampleContext& context) override {
    dims = context.rng.permutation(context.self.rank());
    dims.resize(context.rng.between(1, context.self.rank()));
  }

  Shape resultShape(Operands operands) const override {
    for (const Index axis : dims) {
      checkCount("each of dims", axis, 0, operands[0].type.rank() - 1);
      require(std::ranges::count(dims, axis) == 1, "dims names axis ", axis, " twice");
    }
    return operands[0].type.shape;
  }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    for (const Index axis : dims) at[axis] = node.type().size(axis) - 1 - at[axis];
    return 0;
  }
};

struct Roll : Movement {
  Shape shifts;
  Shape dims;

  Fields fields() override { return {{"shifts", &shifts, true}, {"dims", &dims, true}}; }

  void draw(SampleContext& context) override {
    do {
      dims.push_back(context.rng.axis(context.self.shape));
      const Index size = context.self.size(dims.back());
      shifts.push_back(context.rng.between(-2 * size, 2 * size));
    } while (context.rng.chance(0.3));
  }

  Shape resultShape(Operands operands) const override {
    require(!dims.empty() && dims.size() == shifts.size(),
            "there must be one shift for each of dims");
    for (const Index dim : dims) checkedAxis("dims", dim, operands[0].type.rank());
    for (const Index shift : shifts) checkCount("a shift", shift, -limits::kTensorElements);
    return operands[0].type.shape;
  }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    for (std::size_t k = 0; k < dims.size(); ++k) {
      const Index size = node.type().size(dims[k]);
      Index& position = at[checkedAxis("dims", dims[k], node.type().rank())];
      position = ((position - shifts[k]) % size + size) % size;
    }
    return 0;
  }
};

struct Triangle : Movement {
  bool lower;
  Index diagonal = 0;

  explicit Triangle(bool isLower) : lower(isLower) {}

  Fields fields() override { return {{"diagonal", &diagonal}}; }
  void draw(SampleContext& context) override {
    diagonal =
        context.rng.oneOf<Index>({0, context.rng.between(-4, 4), context.rng.between(-100, 100)});
  }

  Shape resultShape(Operands operands) const override {
    checkCount("diagonal", diagonal, -limits::kTensorElements);
    return operands[0].type.shape;
  }

  int locate(const Evaluation& /*node*/, Index /*i*/, Shape& at) const override {
    const Index offset = at.back() - at.end()[-2];
    return (lower ? offset <= diagonal : offset >= diagonal) ? 0 : kFill;
  }
};

struct ChannelShuffle : Movement {
  Index groups = 1;

  Fields fields() override { return {{"groups", &groups, true}}; }
  void draw(SampleContext& context) override {
    groups = drawDivisor(context.rng, context.self.size(1));
  }

  Shape resultShape(Operands operands) const override {
    const Index channels = operands[0].type.size(1);
    require(groups > 0 && channels > 0 && channels % groups == 0,
            "groups must divide the channels");
    return operands[0].type.shape;
  }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    at[1] = at[1] % groups * (node.type().size(1) / groups) + at[1] / groups;
    return 0;
  }
};

struct PixelShuffle : Movement {
  bool up;
  Index factor = 1;

  explicit PixelShuffle(bool isUp) : up(isUp) {}

  Fields fields() override { return {{up ? "upscale_factor" : "downscale_factor", &factor, true}}; }

  bool fits(const TensorType& input, Index by) const {
    return up ? input.size(-3) % (by * by) == 0
              : input.size(-2) % by == 0 && input.size(-1) % by == 0;
  }

  void draw(SampleContext& context) override {
    for (const Index by : {2, 3, 4})
      factor = fits(context.self, by) && context.rng.chance(0.8) ? by : factor;
  }

  Shape resultShape(Operands operands) const override {
    checkCount("the factor", factor, 1, 2048);
    require(fits(operands[0].type, factor), "the factor must divide the sizes that it shrinks");
    Shape shape = operands[0].type.shape;
    const auto end = shape.end();
    end[-3] = up ? end[-3] / (factor * factor) : end[-3] * factor * factor;
    for (const Index axis : {-2, -1}) end[axis] = up ? end[axis] * factor : end[axis] / factor;
    return shape;
  }

  int locate(const Evaluation& /*node*/, Index /*i*/, Shape& at) const override {
    const auto end = at.end();
    const Index channel = end[-3];
    end[-3] = up ? (channel * factor + end[-2] % factor) * factor + end[-1] % factor
                 : channel / (factor * factor);
    end[-2] = up ? end[-2] / factor : end[-2] * factor + channel / factor % factor;
    end[-1] = up ? end[-1] / factor : end[-1] * factor + channel % factor;
    return 0;
  }
};

struct Join : MovementAlong {
  bool stacks;

  explicit Join(bool isStack) : stacks(isStack) {}

  void draw(SampleContext& context) override {
    MovementAlong::draw(context);
    for (Index more = context.rng.between(0, 3); more > 0; --more) {
      Shape& shape = context.operandSpecs.emplace_back(OperandSpec{context.self.shape}).shape;
      if (Index& size = shape[axisOf(context.self)]; !stacks && context.rng.chance(0.7))
        size = context.rng.between(0, size + 2);
    }
  }

  Shape resultShape(Operands operands) const override {
    const int axis = axisOf(operands[0].type, stacks ? 1 : 0);
    Shape shape = operands[0].type.shape;
    Index total = 0;
    for (const Operand& operand : operands) {
      if (!stacks && operand.type.rank() == std::ssize(shape))
        total += shape[axis] = operand.type.size(axis);
      require(operand.type.shape == shape, "the operands' shapes must agree",
              stacks ? "" : ", except along dim");
    }
    if (stacks) shape.insert(shape.begin() + axis, 0);
    shape[axis] = stacks ? std::ssize(operands) : total;
    return shape;
  }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    const int axis = axisOf(node.resultType);
    int operand = stacks ? static_cast<int>(at[axis]) : 0;
    if (stacks) at.erase(at.begin() + axis);
    while (!stacks && at[axis] >= node.type(operand).size(axis))
      at[axis] -= node.type(operand++).size(axis);
    return operand;
  }
};

constexpr InputConstraint kMatrices{.minRank = 2, .dtypes = AcceptedDTypes::everything};
constexpr InputConstraint kImages{.minRank = 3, .dtypes = AcceptedDTypes::everything};
const std::vector<std::string_view> kJoined{"first", "second", "third", "fourth"};

const std::array kRegistered{
    registerOp<Flip>({.name = "flip", .family = "copy", .self = kAnyAxes}),
    registerOp<Roll>({.name = "roll", .family = "copy", .self = kAnyAxes}),
    registerOp<Triangle>(
        {.name = "tril", .family = "copy", .self = kMatrices, .variants = kOutAndInPlace}, true),
    registerOp<Triangle>(
        {.name = "triu", .family = "copy", .self = kMatrices, .variants = kOutAndInPlace}, false),
    registerOp<ChannelShuffle>(
        {.name = "channel_shuffle", .family = "copy", .self = kImages, .differentiable = false}),
    registerOp<ChannelShuffle>({.name = "native_channel_shuffle",
                                .family = "copy",
                                .self = {3, 5},
                                .differentiable = false}),
    registerOp<PixelShuffle>({.name = "pixel_shuffle", .family = "copy", .self = kImages}, true),
    registerOp<PixelShuffle>({.name = "pixel_unshuffle", .family = "copy", .self = kImages}, false),
    registerOp<Join>({.name = "cat",
                      .family = "copy",
                      .self = kAnyAxes,
                      .operands = kJoined,
                      .variants = kOut,
                      .aten = {"cat", {"tensors", "dim"}},
                      .python = {"torch.cat", {"tensors", "dim"}}},
                     false),
    registerOp<Join>({.name = "stack",
                      .family = "copy",
                      .self = {.minRank = 1, .maxRank = 6, .dtypes = AcceptedDTypes::everything},
                      .operands = kJoined,
                      .variants = kOut,
                      .aten = {"stack", {"tensors", "dim"}},
                      .python = {"torch.stack", {"tensors", "dim"}}},
                     true),
};

}  // namespace
}  // namespace opdrift
