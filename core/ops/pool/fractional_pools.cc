// Max pooling at uneven strides, which follow from a sample for each plane and axis.

#include "core/ops/support/window.h"

namespace opdrift {
namespace {

struct FractionalPool : BoundOp {
  int axes;
  Shape kernel;
  Shape size;

  explicit FractionalPool(int count) : axes(count) {}

  Fields fields() override {
    return {{"kernel", &kernel, true, axes}, {"size", &size, true, axes}};
  }

  Shape samplesOf(const TensorType& input) const {
    return {input.rank() == axes + 2 ? input.size(0) : 1, input.size(-axes - 1), axes};
  }

  // The 3-D kernel wants one element to spare.
  Index roomAt(const TensorType& input, int axis) const {
    return input.size(axis - axes) + (axes == 2 ? 1 : 0);
  }

  void draw(SampleContext& context) override {
    for (int axis = 0; axis < axes; ++axis) {
      const Index elementBudget = roomAt(context.self, axis);
      kernel.push_back(context.rng.length(elementBudget - 1));
      size.push_back(context.rng.between(1, std::max<Index>(elementBudget - kernel.back(), 1)));
    }
    context.operandSpecs.push_back(
        {samplesOf(context.self), OperandSpec::Kind::given, 0, {}, {FillKind::uniform, {0, 0.99}}});
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& input = operands[0].type;
    const Shape shape = withLastAxes(input.shape, size);
    for (int axis = 0; axis < axes; ++axis)
      require(kernel[axis] >= 1 && kernel[axis] <= roomAt(input, axis) - size[axis],
              "the kernel and the size together do not fit the input");
    const Input* samples = operands[1].input;
    require(samples != nullptr && samples->type.shape == samplesOf(input) &&
                std::ranges::all_of(storedValues(samples->contents, samples->type),
                                    [](double u) { return u >= 0 && u < 1; }),
            "the samples must be an input of the shape ", samplesOf(input), ", from 0 to below 1");
    return shape;
  }

  double work(Operands /*operands*/, const TensorType& result) const override {
    return 16 * static_cast<double>(result.elements()) * extentOf(kernel);
  }

  // The first and the last place where a window may start, as kernels round before they floor.
  std::pair<Index, Index> startsAt(const Evaluation& node, Index plane, int axis,
                                   Index position) const {
    const Index last = node.type().size(axis - axes) - kernel[axis];
    if (position == size[axis] - 1) return {last, last};
    const Precision& p = node.precision;
    const Bounded u = node.at(1, plane * axes + (axes == 2 ? 1 - axis : axis));
    const auto integral = [&](Index number) {
      return roundedToDType(p.exact(static_cast<double>(number)));
    };
    const Bounded stride = roundedToDType(integral(last) / integral(size[axis] - 1));
    const Bounded to = roundedToDType(roundedToDType(integral(position) + u) * stride);
    const Bounded from = roundedToDType(u * stride);
    const auto start = [&](double side) {
      const double exact =
          std::trunc(to.value + side * to.error) - std::trunc(from.value - side * from.error);
      return std::clamp<Index>(static_cast<Index>(exact), 0, last);
    };
    return {start(-1), start(1)};
  }

  // A NaN or a largest element of the window, within its plane: `preferred`, if it is one.
  Index argmax(const double* plane, const Shape& strides, const Shape& start,
               Index preferred) const {
    Index corner = 0;
    for (int axis = 0; axis < axes; ++axis) corner += start[axis] * strides[axis];
    Index best = corner;
    forEachOffset(kernel, strides, [&](Index /*flat*/, Index offset) {
      const double value = plane[corner + offset];
      const bool isTied = sameValue(value, plane[best]);
      if (isTied ? corner + offset == preferred : value > plane[best] || std::isnan(value))
        best = corner + offset;
    });
    return best;
  }

  // For each element of the result, the one of the input that it selects.
  const Shape& choices(const Evaluation& node) const {
    return node.remembered([&] {
      const Shape plane(node.type().shape.end() - axes, node.type().shape.end());
      const Shape strides = contiguousStrides(plane);
      Shape all(node.resultType.elements());
      for (Index i = 0; i < std::ssize(all); ++i) {
        const Index number = i / product(size);
        const double given = node.indices != nullptr ? node.indices->values[i] : -1;
        const Index preferred = std::abs(given) < 0x1p53 ? static_cast<Index>(given) : -1;
        Shape first = coordinatesOf(i % product(size), size);
        Shape options(axes);
        for (int axis = 0; axis < axes; ++axis) {
          const auto [low, high] = startsAt(node, number, axis, first[axis]);
          first[axis] = low;
          options[axis] = high - low + 1;
        }
        Index chosen = -1;
        for (Index option = 0; option < product(options) && (option == 0 || chosen != preferred);
             ++option) {
          Shape start = coordinatesOf(option, options);
          for (int axis = 0; axis < axes; ++axis) start[axis] += first[axis];
          chosen = argmax(&node.values()[number * product(plane)], strides, start, preferred);
        }
        all[i] = number * product(plane) + chosen;
      }
      return all;
    });
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    out.exact = true;
    for (Index i = 0; const Index chosen : choices(node)) out.value[i++] = node.values()[chosen];
  }

  void laterResult(const Evaluation& node, int /*number*/, ExpectedTensor& out) const override {
    out.exact = true;
    const Index plane = product(std::span(node.type().shape).last(axes));
    for (Index i = 0; const Index chosen : choices(node))
      out.value[i++] = static_cast<double>(chosen % plane);
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    std::vector<Sum> sums(out.size());
    for (Index i = 0; const Index chosen : choices(node)) sums[chosen].add(node.cotangentAt(i++));
    setTotals(node.precision, sums, out, {1, -1});
  }
};

bool fractional(std::string_view name, int axes) {
  return registerOp<FractionalPool>(
      {.name = name,
       .family = "pool",
       .self = {.minRank = axes + 1, .maxRank = axes + 2, .isImage = true, .mayBeEmpty = false},
       .minOperands = 2,
       .operands = {"input", "samples"},
       .roles = {Role::same, Role::constant},
       .laterResults = {kIndices},
       .aten = {strCat(name),
                {"self",
                 {"kernel_size", From{"kernel"}},
                 {"output_size", From{"size"}},
                 {"random_samples", From{"samples"}}}},
       .python = {strCat("F.", name),
                  {"input", "kernel", "size"},
                  {{"return_indices", true}, {"_random_samples", From{"samples"}}}},
       .backward = {strCat(name, "_backward"),
                    {"grad_output",
                     "self",
                     {"kernel_size", From{"kernel"}},
                     {"output_size", From{"size"}},
                     "indices"}}},
      axes);
}

const std::array kRegistered{fractional("fractional_max_pool2d", 2),
                             fractional("fractional_max_pool3d", 3)};

}  // namespace
}  // namespace opdrift
