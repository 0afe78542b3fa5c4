// Losses with one term for each row of a matrix.

#include "core/ops/support/groups.h"
#include "core/ops/support/indices.h"
#include "core/ops/support/loss.h"

namespace opdrift {
namespace {

std::span<const Differentiable> rowOf(const Inputs& in, int operand, Index row) {
  return std::span(in[operand]).subspan(row * in.type().size(1), in.type().size(1));
}

class RowLoss : public Loss {
 protected:
  virtual Differentiable term(const Inputs& in, Index row) const = 0;

  Field marginField() { return {"margin", &margin_, true}; }
  double margin() const { return margin_; }
  void drawMargin(Rng& rng) { margin_ = rng.oneOf({1.0, 0.5, 0.25, 0.75}); }

  Shape rowsOf(Operands operands) const {
    require(margin_ > 0 && margin_ <= 1, "margin must be above 0, and at most 1");
    return {operands[0].type.size(0)};
  }

 private:
  Differentiables terms(const Inputs& in) const override {
    Differentiables all(in.type().size(0));
    for (Index row = 0; row < std::ssize(all); ++row) all[row] = term(in, row);
    return all;
  }

  double margin_ = 1;
};

struct CosineEmbedding : RowLoss {
  Fields ownFields() override { return {marginField()}; }

  void drawOwn(SampleContext& context) override {
    drawMargin(context.rng);
    context.operandSpecs = {{context.self.shape}, signs({context.self.size(0)})};
  }

  Shape termsShape(Operands operands) const override {
    checkShapes(operands.first(2), operands[0].type.shape);
    checkShapes(operands.last(1), rowsOf(operands));
    checkSigns(operands[2]);
    return rowsOf(operands);
  }

  Differentiable term(const Inputs& in, Index row) const override {
    const auto dot = [&](int a, int b) {
      Differentiables products;
      for (Index k = 0; k < in.type().size(1); ++k)
        products.push_back(rowOf(in, a, row)[k] * rowOf(in, b, row)[k]);
      return sum(in.tape, products);
    };
    // The kernel keeps this guard as a float32.
    constexpr double kGuard = 1e-12F;
    const Differentiable cosine = dot(0, 1) / sqrt((dot(0, 0) + kGuard) * (dot(1, 1) + kGuard));
    return in[2][row].value() > 0 ? 1 - cosine : max(cosine - margin(), 0);
  }
};

struct TripletMargin : RowLoss {
  static constexpr double kEps = 1e-6;
  Index p = 2;
  bool swap = false;

  Fields ownFields() override { return {marginField(), {"p", &p}, {"swap", &swap}}; }

  void drawOwn(SampleContext& context) override {
    drawMargin(context.rng);
    p = context.rng.oneOf<Index>({1, 2, 2, 3});
    swap = context.rng.chance(0.4);
    context.operandSpecs = {{context.self.shape}, {context.self.shape}};
  }

  Shape termsShape(Operands operands) const override {
    require(p >= 1 && p <= 3, "p must be 1, 2 or 3");
    checkShapes(operands, operands[0].type.shape);
    return rowsOf(operands);
  }

  void lower(CallBuilder& calls) const override {
    calls({"triplet_margin_loss",
           {"anchor", "positive", "negative", "margin", "p", {"eps", kEps}, "swap", "reduction"}});
  }

  // TorchScript takes no integer for a float.
  std::optional<PythonCall> python(const CallBuilder& calls) const override {
    std::optional<PythonCall> call = RowLoss::python(calls);
    for (Argument& given : call->keywords) {
      if (given.name == "p") given.value = static_cast<double>(p);
    }
    return call;
  }

  Differentiable term(const Inputs& in, Index row) const override {
    const auto order = static_cast<double>(p);
    const auto distance = [&](int a, int b) {
      Differentiables powers;
      for (Index k = 0; k < in.type().size(1); ++k)
        powers.push_back(pow(abs(rowOf(in, a, row)[k] - rowOf(in, b, row)[k] + kEps), order));
      const Differentiable norm = pow(sum(in.tape, powers), 1 / order);
      return in.inBackward ? normInBackward(norm, order, *in.node.cotangent) : norm;
    };
    return max(
        margin() + distance(0, 1) - (swap ? min(distance(0, 2), distance(1, 2)) : distance(0, 2)),
        0);
  }
};

// Python composes it, here with its default distance.
struct TripletWithDistance : TripletMargin {
  Fields ownFields() override { return {marginField(), {"swap", &swap}}; }

  void drawOwn(SampleContext& context) override {
    TripletMargin::drawOwn(context);
    p = 2;
  }

  void lower(CallBuilder& calls) const override {
    const auto distance = [&](int a, int b) {
      return calls(
          {"pairwise_distance", {{"x1", calls.operands()[a]}, {"x2", calls.operands()[b]}}});
    };
    const TensorRef near =
        calls({"add.Scalar", {{"self", distance(0, 1)}, {"other", From{"margin"}}}});
    TensorRef far = distance(0, 2);
    if (swap) far = calls({"minimum", {{"self", far}, {"other", distance(1, 2)}}});
    const TensorRef excess = calls({"sub.Tensor", {{"self", near}, {"other", far}}});
    reduce(calls, calls({"clamp_min", {{"self", excess}, {"min", 0}}}));
  }
};

// These two kernels skip a hinge that is not positive, and so a NaN.
struct HingeOverClasses : RowLoss {
  bool isConventional(double value) const override { return !std::isfinite(value); }

