// Operators that write where indices say.

#include "core/ops/support/indices.h"
#include "core/ops/support/movement.h"

namespace opdrift {
namespace {

// Writes or adds each element of a source at its target. Of several writes to one place, any may
// win.
class Scattering : public BoundOp {
 public:
  Scattering(bool adds, int source) : adds_(adds), source_(source) {}

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    const Values& source = node.values(source_);
    const Shape& targets = node.remembered([&] { return targetsOf(node); });
    if (source_ > 0) out.value = node.values();
    if (adds_) return add(node, targets, out);
    out.exact = true;
    std::vector<bool> settled(out.size());
    std::vector<int> writes(out.size());
    for (Index i = 0; i < std::ssize(targets); ++i) {
      if (++writes[targets[i]] > 1 && node.result == nullptr)
        out.uncertainties[targets[i]] = uncertain::kAmbiguous;
      if (settled[targets[i]]) continue;
      out.value[targets[i]] = source[i];
      settled[targets[i]] =
          node.result != nullptr && sameValue(node.result->values[targets[i]], source[i]);
    }
  }

  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    const Shape& targets = node.remembered([&] { return targetsOf(node); });
    const Values& g = node.cotangent->values;
    std::vector<int> writes(g.size());
    for (const Index target : targets) writes[target] += adds_ ? 0 : 1;
    for (Index i = 0; i < out.size(); ++i) {
      // Each of several writes gets the whole gradient, though one survives. That is disputed.
      const Bounded share = operand == source_ ? Bounded{g[targets[i]]}.withIf(
                                                     writes[targets[i]] > 1, uncertain::kAmbiguous)
                                               : Bounded{writes[i] > 0 ? 0 : g[i]};
      out.set(i, share);
    }
  }

 protected:
  // For each element of the source, the element of the result that it goes to.
  virtual Shape targetsOf(const Evaluation& node) const = 0;

 private:
  void add(const Evaluation& node, const Shape& targets, ExpectedTensor& out) const {
    std::vector<Sum> sums(out.size());
    for (Index i = 0; i < out.size(); ++i) sums[i].add(node.at(0, i));
    for (Index i = 0; i < std::ssize(targets); ++i) sums[targets[i]].add(node.at(source_, i));
    // Kernels add each term straight into the result.
    setTotals(node.precision, sums, out, {1, -1});
  }

  bool adds_;
  int source_;
};

// The index has the source's shape, or one entry for each slice of it.
struct Scatter : Scattering {
  bool bySlice;
  Index dim = 0;

  Scatter(bool adds, bool isBySlice) : Scattering(adds, 2), bySlice(isBySlice) {}

  Fields fields() override { return {{"dim", &dim, true}}; }
  int axisOf(const TensorType& type) const { return checkedAxis("dim", dim, type.rank()); }

  void draw(SampleContext& context) override {
    dim = context.rng.axis(context.self.shape);
    const int axis = axisOf(context.self);
    OperandSpec index = drawScatterIndex(context, axis);
    Shape source = bySlice ? context.self.shape : index.shape;
    source[axis] = index.shape[axis] = context.rng.oneOf<Index>({1, index.shape[axis]});
    if (bySlice) index.shape = {source[axis]};
    context.operandSpecs = {index, {source}};
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& input = operands[0].type;
    const int axis = axisOf(input);
    Shape source = bySlice ? input.shape : operands[1].type.shape;
    if (bySlice) {
      require(operands[1].type.rank() == 1, "the index must have one axis");
      checkIndices("index", operands[1], input.size(axis));
      source[axis] = operands[1].type.elements();
    } else {
      checkScatterIndex(operands, axis);
    }
    require(operands[2].type.shape == source, "the source must have the shape ", source);
    return input.shape;
  }

  Shape targetsOf(const Evaluation& node) const override {
    const int axis = axisOf(node.type());
    Shape targets(node.values(2).size());
    for (Index i = 0; i < std::ssize(targets); ++i) {
      Shape at = coordinatesOf(i, node.type(2).shape);
      at[axis] = static_cast<Index>(node.values(1)[bySlice ? at[axis] : i]);
      targets[i] = flatIndex(at, node.type().shape);
    }
    return targets;
  }
};

