#include "core/ir/contents.h"

#include <algorithm>
#include <cmath>

#include "core/base/error.h"
#include "core/base/simd.h"

namespace opdrift {
namespace {

// A 64-bit linear congruential generator, which a reproducer can redo in one line of Python.
class UnitStream {
 public:
  explicit UnitStream(Index seed) : state_(seed) { next(); }

  double next() {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return static_cast<double>(static_cast<Index>(state_ >> 11U)) * 0x1p-53;
  }

 private:
  std::uint64_t state_;
};

[[gnu::always_inline]] inline void draw(const Fill& fill, std::span<double> values) {
  UnitStream stream(fill.seed);
  const double a = fill.arguments.front();
  const double b = fill.arguments.back();
  const auto each = [&](auto next) {
    for (Index i = 0; i < std::ssize(values); ++i) values[i] = next(i);
  };
  const auto integral = [&](Index /*i*/) { return a + std::floor(stream.next() * (b - a + 1)); };
  switch (fill.kind) {
    case FillKind::uniform:
      return each([&](Index /*i*/) {
        const double u = stream.next();
        return a * (1 - u) + b * u;
      });
    case FillKind::integers:
      return each(integral);
    case FillKind::wide:
      return each([&](Index i) {
        const auto exponent = static_cast<int>(integral(i));
        return std::ldexp(2 * stream.next() - 1, exponent);
      });
    case FillKind::choice:
      return each([&](Index /*i*/) {
        const auto count = static_cast<double>(fill.arguments.size());
        return fill.arguments[static_cast<Index>(stream.next() * count)];
      });
    case FillKind::ramp:
      return each([&](Index i) { return a + static_cast<double>(i) * b; });
    default:
      return each([&](Index /*i*/) { return a; });
  }
}

bool isIntegral(double value) { return std::abs(value) <= 0x1p53 && value == std::floor(value); }

void checkFill(const Fill& fill, Index count) {
  const Values& a = fill.arguments;
  const bool isRange = a.size() == 2 && a[0] <= a[1] && std::isfinite(a[0]) && std::isfinite(a[1]);
  const bool isIntegralRange = isRange && isIntegral(a[0]) && isIntegral(a[1]);
  require(fill.seed >= 0, "the seed must be 0 or more");
  switch (fill.kind) {
    case FillKind::uniform:
      return require(isRange, "uniform takes two finite numbers, low then high: uniform(-1,1)");
    case FillKind::integers:
      return require(isIntegralRange,
                     "integers takes two whole numbers, low then high: integers(0,9)");
    case FillKind::wide:
      return require(isIntegralRange && a[0] >= -1074 && a[1] <= 1023,
                     "wide takes two exponents from -1074 to 1023, low then high: wide(-20,20)");
    case FillKind::choice:
      return require(!a.empty(), "choice takes one number or more: choice(0,1,nan)");
    case FillKind::constant:
      return require(a.size() == 1, "constant takes one number: constant(0.5)");
    case FillKind::ramp:
      return require(a.size() == 2, "ramp takes a start and a step: ramp(1,0.5)");
    case FillKind::values:
      return require(std::ssize(a) == count, "values has ", a.size(),
                     " numbers, but the tensor stores ", count);
  }
}

}  // namespace

void checkContents(const Contents& contents, const TensorType& type) {
  checkShape(type.shape);
  checkLayout(contents.layout, type.shape);
  const Index count = storedCount(contents.layout, type.shape);
  const Fill& fill = contents.fill;
  checkFill(fill, count);
  const auto fits = [&](double value) {
    return value == std::floor(value) && value >= lowest(type.dtype) &&
           value <= info(type.dtype).largest;
  };
  bool integral = fill.kind != FillKind::uniform && fill.kind != FillKind::wide;
  if (fill.kind == FillKind::ramp) {
    const double last =
        fill.arguments[0] + static_cast<double>(std::max<Index>(count - 1, 0)) * fill.arguments[1];
    integral =
        fits(fill.arguments[0]) && isIntegral(fill.arguments[1]) && fits(last) && isIntegral(last);
  } else if (!isFloat(type.dtype)) {
    integral = integral && std::ranges::all_of(fill.arguments, fits);
  }
  for (const Patch& patch : contents.patches) {
    require(patch.position >= 0 && patch.position < count, "patch names element ", patch.position,
            ", but the tensor stores ", count, ", counted from 0");
    integral = integral && fits(patch.value);
  }
  require(integral || isFloat(type.dtype), "a tensor of ", info(type.dtype).name,
          " holds whole numbers within its range, as from fill=integers(0,1)",
          type.dtype == DType::i64
              ? "; they pass through float64, so the largest is 9223372036854774784"
              : "");
}

Values storedValues(const Contents& contents, const TensorType& type) {
  const Fill& fill = contents.fill;
  const bool isListed = fill.kind == FillKind::values;
  Values values = isListed ? fill.arguments : Values(storedCount(contents.layout, type.shape));
  if (!isListed) vectorized([&] { draw(fill, values); });
  for (const Patch& patch : contents.patches) values[patch.position] = patch.value;
  roundAll(type.dtype, values);
  return values;
}

HostTensor materialize(const Contents& contents, const TensorType& type) {
  Values stored = storedValues(contents, type);
  if (contents.layout.expanded.empty()) return {type, std::move(stored)};
  const Placement dense = place({.expanded = contents.layout.expanded}, type.shape);
  HostTensor tensor{type, Values(type.elements())};
  forEachOffset(type.shape, dense.strides,
                [&](Index flat, Index offset) { tensor.values[flat] = stored[offset]; });
  return tensor;
}

}  // namespace opdrift
