// Views, which hand later operators their strides.

#include "core/ops/support/movement.h"
#include "core/ops/support/view.h"

namespace opdrift {
namespace {

struct Transpose : Movement {
  Index first = 0;
  Index second = 0;

  Fields fields() override { return {{"dim0", &first, true}, {"dim1", &second, true}}; }

  void draw(SampleContext& context) override {
    first = context.rng.axis(context.self.shape);
    second = context.rng.below(context.self.rank());
  }

  void swap(Shape& sizes) const {
    const auto rank = static_cast<int>(sizes.size());
    std::swap(sizes[checkedAxis("dim0", first, rank)], sizes[checkedAxis("dim1", second, rank)]);
  }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    swap(shape);
    return shape;
  }

  int locate(const Evaluation& /*node*/, Index /*i*/, Shape& at) const override {
    swap(at);
    return 0;
  }
};

struct Unsqueeze : Reshaping {
  Index dim = 0;

  Fields fields() override { return {{"dim", &dim, true}}; }
  void draw(SampleContext& context) override { dim = context.rng.between(-1, context.self.rank()); }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    shape.insert(shape.begin() + checkedAxis("dim", dim, operands[0].type.rank() + 1), 1);
    return shape;
  }
};

struct Squeeze : Reshaping {
  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    std::erase(shape, 1);
    return shape;
  }
};

struct Select : MovementAlong {
  Index index = 0;

  Fields fields() override { return fieldsWith({{"index", &index, true}}); }

  void draw(SampleContext& context) override {
    MovementAlong::draw(context);
    const Index size = context.self.size(axisOf(context.self));
    index = context.rng.between(-size, size - 1);
  }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    const auto size = shape.begin() + axisOf(operands[0].type);
    checkCount("index", index, -*size, *size - 1);
    shape.erase(size);
    return shape;
  }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    const int axis = axisOf(node.type());
    at.insert(at.begin() + axis, index < 0 ? index + node.type().size(axis) : index);
    return 0;
  }
};

struct Slice : MovementAlong {
  Index start = 0;
  Index end = 0;
  Index step = 1;

  Fields fields() override {
    return fieldsWith({{"start", &start}, {"end", &end, true}, {"step", &step}});
  }

  void draw(SampleContext& context) override {
    MovementAlong::draw(context);
    Rng& rng = context.rng;
    const Index size = context.self.size(axisOf(context.self));
    start = rng.oneOf<Index>({0, 0, 1, rng.between(-size - 1, size)});
    end = rng.oneOf<Index>({size, INT64_MAX, -1, rng.between(0, size + 1)});
    step = rng.oneOf<Index>({1, 1, 2, 3, rng.length(size)});
  }

  static Index within(Index position, Index size) {
    return std::clamp<Index>(position < 0 ? position + size : position, 0, size);
  }

  Shape resultShape(Operands operands) const override {
    checkCount("step", step, 1);
    Shape shape = operands[0].type.shape;
    Index& size = shape[axisOf(operands[0].type)];
    size = (std::max<Index>(within(end, size) - within(start, size), 0) + step - 1) / step;
    return shape;
  }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    const int axis = axisOf(node.type());
    at[axis] = within(start, node.type().size(axis)) + at[axis] * step;
    return 0;
  }
};

struct Unfold : MovementAlong {
  Index size = 1;
  Index step = 1;

  Fields fields() override { return fieldsWith({{"size", &size, true}, {"step", &step, true}}); }

  void draw(SampleContext& context) override {
    MovementAlong::draw(context);
    size = context.rng.length(std::min<Index>(context.self.size(axisOf(context.self)), 40));
    step = context.rng.length(size + 2);
  }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    Index& length = shape[axisOf(operands[0].type)];
    checkCount("size", size, 1, length);
    checkCount("step", step, 1);
    length = (length - size) / step + 1;
    shape.push_back(size);
    return shape;
  }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    Index& position = at[axisOf(node.type())];
    position = position * step + at.back();
    at.pop_back();
    return 0;
  }
};

// Of the first two axes. It goes last.
struct Diagonal : Movement {
  Index offset = 0;

  Fields fields() override { return {{"offset", &offset}}; }
  void draw(SampleContext& context) override { offset = context.rng.between(-3, 3); }

  Shape resultShape(Operands operands) const override {
    checkCount("offset", offset, -limits::kTensorElements);
    const Shape& input = operands[0].type.shape;
    Shape shape(input.begin() + 2, input.end());
    shape.push_back(std::max<Index>(
        std::min(input[0] + std::min<Index>(offset, 0), input[1] - std::max<Index>(offset, 0)), 0));
    return shape;
  }

