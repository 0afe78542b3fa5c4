#include "core/ops/support/bilinear.h"
#include "core/ops/support/movement.h"

namespace opdrift {
namespace {

// A transposed convolution has the same terms, with the input and the result changing places.
class Convolution : public Bilinear {
 public:
  Convolution(int axes, bool transposed)
      : axes_(axes),
        transposed_(transposed),
        stride_(axes, 1),
        padding_(axes, 0),
        outputPadding_(axes, 0),
        dilation_(axes, 1) {}

  Fields fields() override {
    const Field dilation{"dilation", &dilation_, false, axes_};
    Fields fields{{"stride", &stride_, false, axes_},
                  {"padding", &padding_, false, axes_},
                  transposed_ ? Field{"output_padding", &outputPadding_, false, axes_} : dilation,
                  {"groups", &groups_}};
    if (transposed_) fields.push_back(dilation);
    return fields;
  }

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    const Index channels = context.self.size(1);
    groups_ = rng.chance(0.5) ? 1 : drawDivisor(rng, channels);
    const Index each = rng.length(
        std::min<Index>(rng.favoursWidths() ? 512 : 40,
                        2 * context.elementBudget * channels / groups_ /
                            std::max<Index>(context.self.elements(), channels * channels)));
    Shape weight = transposed_ ? Shape{channels, each} : Shape{each * groups_, channels / groups_};
    for (int axis = 0; axis < axes_; ++axis) {
      const Index size = context.self.size(axis + 2);
      Index kernel = rng.oneOf<Index>({1, 1, 2, 3, 3, rng.length(10 / axes_)});
      stride_[axis] = rng.oneOf<Index>({1, 1, 1, 2, 3});
      padding_[axis] = rng.oneOf<Index>({0, 0, 1, kernel / 2, kernel});
      dilation_[axis] = rng.oneOf<Index>({1, 1, 1, 2, 3});
      if (transposed_) outputPadding_[axis] = rng.below(std::max(stride_[axis], dilation_[axis]));
      while (resultSize(axis, size, kernel) < 1) --(transposed_ ? padding_[axis] : kernel);
      weight.push_back(kernel);
    }
    context.operandSpecs.push_back({weight});
    if (rng.chance(0.5)) context.operandSpecs.push_back({{each * groups_}});
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& input = operands[0].type;
    const TensorType& weight = operands[1].type;
    checkCount("groups", groups_, 1);
    require(weight.rank() == input.rank() && weight.elements() > 0 &&
                weight.size(0) % groups_ == 0 &&
                (transposed_ ? weight.size(0) : weight.size(1) * groups_) == input.size(1),
            "the weight's shape, ", weight.shape, ", does not fit the input's channels and groups");
    Shape shape{input.size(0), transposed_ ? weight.size(1) * groups_ : weight.size(0)};
    require(operands.size() == 2 || operands[2].type.shape == Shape{shape[1]},
            "the bias must have the shape [", shape[1], ']');
    for (int axis = 0; axis < axes_; ++axis) {
      checkCount("stride", stride_[axis], 1);
      checkCount("padding", padding_[axis], 0);
      checkCount("dilation", dilation_[axis], 1);
      checkCount("output_padding", outputPadding_[axis], 0,
                 std::max(stride_[axis], dilation_[axis]) - 1);
      shape.push_back(resultSize(axis, input.size(axis + 2), weight.size(axis + 2)));
      require(shape.back() > 0, "the kernel does not fit the shape ", input.shape);
    }
    return shape;
  }

  double work(Operands operands, const TensorType& result) const override {
    const TensorType& weight = operands[1].type;
    return 3 * static_cast<double>((transposed_ ? operands[0].type : result).elements()) *
           static_cast<double>(weight.elements()) / static_cast<double>(weight.size(0));
  }

  void lowerBackward(CallBuilder& calls, Operands /*operands*/,
                     const TensorType& /*result*/) const override {
    calls.firstGradientOf(AtenCall(definition->backward)
                              .with({"grad_output",
                                     "input",
                                     "weight",
                                     {"bias_sizes", kNone},
                                     "stride",
                                     "padding",
                                     "dilation",
                                     {"transposed", transposed_},
                                     {"output_padding", outputPadding_},
                                     "groups"}),
                          3);
  }

