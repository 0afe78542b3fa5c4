// Running sums and products.

#include "core/ops/support/formula.h"
#include "core/ops/support/groups.h"

namespace opdrift {
namespace {

template <class Base>
struct Scan : Base {
  using Base::Base;

  Index dim = 0;

  Fields fields() override { return {{"dim", &dim, true}}; }
  void draw(SampleContext& context) override { dim = context.rng.axis(context.self.shape); }

  Shape resultShape(Operands operands) const override {
    checkedAxis("dim", dim, operands[0].type.rank());
    return operands[0].type.shape;
  }

  Groups lanes(const TensorType& type) const {
    return {type.shape, {checkedAxis("dim", dim, type.rank())}};
  }
};

struct Cumsum : Scan<BoundOp> {
  void run(const Evaluation& node, const Values& values, bool backward, ExpectedTensor& out) const {
    constexpr double kScanTreeDepth =
        64;  // With the items that one of CUB's threads adds in order.
    const Precision& p = node.precision;
    const Groups all = lanes(node.type());
    for (Index lane = 0; lane < all.count(); ++lane) {
      Sum sum;
      double inOrder = 0;
      for (Index k = 0, length = std::ssize(all[lane]); k < length; ++k) {
        const Index i = all[lane][backward ? length - 1 - k : k];
        sum.add({values[i]});
        if (!p.cuda || !p.half) {
          out.set(i, sum.total(p));
          continue;
        }
        // CUDA's scan keeps its partial sums in the stored type, and maintainers call that
        // expected. Along the last axis it is a tree, with a carry for every 32 terms or more.
        // Along another it goes in order, and an addition errs by no more than its term.
        inOrder += std::min(p.storeRoundoff * (std::abs(sum.value) + inOrder) + p.storeTiny,
                            std::abs(values[i]));
        Bounded total = sum.total(p, std::min(sum.terms, kScanTreeDepth + sum.terms / 32));
        if (std::isfinite(inOrder)) total.error = std::max(total.error, inOrder);
        out.set(i, total);
      }
    }
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    run(node, node.values(), false, out);
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    run(node, node.cotangent->values, true, out);
  }
};

struct Cumprod : Scan<Formula> {
  Cumprod() : Scan(IntermediateRounding::inBackward) {}

  Differentiables evaluate(const Inputs& in) const override {
    const Precision& p = in.node.precision;
    const Groups all = lanes(in.type());
    Differentiables results(in[0].size());
    for (Index lane = 0; lane < all.count(); ++lane) {
      const bool leaves = mayLeaveRange(all.pick(in.node.values(), lane), p);
      Differentiable running = in.tape.exact(1).withIf(leaves, uncertain::kOverflowInside);
      for (const Index i : all[lane]) {
        running = running * in[0][i].withIf(leaves, uncertain::kOverflowInside);
        if (p.cuda) running.bounded = roundedToDType(running.bounded);
        results[i] = running;
      }
    }
    return results;
  }

  // The kernel sums the products of the cotangent and the result, and then divides by the input.
  void backward(const Evaluation& node, int operand, ExpectedTensor& out) const override {
    Formula::backward(node, operand, out);
    const Groups all = lanes(node.type());
    for (Index lane = 0; lane < all.count(); ++lane) {
      Sum rest;
      for (std::size_t k = all[lane].size(); k > 0; --k) {
        const Index i = all[lane][k - 1];
        rest.add(
            roundedToDType(node.cotangentAt(i) * node.precision.exact(node.result->values[i])));
        // CUDA's scans keep their partial sums in the stored type.
        const Bounded quotient =
            roundedToDType(rest.total(node.precision, node.precision.cuda ? rest.terms : 0)) /
            node.at(0, i);
        out.error[i] += finiteSize(quotient.error);
        out.uncertainties[i] |= quotient.uncertainties;
      }
    }
  }
};

struct LogCumsumExp : Scan<Formula> {
  LogCumsumExp() : Scan(IntermediateRounding::always) {}

  double work(Operands /*operands*/, const TensorType& result) const override {
    return 10 * kFormulaWork * static_cast<double>(result.elements());
  }

  Differentiables evaluate(const Inputs& in) const override {
    const Groups all = lanes(in.type());
    Differentiables results = in[0];
    for (Index lane = 0; lane < all.count(); ++lane) {
      for (std::size_t k = 1; k < all[lane].size(); ++k) {
        results[all[lane][k]] =
            logSumExp(in.tape, std::array{results[all[lane][k - 1]], in[0][all[lane][k]]});
      }
    }
    return results;
  }
};

constexpr InputConstraint kAny{.minRank = 1, .dtypes = AcceptedDTypes::everything};

const std::array kRegistered{
    registerOp<Cumsum>({.name = "cumsum",
                        .family = "scan",
                        .self = kAny,
                        .resultRule = ResultDTypeRule::widened,
                        .variants = kOutAndInPlace}),
    registerOp<Cumprod>({.name = "cumprod",
                         .family = "scan",
                         .self = kAny,
                         .resultRule = ResultDTypeRule::widened,
                         .variants = kOut}),
    // Its backward works in logarithms of the cotangent, for which there is no bound here.
    registerOp<LogCumsumExp>({.name = "logcumsumexp",
                              .family = "scan",
                              .self = {1},
                              .differentiable = false,
                              .variants = kOut}),
};

}  // namespace
}  // namespace opdrift