  int locate(const Evaluation& /*node*/, Index /*i*/, Shape& at) const override {
    const Index position = at.back();
    at.pop_back();
    at.insert(at.begin(),
              {position - std::min<Index>(offset, 0), position + std::max<Index>(offset, 0)});
    return 0;
  }
};

// Tiles the input: with copies, or with strides of 0.
struct Tile : Movement {
  bool copies;
  Shape sizes;

  explicit Tile(bool isRepeat) : copies(isRepeat) {}

  Fields fields() override { return {{copies ? "repeats" : "size", &sizes, true}}; }

  void draw(SampleContext& context) override {
    sizes = context.self.shape;
    if (sizes.empty() || context.rng.chance(0.5)) sizes.insert(sizes.begin(), 1);
    Index elementBudget = 2 * context.elementBudget / std::max<Index>(context.self.elements(), 1);
    for (Index& size : sizes) {
      if (copies || size == 1)
        elementBudget /= (size = context.rng.chance(0.5) ? context.rng.length(elementBudget) : 1);
    }
  }

  Shape resultShape(Operands operands) const override {
    const Shape& input = operands[0].type.shape;
    require(sizes.size() >= input.size(), "there must be an entry for each axis");
    checkShape(sizes);
    Shape shape = sizes;
    for (auto size = shape.end() - std::ssize(input); const Index own : input) {
      require(copies || own == 1 || own == *size, "only an axis of size 1 can be expanded");
      *size++ *= copies ? own : 1;
    }
    return shape;
  }

  int locate(const Evaluation& node, Index /*i*/, Shape& at) const override {
    at.erase(at.begin(), at.end() - node.type().rank());
    for (std::size_t axis = 0; axis < at.size(); ++axis) at[axis] %= node.type().shape[axis];
    return 0;
  }

  // Older releases sum the copies of a repeat axis by axis.
  bool addsInPlace() const override { return copies; }
};

const std::array kRegistered{
    registerOp<Transpose>(
        {.name = "transpose", .family = "view", .self = kAnyAxes, .aten = "transpose.int"}),
    registerOp<Unsqueeze>({.name = "unsqueeze",
                           .family = "view",
                           .self = {.maxRank = 6, .dtypes = AcceptedDTypes::everything}}),
    registerOp<Squeeze>({.name = "squeeze", .family = "view", .self = kAnyTensor}),
    registerOp<Select>(
        {.name = "select",
         .family = "view",
         .self = {.minRank = 1, .dtypes = AcceptedDTypes::everything, .mayBeEmpty = false},
         .aten = "select.int"}),
    registerOp<Slice>(
        {.name = "slice",
         .family = "view",
         .self = kAnyAxes,
         .aten = "slice.Tensor",
         .python = {"torch.ops.aten.slice", {"input", "dim", "start", "end", "step"}}}),
    registerOp<Unfold>(
        {.name = "unfold",
         .family = "view",
         .self = {.minRank = 1,
                  .maxRank = 6,
                  .dtypes = AcceptedDTypes::everything,
                  .mayBeEmpty = false},
         .overlaps = true,
         .aten = {"unfold", {"self", {"dimension", From{"dim"}}, "size", "step"}, CppApi::method},
         .python = {"Tensor.unfold", {"input", "dim", "size", "step"}},
         .backward = {"unfold_backward",
                      {{"grad_in", From{"grad_output"}}, "input_sizes", "dim", "size", "step"}}}),
    registerOp<Diagonal>(
        {.name = "diagonal",
         .family = "view",
         .self = {.minRank = 2, .dtypes = AcceptedDTypes::everything},
         .backward = {"diagonal_backward",
                      {"grad_output", "input_sizes", "offset", {"dim1", 0}, {"dim2", 1}}}}),
    registerOp<Tile>({.name = "expand",
                      .family = "view",
                      .self = kAnyTensor,
                      .overlaps = true,
                      .aten = {"expand", {}, CppApi::method},
                      .python = {"Tensor.expand", {"input", "size"}}},
                     false),
    registerOp<Tile>({.name = "repeat",
                      .family = "copy",
                      .self = kAnyTensor,
                      .aten = {"repeat", {}, CppApi::method},
                      .python = {"Tensor.repeat", {"input", "repeats"}}},
                     true),
};

}  // namespace
}  // namespace opdrift
