#include "core/ops/support/pooling.h"

namespace opdrift {
namespace {

constexpr Index kNowhere = -1;

// The index within the plane of a NaN or else of a largest element: `preferred`, if it is one.
Index argmax(const double* plane, const Indices& window, Index preferred) {
  // The usual case needs no branch on the values, which would be mispredicted.
  double largest = -HUGE_VAL;
  bool holdsNan = false;
  bool holdsPreferred = false;
  for (const Index at : window) {
    largest = std::max(largest, plane[at]);
    holdsNan |= std::isnan(plane[at]);
    holdsPreferred |= at == preferred;
  }
  if (holdsNan) largest = NAN;
  if (holdsPreferred && sameValue(plane[preferred], largest)) return preferred;
  Index best = kNowhere;
  for (const Index at : window) {
    if (sameValue(plane[at], largest) && (best == kNowhere || holdsNan)) best = at;
  }
  return best;
}

// Calls `visit` with the indices of each window within a plane of these three sizes.
template <class Visit>
void forEachWindowOfPlane(const Windows& windows, const Shape& sizes, Visit visit) {
  Indices window;
  for (const Span& depths : windows[0]) {
    for (const Span& rows : windows[1]) {
      for (const Span& columns : windows[2]) {
        window.clear();
        for (Index d = 0; d < depths.count; ++d) {
          for (Index r = 0; r < rows.count; ++r) {
            const Index row =
                (depths.first + d * depths.step) * sizes[1] + rows.first + r * rows.step;
            for (Index c = 0; c < columns.count; ++c)
              window.push_back(row * sizes[2] + columns.first + c * columns.step);
          }
        }
        visit(window);
      }
    }
  }
}

// The element that one window selects. Among tied maxima it is the one that the backend chose.
struct Choice {
  Index plane;  // Where its plane starts.
  Index at;
};

std::vector<Choice> choose(Windows windows, const Evaluation& node) {
  Shape sizes(node.type().shape.end() - std::ssize(windows), node.type().shape.end());
  // Missing axes have length one, so three loops serve every rank.
  sizes.insert(sizes.begin(), 3 - sizes.size(), 1);
  windows.insert(windows.begin(), 3 - windows.size(), {Span{.count = 1}});
  const Index planeSize = product(sizes);
  const std::size_t perPlane = windows[0].size() * windows[1].size() * windows[2].size();
  std::vector<Choice> choices(node.resultType.elements());
  if (choices.empty()) return choices;
  std::size_t first = 0;
  forEachWindowOfPlane(windows, sizes, [&](const Indices& window) {
    Index start = 0;
    for (std::size_t i = first++; i < choices.size(); i += perPlane, start += planeSize) {
      const double chosen = node.indices ? node.indices->values[i] : kNowhere;
      const Index preferred = std::abs(chosen) < 0x1p53 ? static_cast<Index>(chosen) : kNowhere;
      choices[i] = {start, argmax(&node.values()[start], window, preferred)};
    }
  });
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