// Its indices are those that a pool of 2 with a stride of 2 could have given.
struct Unpool : Scattering {
  int axes;
  Shape size;

  explicit Unpool(int count) : Scattering(false, 0), axes(count) {}

  Fields fields() override { return {{"output_size", &size, true, axes}}; }

  void draw(SampleContext& context) override {
    const Shape plane(context.self.shape.end() - axes, context.self.shape.end());
    for (const Index length : plane) size.push_back(2 * length + context.rng.below(2));
    Fill indices{FillKind::values, Values(context.self.elements())};
    for (Index i = 0; i < std::ssize(indices.arguments); ++i) {
      Shape at = coordinatesOf(i % product(plane), plane);
      for (Index& position : at) position = 2 * position + context.rng.below(2);
      indices.arguments[i] = static_cast<double>(flatIndex(at, size));
    }
    context.operandSpecs.push_back(
        {context.self.shape, OperandSpec::Kind::givenIndices, 0, {}, indices});
  }

  Shape resultShape(Operands operands) const override {
    Shape shape = operands[0].type.shape;
    require(operands[1].type.shape == shape, "the indices must have the input's shape");
    for (int axis = 0; axis < axes; ++axis) {
      Index& length = shape.end()[axis - axes];
      checkCount("output_size", size[axis], 2 * length, 2 * length + 1);
      length = size[axis];
    }
    checkIndices("index", operands[1], product(size));
    return shape;
  }

  void lower(CallBuilder& calls) const override {
    if (axes == 3) {
      calls(
          {"max_unpool3d",
           {"self", "indices", "output_size", {"stride", Shape(3, 2)}, {"padding", Shape(3, 0)}}});
    } else if (axes == 2) {
      BoundOp::lower(calls);
    } else {
      const TensorRef column = calls({"unsqueeze", {"self", {"dim", -1}}});
      const TensorRef rows = calls({"unsqueeze", {{"self", From{"indices"}}, {"dim", -1}}});
      const TensorRef plane =
          calls({"max_unpool2d",
                 {{"self", column}, {"indices", rows}, {"output_size", Shape{size[0], 1}}}});
      calls({"squeeze.dim", {{"self", plane}, {"dim", -1}}});
    }
  }

  Shape targetsOf(const Evaluation& node) const override {
    const Index plane = product(std::span(node.type().shape).last(axes));
    Shape targets(node.values().size());
    for (Index i = 0; i < std::ssize(targets); ++i)
      targets[i] = i / plane * product(size) + static_cast<Index>(node.values(1)[i]);
    return targets;
  }
};

bool scatter(std::string_view name, std::string_view overload, bool adds, bool bySlice) {
  return registerOp<Scatter>(
      {.name = name,
       .family = "index",
       .self = {.minRank = 1, .dtypes = AcceptedDTypes::everything, .mayBeEmpty = false},
       .minOperands = 3,
       .operands = {"input", "index", "source"},
       .roles = {Role::same, Role::index, Role::same},
       .variants = kOutAndInPlace,
       .aten = {strCat(name, overload),
                {"self", "dim", "index", {bySlice ? "source" : "src", From{"source"}}}},
       .python = {strCat("torch.", name), {"input", "dim", "index", "source"}}},
      adds, bySlice);
}

bool unpool(std::string_view name, int axes) {
  return registerOp<Unpool>(
      {.name = name,
       .family = "pool",
       .self = {.minRank = axes + 1, .maxRank = axes + 2, .isImage = true, .mayBeEmpty = false},
       .minOperands = 2,
       .operands = {"input", "indices"},
       .roles = {Role::same, Role::index},
       .variants = axes == 2 ? kOut : kNoVariants,
       .python = {strCat("F.", name), {"input", "indices", {"kernel_size", 2}}, {"output_size"}}},
      axes);
}

const std::array kRegistered{
    scatter("scatter", ".src", false, false),
    scatter("scatter_add", "", true, false),
    scatter("index_copy", "", false, true),
    scatter("index_add", "", true, true),
    unpool("max_unpool1d", 1),
    unpool("max_unpool2d", 2),
    unpool("max_unpool3d", 3),
};

}  // namespace
}  // namespace opdrift