  // CUDA divides each row's term before it sums them, so each can underflow.
  Differentiable reduced(const Inputs& in, const Differentiables& all) const override {
    const Precision& p = in.node.precision;
    return Loss::reduced(in, all).widened(p.cuda ? static_cast<double>(all.size()) * p.storeTiny
                                                 : 0);
  }
};

struct MultiMargin : HingeOverClasses {
  Index p = 1;

  Fields ownFields() override { return {{"p", &p}, marginField()}; }

  void drawOwn(SampleContext& context) override {
    drawMargin(context.rng);
    p = context.rng.between(1, 2);
    context.operandSpecs.push_back(
        {{context.self.size(0)}, OperandSpec::Kind::classes, context.self.size(1)});
    if (context.rng.chance(0.5))
      context.operandSpecs.push_back({{context.self.size(1)}, OperandSpec::Kind::weights});
  }

  Shape termsShape(Operands operands) const override {
    require(p == 1 || p == 2, "p must be 1 or 2");
    checkShapes(operands.subspan(1, 1), rowsOf(operands));
    checkShapes(operands.subspan(2), {operands[0].type.size(1)});
    checkIndices("target", operands[1], operands[0].type.size(1));
    return rowsOf(operands);
  }

  Differentiable term(const Inputs& in, Index row) const override {
    const auto x = rowOf(in, 0, row);
    const auto target = static_cast<Index>(in[1][row].value());
    Differentiables hinges;
    for (Index k = 0; k < std::ssize(x); ++k) {
      if (k == target) continue;
      const Differentiable hinge = max(margin() - x[target] + x[k], 0);
      const Differentiable power = p == 2 ? square(hinge) : hinge;
      hinges.push_back(in.has(2) ? power * in[2][target] : power);
    }
    return sum(in.tape, hinges) / static_cast<double>(x.size());
  }
};

// Each row of the target lists its classes, up to the first -1.
struct MultilabelMargin : HingeOverClasses {
  void drawOwn(SampleContext& context) override {
    const auto last = static_cast<double>(context.self.size(1) - 1);
    context.operandSpecs.push_back({context.self.shape,
                                    OperandSpec::Kind::givenIndices,
                                    0,
                                    {},
                                    {FillKind::choice, {-1, 0, last, std::floor(last / 2)}}});
  }

  Shape termsShape(Operands operands) const override {
    checkShapes(operands, operands[0].type.shape);
    checkIndices("target", operands[1], operands[0].type.size(1), -1);
    return rowsOf(operands);
  }

  double work(Operands operands, const TensorType& /*result*/) const override {
    const Input& target = *operands[1].input;
    const Values classes = materialize(target.contents, target.type).values;
    const Index length = target.type.size(1);
    double listed = 0;
    for (auto row = classes.begin(); row != classes.end(); row += length)
      listed += static_cast<double>(std::find(row, row + length, -1) - row);
    return 3 * kFormulaWork * listed * static_cast<double>(length);
  }

  // Once for each class that is listed.
  InPlace sumsInPlace() const override { return InPlace::operands; }

  Differentiable term(const Inputs& in, Index row) const override {
    const auto x = rowOf(in, 0, row);
    Shape targets;
    for (const Differentiable& target : rowOf(in, 1, row)) {
      if (target.value() < 0) break;
      targets.push_back(static_cast<Index>(target.value()));
    }
    Differentiables hinges;
    for (Index k = 0; k < std::ssize(x); ++k) {
      if (std::ranges::count(targets, k) > 0) continue;
      for (const Index target : targets) hinges.push_back(max(1 - x[target] + x[k], 0));
    }
    return sum(in.tape, hinges) / static_cast<double>(x.size());
  }
};

constexpr InputConstraint kMatrix{.minRank = 2, .maxRank = 2, .mayBeEmpty = false};

const std::array kRegistered{
    registerOp<CosineEmbedding>({.name = "cosine_embedding_loss",
                                 .family = "loss",
                                 .self = kMatrix,
                                 .minOperands = 3,
                                 .operands = {"input1", "input2", "target"},
                                 .roles = {Role::same, Role::same, Role::constant},
                                 .python = "F.cosine_embedding_loss"}),
    registerOp<TripletMargin>({.name = "triplet_margin_loss",
                               .family = "loss",
                               .self = kMatrix,
                               .minOperands = 3,
                               .operands = {"anchor", "positive", "negative"},
                               .python = "F.triplet_margin_loss"}),
    registerOp<TripletWithDistance>({.name = "triplet_margin_with_distance_loss",
                                     .family = "loss",
                                     .self = kMatrix,
                                     .minOperands = 3,
                                     .operands = {"anchor", "positive", "negative"},
                                     .python = "F.triplet_margin_with_distance_loss"}),
    registerOp<MultiMargin>(
        {.name = "multi_margin_loss",
         .family = "loss",
         .self = kMatrix,
         .minOperands = 2,
         .operands = {"input", "target", "weight"},
         .roles = {Role::same, Role::index, Role::constant},
         .variants = kOut,
         .aten = {"multi_margin_loss", {"self", "target", "p", "margin", "weight", "reduction"}},
         .python = {"F.multi_margin_loss",
                    {"input", "target"},
                    {"p", "margin", "weight", "reduction"}},
         .backward = {"multi_margin_loss_backward",
                      {"grad_output", "self", "target", "p", "margin", "weight", "reduction"}}}),
    registerOp<MultilabelMargin>({.name = "multilabel_margin_loss",
                                  .family = "loss",
                                  .self = kMatrix,
                                  .minOperands = 2,
                                  .operands = {"input", "target"},
                                  .roles = {Role::same, Role::index},
                                  .variants = kOut,
                                  .python = "F.multilabel_margin_loss"}),
};

}  // namespace
}  // namespace opdrift
