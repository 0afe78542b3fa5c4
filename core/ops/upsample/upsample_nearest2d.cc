#include <algorithm>

#include "core/ops/kits/resize.h"

namespace opdrift {
namespace {

// The input pixels that one output pixel may copy, along one axis. They differ only at a jump.
struct Source {
  Index likely;
  Index other;

  bool isJump() const { return likely != other; }
};
using Sources = std::vector<Source>;

Sources sourcesOf(const Stretch& stretch) {
  // Kernels find the position in float32, whatever the dtype, so this close to a pixel's edge
  // either neighbour is right.
  const bool ratioIsExact = roundTo(DType::f32, stretch.ratio) == stretch.ratio;
  const auto pixelAt = [&](double position) {
    return std::min(static_cast<Index>(position), stretch.fromSize - 1);
  };
  Sources sources;
  sources.reserve(stretch.toSize);
  for (Index to = 0; to < stretch.toSize; ++to) {
    const double position = static_cast<double>(to) * stretch.ratio;
    const bool isExact = ratioIsExact && roundTo(DType::f32, position) == position;
    const double slip = isExact ? 0 : kStepRoundoffs * info(DType::f32).roundoff * position;
    const Index likely = pixelAt(position);
    const Index below = pixelAt(position - slip);
    sources.push_back({likely, below != likely ? below : pixelAt(position + slip)});
  }
  return sources;
}

// Which pixel each element of the result copies.
class Copies {
 public:
  Copies(const Evaluation& node, const std::vector<Stretch>& stretches)
      : node_(node),
        rows_(sourcesOf(stretches[0])),
        columns_(sourcesOf(stretches[1])),
        height_(stretches[0].fromSize),
        width_(stretches[1].fromSize) {
    if (node.result != nullptr) followResult();
  }

  // Calls visit(element of the result, the four input elements that it may copy).
  template <class Visit>
  void forEach(Visit visit) const {
    Index i = 0;
    for (Index start = 0; start < std::ssize(node_.values()); start += height_ * width_) {
      for (const Source& row : rows_) {
        const Index likely = start + row.likely * width_;
        const Index other = start + row.other * width_;
        for (const Source& column : columns_) {
          visit(i++, std::array{likely + column.likely, likely + column.other,
                                other + column.likely, other + column.other});
        }
      }
    }
  }

 private:
  // Narrows each jump to the side that the backend's result shows it to have taken.
  void followResult() {
    if (std::ranges::none_of(rows_, &Source::isJump) &&
        std::ranges::none_of(columns_, &Source::isJump))
      return;
    using Fits = std::vector<std::array<bool, 2>>;
    Fits rowFits(rows_.size(), {true, true});
    Fits columnFits(columns_.size(), {true, true});
    forEach([&](Index i, const std::array<Index, 4>& from) {
      const auto fits = [&](int a, int b) {
        const double made = node_.result->values[i];
        return sameValue(made, node_.values()[from[a]]) || sameValue(made, node_.values()[from[b]]);
      };
      auto& row = rowFits[i / std::ssize(columns_) % std::ssize(rows_)];
      auto& column = columnFits[i % std::ssize(columns_)];
      row = {row[0] && fits(0, 1), row[1] && fits(2, 3)};
      column = {column[0] && fits(0, 2), column[1] && fits(1, 3)};
    });
    const auto narrow = [](Sources& sources, const Fits& fits) {
      for (std::size_t i = 0; i < sources.size(); ++i) {
        if (fits[i][0] && !fits[i][1]) sources[i].other = sources[i].likely;
        if (fits[i][1] && !fits[i][0]) sources[i].likely = sources[i].other;
      }
    };
    narrow(rows_, rowFits);
    narrow(columns_, columnFits);
  }

  const Evaluation& node_;
  Sources rows_;
  Sources columns_;
  Index height_;
  Index width_;
};

struct UpsampleNearest2d : Resize {
  UpsampleNearest2d() : Resize(2) {}

  bool hasShortcut(Index fromSize, Index toSize) const override {
    return toSize == fromSize || toSize == 2 * fromSize;
  }

  bool has(std::string_view trait, Operands operands) const override {
    if (trait != "position_at_pixel_edge") return Resize::has(trait, operands);
    return std::ranges::any_of(stretches(operands[0].type, 0), [](const Stretch& stretch) {
      return std::ranges::any_of(sourcesOf(stretch), &Source::isJump);
    });
  }

  AtenCall aten(int /*operands*/) const override {
    return {"upsample_nearest2d", {tensor(0), sizeArgument(), scaleArgument()}, "vec"};
  }
  std::string python(Names operands) const override { return interpolate(operands, "nearest"); }

  const Copies& copies(const Evaluation& node) const {
    return node.remembered([&] { return Copies(node, stretches(node.type(), node.reading)); });
  }

  void forward(const Evaluation& node, Estimate& out) const override {
    out.exact = true;
    const Values& x = node.values();
    copies(node).forEach([&](Index i, const auto& from) {
      const auto* taken = std::ranges::find_if(from, [&](Index j) {
        return node.result == nullptr || sameValue(x[j], node.result->values[i]);
      });
      out.value[i] = x[taken != from.end() ? *taken : from[0]];
    });
  }

  void backward(const Evaluation& node, int /*operand*/, Estimate& out) const override {
    std::vector<Sum> sums(out.value.size());
    copies(node).forEach([&](Index i, const auto& from) {
      sums[from[0]].add(node.cotangentAt(i));
      if (from[0] == from[3]) return;
      // Both sides of the jump hold the same values, so the result does not tell which was read.
      for (const Index j : from) sums[j].doubts |= doubt::kAmbiguous;
    });
    setTotals(node.precision, sums, out);
  }
};

const bool kEnrolled =
    enroll<UpsampleNearest2d>({.name = "upsample_nearest2d",
                               .family = "upsample",
                               .core = true,
                               .subject = {4, 4, true},
                               .traits = {"size_hides_scale", "position_at_pixel_edge"}});

}  // namespace
}  // namespace opdrift
