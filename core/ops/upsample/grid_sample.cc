#include "core/ops/support/formula.h"

namespace opdrift {
namespace {

const std::vector<std::string> kPaddings{"zeros", "border", "reflection"};
const std::vector<std::string> kModes{"bilinear", "nearest", "bicubic"};

// Keys' kernel, with the constant that PyTorch uses.
Differentiable cubic(const Differentiable& distance) {
  constexpr double kA = -0.75;
  const Differentiable near = min(distance, 1);
  const Differentiable far = min(max(distance, 1), 2);
  return (((kA + 2) * near - (kA + 3)) * near * near + 1) +
         (((kA * far - 5 * kA) * far + 8 * kA) * far - 4 * kA);
}

struct GridSample : Formula {
  std::string mode = "bilinear";
  std::string padding = "zeros";
  bool alignCorners = false;

  GridSample() : Formula(IntermediateRounding::always) {}

  Fields fields() override {
    return {{"mode", &mode}, {"padding_mode", &padding}, {"align_corners", &alignCorners, true}};
  }

  void draw(SampleContext& context) override {
    Rng& rng = context.rng;
    padding = rng.pick(kPaddings);
    alignCorners = rng.chance(0.5);
    const int axes = context.self.rank() - 2;
    if (rng.chance(0.4)) mode = axes == 2 ? rng.pick(kModes) : "nearest";
    Shape grid{context.self.size(0)};
    for (Index elementBudget =
             context.elementBudget / 4 / context.self.size(0) / context.self.size(1);
         std::ssize(grid) <= axes; elementBudget /= grid.back())
      grid.push_back(rng.length(elementBudget));
    grid.push_back(axes);
    context.operandSpecs.push_back({grid});
  }

  Shape resultShape(Operands operands) const override {
    const TensorType& input = operands[0].type;
    const TensorType& grid = operands[1].type;
    require(std::ranges::count(kPaddings, padding) == 1, "padding_mode must be one of ",
            join(kPaddings, ", "));
    require(std::ranges::count(kModes, mode) == 1, "mode must be one of ", join(kModes, ", "));
    require(mode != "bicubic" || input.rank() == 4, "bicubic sampling needs 4 axes");
    require(grid.rank() == input.rank() && grid.size(0) == input.size(0) &&
                grid.size(-1) == input.rank() - 2,
            "the grid must have the input's batch and axes, and end with one coordinate for each "
            "spatial axis");
    Shape shape{input.size(0), input.size(1)};
    shape.insert(shape.end(), grid.shape.begin() + 1, grid.shape.end() - 1);
    return shape;
  }

  double work(Operands /*operands*/, const TensorType& result) const override {
    return (mode == "bicubic" ? 60 : 20) * kFormulaWork * static_cast<double>(result.elements());
  }

  Arguments arguments() const {
    return {"input",
            "grid",
            {"interpolation_mode", Index{std::ranges::find(kModes, mode) - kModes.begin()}},
            {"padding_mode", Index{std::ranges::find(kPaddings, padding) - kPaddings.begin()}},
            "align_corners"};
  }

  void lower(CallBuilder& calls) const override { calls({"grid_sampler", arguments()}); }

  void lowerBackward(CallBuilder& calls, Operands operands,
                     const TensorType& /*result*/) const override {
    const std::string name = strCat("grid_sampler_", operands[0].type.rank() - 2, "d_backward");
    calls.firstGradientOf(AtenCall(name, {"grad_output"}).with(arguments()), 2);
  }

  Differentiable unnormalised(const Differentiable& coordinate, double size) const {
    return alignCorners ? (coordinate + 1) / 2 * (size - 1) : ((coordinate + 1) * size - 1) / 2;
  }

  Differentiable padded(Differentiable position, double size) const {
    const double low = alignCorners ? 0 : -0.5;
    const double span = alignCorners ? size - 1 : size;
    if (padding == "reflection" && span > 0) {
      const Differentiable from = position - low;
      position =
          span - abs(abs(from - 2 * span * std::round(from.value() / (2 * span))) - span) + low;
    }
    return padding != "zeros" ? min(max(position, 0), size - 1) : position;
  }

  struct Corner {
    Index offset;
    Differentiable weight;
  };

