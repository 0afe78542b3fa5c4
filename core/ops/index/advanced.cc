// Reading and writing through several index tensors, as in x[i, :, j].

#include <numeric>

#include "core/ops/support/binary.h"
#include "core/ops/support/movement.h"
#include "core/ops/support/scattering.h"

namespace opdrift {
namespace {

constexpr Index kMaxIndices = 4;

// The operands from `first` on are indices, each for one of the axes `dims`.
class Subscript {
 public:
  explicit Subscript(int first) : first_(first) {}

  Field field() { return {"dims", &dims_}; }

  // Asks for the indices, and returns the shape that they select.
  Shape draw(SampleContext& context, bool avoidsRepeats) {
    Rng& rng = context.rng;
    const Shape& input = context.self.shape;
    const Index count =
        std::min(rng.oneOf<Index>({1, 1, 2, 2, 2, 3, kMaxIndices}), std::ssize(input));
    Shape axes = rng.permutation(context.self.rank());
    axes.resize(count);
    std::ranges::sort(axes);
    if (axes.back() >= count) dims_ = axes;
    Index room = context.elementBudget;
    for (const Index axis : axes) room *= input[axis];
    room /= context.self.elements();
    if (avoidsRepeats) room = std::min(room, input[axes[0]]);
    Shape common(rng.oneOf({0, 1, 1, 1, 1, 2, 2, 3}));
    for (Index& size : common) room /= size = rng.length(room);
    if (!common.empty() && rng.chance(0.02)) common[rng.below(std::ssize(common))] = 0;
    Shape broadcast;
    for (const Index axis : axes) {
      const bool isDistinct = avoidsRepeats && axis == axes[0];
      const Shape shape = count == 1 || isDistinct ? common : drawPartOf(rng, common);
      broadcast = broadcastShape(broadcast, shape);
      context.operandSpecs.push_back({shape,
                                      OperandSpec::Kind::givenIndices,
                                      0,
                                      {},
                                      drawFill(rng, input[axis], product(shape), isDistinct)});
    }
    return selected(input, axes, broadcast).shape;
  }

  // A shape that broadcasts to this one.
  static Shape drawPartOf(Rng& rng, Shape shape) {
    if (rng.chance(0.5)) return shape;
    for (Index& size : shape) size = rng.chance(0.4) ? 1 : size;
    if (rng.chance(0.4))
      shape.erase(shape.begin(), shape.begin() + rng.between(0, std::ssize(shape)));
    return shape;
  }

  // Even an invalid call needs a list to pass.
  void checkLimits() const {
    for (Index least = 0; const Index axis : dims_) {
      require(axis >= least && axis < limits::kRank, "dims must be axes from 0, in rising order");
      least = axis + 1;
    }
  }

  Shape checkedShape(Operands operands) const {
    const TensorType& input = operands[0].type;
    const Operands indices = operands.subspan(first_);
    const Shape axes = axesFor(indices.size());
    require(axes.size() == indices.size(), "dims must have one axis for each index");
    require(axes.back() < input.rank(), "the input has no axis ", axes.back(), " to index");
    Shape broadcast;
    for (Index k = 0; const Operand& index : indices) {
      const Index size = input.size(axes[k++]);
      for (const double value : storedValues(index.input->contents, index.type))
        checkCount("an index", static_cast<Index>(value), -size, size - 1);
      broadcast = broadcastShape(broadcast, index.type.shape);
    }
    Shape shape = selected(input.shape, axes, broadcast).shape;
    checkShape(shape);
    return shape;
  }

  Shape shapeOf(const Evaluation& node) const { return selectedBy(node).shape; }

  // For each selected element, which of the input's it is.
  Shape elementsOf(const Evaluation& node) const {
    const Selected all = selectedBy(node);
    const Shape strides = contiguousStrides(node.type().shape);
    Shape elements(product(all.shape));
    forEachOffset(all.shape, all.strides, [&](Index i, Index offset) { elements[i] = offset; });
    for (int operand = first_; const Index axis : axesFor(node.operands.size() - first_)) {
      Shape aligned = node.type(operand).shape;
      aligned.insert(aligned.end(), all.axesAfter, 1);
      const Values& index = node.values(operand++);
      forEachOffset(all.shape, broadcastStrides(aligned, all.shape), [&](Index i, Index offset) {
        const auto at = static_cast<Index>(index[offset]);
        elements[i] += (at < 0 ? at + node.type().size(axis) : at) * strides[axis];
      });
    }
    return elements;
  }

  // With None for each axis that is skipped.
  Argument list(const CallBuilder& calls) const {
    const auto indices = std::span(calls.operands()).subspan(first_);
    const Shape axes = axesFor(indices.size());
    TensorList list;
    for (std::size_t k = 0; k < indices.size(); ++k) {
      if (k < axes.size()) list.tensors.resize(axes[k]);
      list.tensors.push_back(indices[k]);
    }
    return {"indices", list};
  }

  bool skipsAxes() const { return !dims_.empty() && dims_.back() >= std::ssize(dims_); }

 private:
  struct Selected {
    Shape shape;
    Shape strides;    // In the input, and 0 along the indices' axes.
    Index axesAfter;  // How many axes follow those.
  };

