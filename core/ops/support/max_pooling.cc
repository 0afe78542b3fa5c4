#include "core/ops/support/pooling.h"

namespace opdrift {
namespace {

constexpr Index kNowhere = -1;

// One window of one plane. Missing axes have length one, so three loops serve every rank.
struct Box {
  const double* plane;
  Index height;
  Index width;
  const Span& depths;
  const Span& rows;
  const Span& columns;

  template <class Visit>
  void forEach(Visit visit) const {
    for (Index d = 0; d < depths.count; ++d) {
      for (Index r = 0; r < rows.count; ++r) {
        const Index row = (depths.first + d * depths.step) * height + rows.first + r * rows.step;
        for (Index c = 0; c < columns.count; ++c)
          visit(row * width + columns.first + c * columns.step);
      }
    }
  }

  // The index within the plane of a NaN or else of a largest element: `preferred`, if it is one.
  Index argmax(Index preferred) const {
    // The usual case needs no branch on the values, which would be mispredicted.
    double largest = -HUGE_VAL;
    bool holdsNan = false;
    bool holdsPreferred = false;
    forEach([&](Index at) {
      largest = std::max(largest, plane[at]);
      holdsNan |= std::isnan(plane[at]);
      holdsPreferred |= at == preferred;
    });
    if (holdsNan) largest = NAN;
    if (holdsPreferred && sameValue(plane[preferred], largest)) return preferred;
    Index best = kNowhere;
    forEach([&](Index at) {
      if (sameValue(plane[at], largest) && (best == kNowhere || holdsNan)) best = at;
    });
    return best;
  }
};

// The element that one window selects. Among tied maxima it is the one that the backend chose.
struct Choice {
  Index plane;  // Where its plane starts.
  Index at;
};

std::vector<Choice> choose(Windows windows, const Evaluation& node) {
  Shape sizes(node.type().shape.end() - std::ssize(windows), node.type().shape.end());
  sizes.insert(sizes.begin(), 3 - sizes.size(), 1);
  windows.insert(windows.begin(), 3 - windows.size(), {Span{.count = 1}});
  std::vector<Choice> choices;
  choices.reserve(node.resultType.elements());
  for (Index start = 0; start < std::ssize(node.values()); start += product(sizes)) {
    for (const Span& depths : windows[0]) {
      for (const Span& rows : windows[1]) {
        for (const Span& columns : windows[2]) {
          const Box box{&node.values()[start], sizes[1], sizes[2], depths, rows, columns};
          const double chosen = node.indices ? node.indices->values[choices.size()] : kNowhere;
          choices.push_back(
              {start,
               box.argmax(std::abs(chosen) < 0x1p53 ? static_cast<Index>(chosen) : kNowhere)});
        }
      }
    }
  }
  return choices;
}

const std::vector<Choice>& choicesOf(const WindowsOf& windows, const Evaluation& node) {
  return node.remembered([&] { return choose(windows(), node); });
}

}  // namespace

void windowMaxima(const WindowsOf& windows, const Evaluation& node, ExpectedTensor& out) {
  out.exact = true;
  const double least = isFloat(node.type().dtype) ? -HUGE_VAL : lowest(node.type().dtype);
  for (Index i = 0; const auto [plane, at] : choicesOf(windows, node)) {
    out.value[i++] = at == kNowhere ? least : node.values()[plane + at];
  }
}

void windowMaximaSelection(const WindowsOf& windows, const Evaluation& node, ExpectedTensor& out) {
  out.exact = true;
  for (Index i = 0; const Choice& choice : choicesOf(windows, node)) {
    // A dilated window over padding alone has no right index.
    if (choice.at == kNowhere) out.uncertainties[i] = uncertain::kAmbiguous;
    out.value[i++] = static_cast<double>(choice.at);
  }
}

void windowMaximaGradient(const WindowsOf& windows, const Evaluation& node, ExpectedTensor& out) {
  std::vector<Sum> sums(out.size());
  for (Index i = 0; const auto [plane, at] : choicesOf(windows, node)) {
    if (at != kNowhere) sums[plane + at].add(node.cotangentAt(i));
    ++i;
  }
  // Kernels add each window's share straight into the result, and so in the stored type.
  setTotals(node.precision, sums, out, {1, -1});
}

}  // namespace opdrift