  // Along one axis. Nothing where a position is too uncertain to name its neighbours.
  std::optional<std::vector<Corner>> neighboursOf(const Differentiable& coordinate,
                                                  Index size) const {
    const auto length = static_cast<double>(size);
    const bool isCubic = mode == "bicubic";
    Differentiable position = unnormalised(coordinate, length);
    // Bicubic sampling pads each neighbour instead.
    if (!isCubic) position = padded(position, length);
    // The numbers of the neighbours are rounded too.
    position = position.widened(coordinate.precision().storeRoundoff *
                                (std::abs(position.value()) + (isCubic ? 2 * length : 1)));
    const double error = position.bounded.error;
    const bool isSure = error < (isCubic ? 0.05 : 0.5) && std::abs(position.value()) < 0x1p20;
    if (!isSure || position.bounded.uncertainties != 0) return std::nullopt;
    const double nearest = std::round(position.value());
    if (mode == "nearest" && std::abs(position.value() - nearest) + error >= 0.5)
      return std::nullopt;
    const int reach = mode == "nearest" ? 0 : 1 + static_cast<int>(isCubic);
    std::vector<Corner> neighbours;
    for (int k = -reach; k <= reach; ++k) {
      const Differentiable distance = abs(position - (nearest + k));
      const double at =
          isCubic ? padded(coordinate.exact(nearest + k), length).value() : nearest + k;
      if (at < 0 || at >= length ||
          (reach > 0 && distance.value() - distance.bounded.error >= reach))
        continue;
      const Differentiable weight = isCubic ? cubic(distance) : max(1 - distance, 0);
      neighbours.push_back({std::llround(at), reach == 0 ? coordinate.exact(1) : weight});
    }
    return neighbours;
  }

  std::optional<std::vector<Corner>> cornersOf(const Inputs& in, Index point) const {
    const int axes = in.type().rank() - 2;
    std::vector<Corner> corners{{0, in.tape.exact(1)}};
    for (int axis = 0; axis < axes; ++axis) {
      const Index size = in.type().size(axis + 2);
      const auto neighbours = neighboursOf(in[1][(point + 1) * axes - 1 - axis], size);
      if (!neighbours) return std::nullopt;
      std::vector<Corner> next;
      for (const Corner& neighbour : *neighbours) {
        for (const Corner& corner : corners)
          next.push_back(
              {corner.offset * size + neighbour.offset, corner.weight * neighbour.weight});
      }
      corners = std::move(next);
    }
    return corners;
  }

  Differentiables termsOf(const Inputs& in, Index plane, const std::vector<Corner>& corners) const {
    // Bicubic sampling sums each row first, and backward takes differences of pixels.
    double total = 0;
    for (const Corner& corner : corners) total += finiteSize(in[0][plane + corner.offset].value());
    const bool overflows =
        (in.inBackward || mode == "bicubic") && 2 * total > in.node.precision.storeLargest;
    Differentiables terms;
    for (const Corner& corner : corners) {
      const Differentiable& pixel = in[0][plane + corner.offset];
      // A kernel need not read a pixel whose weight may be zero.
      const bool mayBeSkipped = !std::isfinite(pixel.value()) && corner.weight.bounded.mayBeZero();
      terms.push_back((pixel.withIf(overflows, uncertain::kOverflowInside) * corner.weight)
                          .withIf(mayBeSkipped, uncertain::kAmbiguous));
    }
    return terms;
  }

  Differentiables evaluate(const Inputs& in) const override {
    const Index channels = in.type().size(1);
    const Index plane = product(std::span(in.type().shape).subspan(2));
    const Index points = product(std::span(in.node.resultType.shape).subspan(2));
    Differentiables results(in.node.resultType.elements());
    for (Index point = 0; point < in.type().size(0) * points; ++point) {
      const auto corners = cornersOf(in, point);
      // Then no one can say where its gradient goes.
      if (!corners && in.inBackward) return {};
      for (Index c = point / points * channels; c < (point / points + 1) * channels; ++c) {
        const Differentiables terms =
            corners ? termsOf(in, c * plane, *corners) : Differentiables{};
        results[c * points + point % points] =
            sum(in.tape, terms, static_cast<double>(terms.size()))
                .withIf(!corners, uncertain::kIllConditioned);
      }
    }
    return results;
  }

  // A position's gradient is summed over the channels in the stored type too.
  InPlace sumsInPlace() const override { return InPlace::all; }
  // A position that is not finite has no neighbours, and is excused there.
  bool isConventional(double /*value*/) const override { return false; }
};

const bool kRegistered =
    registerOp<GridSample>({.name = "grid_sample",
                            .family = "upsample",
                            .self = {.minRank = 4, .maxRank = 5, .mayBeEmpty = false},
                            .minOperands = 2,
                            .operands = {"input", "grid"},
                            .python = "F.grid_sample",
                            .backward = "grid_sampler_2d_backward"});

}  // namespace
}  // namespace opdrift
