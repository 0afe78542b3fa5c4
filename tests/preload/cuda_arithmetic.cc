// No faults: ways in which a sound GPU differs from the CPU. OPDRIFT_PLANT=cuda_arithmetic gives
// them all to the simulated device.

#include <ATen/ops/zeros_like.h>

#include "tests/preload/effects.h"

namespace planted {
namespace {

bool isFloat(C c) { return c.result.is_floating_point(); }
bool isFullPrecision(C c) { return is(c.result, at::kFloat) || is(c.result, at::kDouble); }

// The documented error of most of CUDA's maths functions.
void loseTwoUlps(C c) {
  const at::Tensor zero = at::zeros_like(c.result);
  c.result.copy_(c.result.nextafter(zero).nextafter(zero).where(c.result.isfinite(), c.result));
}

void sumBackwards(C c) {
  const auto axes = c.arguments[1].toIntVector();
  c.result.copy_(c.tensor(0).flip(axes).sum(axes, c.flag(2)));
}

void multiplyBackwards(C c) { c.result.copy_(c.tensor(0).flip(1).mm(c.tensor(1).flip(0))); }

// Atomic additions, and writes to one place, come in any order.
template <at::Tensor (at::Tensor::*Scatter)(std::int64_t, const at::Tensor&, const at::Tensor&)
              const>
void scatterBackwards(C c) {
  const std::int64_t axis = c.integer(1);
  const at::Tensor& index = c.tensor(2);
  at::Tensor source = c.tensor(3);
  // The source may be longer than the index, and what lies beyond it is not read.
  if (index.numel() == 0) return;
  if (source.dim() > 0) source = source.narrow(axis, 0, index.dim() > 0 ? index.size(axis) : 1);
  c.result.copy_((c.tensor(0).*Scatter)(axis, index.flip(axis), source.flip(axis)));
}

void scanInStoredType(C c) {
  const std::int64_t axis = c.integer(1);
  c.result.copy_(c.tensor(0));
  for (std::int64_t i = 1; i < c.result.size(axis); ++i)
    c.result.select(axis, i).add_(c.result.select(axis, i - 1));
}

bool dividesByNumber(C c) {
  return isFullPrecision(c) && c.tensor(1).is_cpu() && c.tensor(0).is_floating_point();
}

void multiplyByReciprocal(C c) { c.result.copy_(c.tensor(0).mul(1 / c.tensor(1).item<double>())); }

}  // namespace

const std::vector<Fault>& cudaArithmetic() {
  static const std::vector<Fault> all = [] {
    std::vector<Fault> ways;
    const auto add = [&](const char* kernel, bool (*trigger)(C), void (*effect)(C)) {
      ways.push_back({"cuda_arithmetic", nullptr, kernel, trigger, effect, Where::cuda});
    };
    for (const char* kernel : {"exp", "expm1", "log", "log1p", "sin", "cos", "tan", "tanh", "erf",
                               "acosh", "sigmoid", "rsqrt", "_softmax"})
      add(kernel, isFullPrecision, loseTwoUlps);
    add(
        "sum.dim_IntList", [](C c) { return isFloat(c) && c.has(1) && c.tensor(0).dim() > 0; },
        sumBackwards);
    add("mm", isFloat, multiplyBackwards);
    add("scatter_add", isFloat, scatterBackwards<&at::Tensor::scatter_add>);
    add("scatter.src", isFloat, scatterBackwards<&at::Tensor::scatter>);
    add("cumsum", [](C c) { return isFloat(c) && c.result.dim() > 0; }, scanInStoredType);
    add("div.Tensor", dividesByNumber, multiplyByReciprocal);
    return ways;
  }();
  return all;
}

}  // namespace planted
