// How a tensor's elements lie in memory.
#pragma once

#include "core/ir/tensor.h"

namespace opdrift {

// Every `step`th element along `axis` of a larger tensor, which then goes on for `gap` more.
struct Slice {
  Index axis = 0;
  Index step = 1;
  Index gap = 0;

  bool isDense() const { return step == 1 && gap == 0; }
  bool operator==(const Slice&) const = default;
};

// The default is contiguous. The four parts combine freely.
struct Layout {
  Indices order;  // The axes from outermost in memory to innermost; empty for row-major.
  Slice slice;
  Index offset = 0;
  Indices expanded;  // Axes of stride 0.

  bool operator==(const Layout&) const = default;
};

struct Placement {
  Strides strides;
  Index offset = 0;
  Index storageElements = 0;
};

Indices channelsLastOrder(int rank);
bool isPermutation(const Indices& axes, int rank);

void checkLayout(const Layout& layout, const Shape& shape);
Placement place(const Layout& layout, const Shape& shape);

// The shape of the distinct elements: `shape` with each expanded axis cut down to one.
Shape storedShape(const Layout& layout, Shape shape);
Index storedCount(const Layout& layout, const Shape& shape);

// What strides amount to, whoever chose them.
enum class LayoutKind : std::uint8_t {
  contiguous,
  channelsLast,
  permuted,
  sliced,
  offset,
  expanded
};
inline constexpr std::array<std::string_view, 6> kLayoutNames{
    "contiguous", "channels_last", "permuted", "sliced", "offset", "expanded"};

LayoutKind classify(std::span<const Index> shape, std::span<const Index> strides, Index offset);
LayoutKind classify(const Layout& layout, const Shape& shape);
inline std::string_view nameOf(LayoutKind kind) {
  return kLayoutNames[static_cast<std::size_t>(kind)];
}

}  // namespace opdrift
