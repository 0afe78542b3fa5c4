// Operators that write where indices say.

#include "core/ops/support/indices.h"
#include "core/ops/support/movement.h"
#include "core/ops/support/scattering.h"

namespace opdrift {
namespace {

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
  return registerOp<ScatterAlong>(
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