  static Fill drawFill(Rng& rng, Index size, Index count, bool isDistinct) {
    const auto last = static_cast<double>(size - 1);
    if (isDistinct) {
      const auto start = static_cast<double>(rng.between(-size, size - std::max<Index>(count, 1)));
      return rng.chance(0.5) ? Fill{FillKind::ramp, {start, 1}}
                             : Fill{FillKind::ramp, {-1 - start, -1}};
    }
    // A constant index has fast paths of its own.
    if (rng.chance(0.1)) return {FillKind::constant, {rng.oneOf({0.0, -1.0, last, -last - 1})}};
    return {FillKind::integers, {rng.chance(0.5) ? 0 : -last - 1, last}};
  }

  // The indices' axes replace the indexed ones if those are adjacent, and otherwise come first.
  static Selected selected(const Shape& input, const Shape& axes, const Shape& broadcast) {
    const Shape strides = contiguousStrides(input);
    Selected all;
    for (Index axis = 0; axis < std::ssize(input); ++axis) {
      if (std::ranges::count(axes, axis) > 0) continue;
      all.shape.push_back(input[axis]);
      all.strides.push_back(strides[axis]);
    }
    const Index place = axes.back() - axes[0] < std::ssize(axes) ? axes[0] : 0;
    all.axesAfter = std::ssize(all.shape) - place;
    all.shape.insert(all.shape.begin() + place, broadcast.begin(), broadcast.end());
    all.strides.insert(all.strides.begin() + place, broadcast.size(), 0);
    return all;
  }

  Selected selectedBy(const Evaluation& node) const {
    const auto indices = std::span(node.operands).subspan(first_);
    Shape broadcast;
    for (const HostTensor* index : indices)
      broadcast = broadcastShape(broadcast, index->type.shape);
    return selected(node.type().shape, axesFor(indices.size()), broadcast);
  }

  Shape axesFor(std::size_t indices) const {
    if (!dims_.empty()) return dims_;
    Shape leading(indices);
    std::iota(leading.begin(), leading.end(), 0);
    return leading;
  }

  int first_;
  Shape dims_;
};

struct IndexGet : BoundOp {
  Subscript subscript{1};

  Fields fields() override { return {subscript.field()}; }
  void draw(SampleContext& context) override { subscript.draw(context, false); }
  void checkLimits() const override { subscript.checkLimits(); }
  Shape resultShape(Operands operands) const override { return subscript.checkedShape(operands); }

  void lower(CallBuilder& calls) const override {
    calls({"index.Tensor", {"self", subscript.list(calls)}});
  }
  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return std::nullopt;
  }

  const Shape& elementsOf(const Evaluation& node) const {
    return node.remembered([&] { return subscript.elementsOf(node); });
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    out.exact = true;
    for (Index i = 0; const Index element : elementsOf(node))
      out.value[i++] = node.values()[element];
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    std::vector<Sum> sums(out.size());
    for (Index i = 0; const Index element : elementsOf(node))
      sums[element].add(node.cotangentAt(i++));
    // The shares are put into the result one by one, and so added in the stored type.
    setTotals(node.precision, sums, out, {1, -1});
  }
};

struct IndexPut : Scattering {
  Subscript subscript{2};

  IndexPut() : Scattering(false, 1) {}

  Fields fields() override { return {subscript.field(), {"accumulate", &adds_}}; }
  void checkLimits() const override { subscript.checkLimits(); }

  void draw(SampleContext& context) override {
    adds_ = context.rng.chance(0.5);
    // Repeated writes leave the gradient of the values not comparable.
    const Shape written = subscript.draw(context, !adds_ && context.rng.chance(0.7));
    context.operandSpecs.insert(context.operandSpecs.begin(),
                                OperandSpec{Subscript::drawPartOf(context.rng, written)});
  }

  Shape resultShape(Operands operands) const override {
    const Shape written = subscript.checkedShape(operands);
    require(broadcastShape(written, operands[1].type.shape) == written,
            "the values must broadcast to the shape ", written);
    return operands[0].type.shape;
  }

  double work(Operands operands, const TensorType& /*result*/) const override {
    return static_cast<double>(product(subscript.checkedShape(operands)));
  }

  void lower(CallBuilder& calls) const override {
    calls({"index_put", {"self", subscript.list(calls), "values", "accumulate"}});
  }

  // torch.index_put takes no None.
  std::optional<PythonCall> python(const CallBuilder& calls) const override {
    if (subscript.skipsAxes()) return std::nullopt;
    return PythonCall("torch.index_put", {"input", subscript.list(calls), "values"})
        .with("accumulate", adds_, false);
  }

  Shape writtenShape(const Evaluation& node) const override { return subscript.shapeOf(node); }
  Shape targetsOf(const Evaluation& node) const override { return subscript.elementsOf(node); }
};

// The indices follow these operands.
OpSchema schemaOf(std::string_view name, std::vector<std::string_view> operands,
                  Variants variants) {
  std::vector<Role> roles(operands.size(), Role::same);
  const int least = static_cast<int>(operands.size()) + 1;
  operands.insert(operands.end(), {"index", "second_index", "third_index", "fourth_index"});
  roles.insert(roles.end(), kMaxIndices, Role::index);
  return {.name = name,
          .family = "index",
          .self = {.minRank = 1, .dtypes = AcceptedDTypes::everything, .mayBeEmpty = false},
          .minOperands = least,
          .operands = std::move(operands),
          .roles = std::move(roles),
          .variants = variants};
}

const std::array kRegistered{
    registerOp<IndexGet>(schemaOf("index", {"input"}, kOut)),
    registerOp<IndexPut>(schemaOf("index_put", {"input", "values"}, kOutAndInPlace)),
};

}  // namespace
}  // namespace opdrift
