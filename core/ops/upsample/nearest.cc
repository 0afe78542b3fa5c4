#include "core/ops/support/resize.h"

namespace opdrift {
namespace {

// The input pixels that one output pixel may copy, along one axis. They differ only at a jump.
struct Source {
  Index likely;
  Index other;

  bool isJump() const { return likely != other; }
};
using Sources = std::vector<Source>;

// `shift` is where in an output pixel its position is taken.
Sources sourcesOf(const Stretch& stretch, double shift) {
  // Kernels find the position in float32, whatever the dtype, so this close to a pixel's edge
  // either neighbour is right.
  const bool ratioIsExact = roundTo(DType::f32, stretch.ratio) == stretch.ratio;
  const auto pixelAt = [&](double position) {
    return std::min(static_cast<Index>(position), stretch.fromSize - 1);
  };
  Sources sources;
  sources.reserve(stretch.toSize);
  for (Index to = 0; to < stretch.toSize; ++to) {
    const double position = (static_cast<double>(to) + shift) * stretch.ratio;
    const bool isExact = ratioIsExact && roundTo(DType::f32, position) == position;
    const double slip = isExact ? 0 : kStepRoundoffs * info(DType::f32).roundoff * position;
    const Index likely = pixelAt(position);
    const Index below = pixelAt(position - slip);
    sources.push_back({likely, below != likely ? below : pixelAt(position + slip)});
  }
  return sources;
}

// Which pixel each element of the result copies. Missing axes have length one.
class Copies {
 public:
  using Pixel = std::array<const Source*, 3>;

  Copies(const Evaluation& node, const std::vector<Stretch>& stretches, double shift)
      : node_(node) {
    for (std::size_t axis = 3 - stretches.size(); const Stretch& stretch : stretches) {
      axes_[axis] = sourcesOf(stretch, shift);
      sizes_[axis++] = stretch.fromSize;
    }
    if (node.result != nullptr) followResult();
  }

  // Calls visit(element of the result, start of its plane in the input, its sources).
  template <class Visit>
  void forEach(Visit visit) const {
    Index i = 0;
    for (Index start = 0; start < std::ssize(node_.values()); start += product(sizes_)) {
      for (const Source& depth : axes_[0]) {
        for (const Source& row : axes_[1]) {
          for (const Source& column : axes_[2]) visit(i++, start, Pixel{&depth, &row, &column});
        }
      }
    }
  }

  // Calls visit(input element, sides) for each that a pixel may copy. A bit of `sides` is set for
  // each axis on which that is the less likely source.
  template <class Visit>
  void forEachCandidate(Index start, const Pixel& pixel, Visit visit) const {
    const unsigned jumps = (pixel[0]->isJump() ? 1U : 0U) | (pixel[1]->isJump() ? 2U : 0U) |
                           (pixel[2]->isJump() ? 4U : 0U);
    for (unsigned sides = 0; sides <= jumps; ++sides) {
      const auto at = [&](unsigned axis) {
        return (sides >> axis) % 2 == 1 ? pixel[axis]->other : pixel[axis]->likely;
      };
      if ((sides & ~jumps) == 0)
        visit(start + (at(0) * sizes_[1] + at(1)) * sizes_[2] + at(2), sides);
    }
  }

 private:
  // Narrows each jump to the side that the backend's result shows it to have taken.
  void followResult() {
    const auto hasJump = [](const Sources& sources) {
      return std::ranges::any_of(sources, &Source::isJump);
    };
    if (std::ranges::none_of(axes_, hasJump)) return;
    // For each position, a bit for each of its two sides that every element there fits.
    std::array<std::vector<unsigned>, 3> fits;
    for (unsigned axis = 0; axis < 3; ++axis) fits[axis].assign(axes_[axis].size(), 3);
    forEach([&](Index i, Index start, const Pixel& pixel) {
      std::array<unsigned, 3> own{};
      forEachCandidate(start, pixel, [&](Index from, unsigned sides) {
        if (!sameValue(node_.result->values[i], node_.values()[from])) return;
        for (unsigned axis = 0; axis < 3; ++axis) own[axis] |= 1U << ((sides >> axis) % 2);
      });
      for (unsigned axis = 0; axis < 3; ++axis)
        fits[axis][pixel[axis] - axes_[axis].data()] &= own[axis];
    });
    for (unsigned axis = 0; axis < 3; ++axis) {
      for (std::size_t i = 0; Source& source : axes_[axis]) {
        if (fits[axis][i] == 1) source.other = source.likely;
        if (fits[axis][i++] == 2) source.likely = source.other;
      }
    }
  }

  const Evaluation& node_;
  std::array<Sources, 3> axes_{Sources(1), Sources(1), Sources(1)};
  std::array<Index, 3> sizes_{1, 1, 1};
};

struct Nearest : Resize {
  double shift;

  Nearest(int axes, bool isExact) : Resize(axes), shift(isExact ? 0.5 : 0) {}

  bool hasShortcut(Index fromSize, Index toSize) const override {
    return toSize == fromSize || toSize == 2 * fromSize;
  }

  std::optional<PythonCall> python(const CallBuilder& /*calls*/) const override {
    return interpolate(shift > 0 ? "nearest-exact" : "nearest");
  }

  const Copies& copiesOf(const Evaluation& node) const {
    return node.remembered(
        [&] { return Copies(node, stretches(node.type(), node.convention), shift); });
  }

  void forward(const Evaluation& node, ExpectedTensor& out) const override {
    out.exact = true;
    const Values& x = node.values();
    const Copies& copies = copiesOf(node);
    copies.forEach([&](Index i, Index start, const Copies::Pixel& pixel) {
      copies.forEachCandidate(start, pixel, [&](Index from, unsigned sides) {
        if (sides == 0 || (node.result != nullptr && sameValue(x[from], node.result->values[i])))
          out.value[i] = x[from];
        if (sides != 0 && node.result == nullptr) out.uncertainties[i] = uncertain::kAmbiguous;
      });
    });
  }

  void backward(const Evaluation& node, int /*operand*/, ExpectedTensor& out) const override {
    std::vector<Sum> sums(out.size());
    const Copies& copies = copiesOf(node);
    copies.forEach([&](Index i, Index start, const Copies::Pixel& pixel) {
      // Both sides of a jump that is left hold the same values, so the result does not tell which
      // was read.
      const UncertaintyFlags uncertainties =
          std::ranges::any_of(pixel, &Source::isJump) ? uncertain::kAmbiguous : 0;
      copies.forEachCandidate(start, pixel, [&](Index from, unsigned sides) {
        sums[from].add({sides == 0 ? node.cotangent->values[i] : 0, 0, uncertainties});
      });
    });
    setTotals(node.precision, sums, out);
  }
};

bool nearest(std::string_view name, int axes, bool isExact) {
  return registerOp<Nearest>(resizeInfo(name, axes), axes, isExact);
}

const std::array kRegistered{
    nearest("upsample_nearest1d", 1, false),      nearest("upsample_nearest2d", 2, false),
    nearest("upsample_nearest3d", 3, false),      nearest("upsample_nearest_exact1d", 1, true),
    nearest("upsample_nearest_exact2d", 2, true), nearest("upsample_nearest_exact3d", 3, true),
};

}  // namespace
}  // namespace opdrift