 private:
  Index resultSize(int axis, Index size, Index kernel) const {
    const Index span = dilation_[axis] * (kernel - 1) + 1 - 2 * padding_[axis];
    if (transposed_) return (size - 1) * stride_[axis] + span + outputPadding_[axis];
    return size < span ? 0 : (size - span) / stride_[axis] + 1;
  }

  Parts partsOf(const Evaluation& node) const override {
    Shape bias(axes_ + 1, 1);
    bias[0] = node.resultType.size(1);
    // The native kernels fold columns into the wide tensor tap by tap, and add up the parameters'
    // gradients sample by sample, both in the stored type.
    const auto taps = static_cast<double>(product(std::span(node.type(1).shape).subspan(2)) + 1);
    const auto samples = static_cast<double>(node.type().size(0) + 1);
    return {.bias = node.operands.size() == 3 ? 2 : -1,
            .biasShape = bias,
            .pads = true,
            .roundings = {transposed_ ? taps : 0, transposed_ ? 0 : taps, samples, samples},
            .transforms =
                node.precision.cuda && taps > 2 && product(stride_) * product(dilation_) == 1};
  }

  // Where a tap of the kernel falls in the wide plane, or -1 for the padding.
  Index positionOf(Shape narrowAt, const Shape& tap, const Shape& widePlane) const {
    for (int axis = 0; axis < axes_; ++axis) {
      narrowAt[axis] =
          narrowAt[axis] * stride_[axis] + tap[axis] * dilation_[axis] - padding_[axis];
      if (narrowAt[axis] < 0 || narrowAt[axis] >= widePlane[axis]) return -1;
    }
    return flatIndex(narrowAt, widePlane);
  }

  void forEachRun(const Evaluation& node,
                  const std::function<void(const Run&)>& visit) const override {
    const auto planeOf = [](const TensorType& type) {
      return Shape(type.shape.begin() + 2, type.shape.end());
    };
    const TensorType& wide = transposed_ ? node.resultType : node.type();
    const TensorType& narrow = transposed_ ? node.type() : node.resultType;
    const Shape widePlane = planeOf(wide);
    const Shape narrowPlane = planeOf(narrow);
    const Shape kernel = planeOf(node.type(1));
    const Index taps = product(kernel);
    const Index wideSize = product(widePlane);
    const Index narrowSize = product(narrowPlane);
    const Index each = node.type(1).size(1);
    for (Index pair = 0; pair < narrowSize * taps; ++pair) {
      const Index at = positionOf(coordinatesOf(pair / taps, narrowPlane),
                                  coordinatesOf(pair % taps, kernel), widePlane);
      for (Index plane = 0; at >= 0 && plane < narrow.size(0) * narrow.size(1); ++plane) {
        const Index channel = plane % narrow.size(1);
        const Index inNarrow = plane * narrowSize + pair / taps;
        const Index inWide = plane / (narrow.size(1) / groups_) * each * wideSize + at;
        const Index inWeight = channel * each * taps + pair % taps;
        visit(transposed_ ? Run{{inWide, inNarrow, inWeight}, {wideSize, 0, taps}, each}
                          : Run{{inNarrow, inWide, inWeight}, {0, wideSize, taps}, each});
      }
    }
  }

  int axes_;
  bool transposed_;
  Shape stride_;
  Shape padding_;
  Shape outputPadding_;
  Shape dilation_;
  Index groups_ = 1;
};

bool convolution(std::string_view name, int axes, bool transposed) {
  return registerOp<Convolution>({.name = name,
                                  .family = "conv",
                                  .self = {axes + 2, axes + 2, true},
                                  .minOperands = 2,
                                  .operands = {"input", "weight", "bias"},
                                  .aten = strCat(name, transposed && axes > 1 ? ".input" : ""),
                                  .python = strCat("F.", name),
                                  .backward = "convolution_backward"},
                                 axes, transposed);
}

const std::array kRegistered{
    convolution("conv1d", 1, false),          convolution("conv2d", 2, false),
    convolution("conv3d", 3, false),          convolution("conv_transpose1d", 1, true),
    convolution("conv_transpose2d", 2, true), convolution("conv_transpose3d", 3, true),
};

}  // namespace
}  // namespace opdrift
