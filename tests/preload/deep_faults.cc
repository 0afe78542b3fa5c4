// Faults that need three or four conditions at once, or that show only at extreme values. They are
// what feedback is measured on.

#include "tests/preload/effects.h"

namespace planted {
namespace {

bool isHalf(const at::Tensor& t) { return is(t, at::kHalf) || is(t, at::kBFloat16); }

// Within the bound for ordinary inputs, and worse the larger they are.
void driftWithMagnitude(C c) {
  const at::Tensor octaves = c.tensor(0).abs().log2().nan_to_num(0, 0, 0).clamp_min(0);
  c.result.mul_(octaves.mul(0x1p-26).add(1));
}

}  // namespace

const std::vector<Fault>& deepFaults() {
  static const std::vector<Fault> all{
      {"deep_avg_pool", "output:avg_pool2d:cpu", "avg_pool2d",
       [](C c) {
         const at::Tensor& x = c.tensor(0);
         return is(x, at::kHalf) && isChannelsLast(x) && c.flag(4) && x.size(1) > 16;
       },
       growByTenth},
      {"deep_max_pool", "output:max_pool2d:cpu", "max_pool2d_with_indices",
       [](C c) {
         return is(c.result, at::kBFloat16) && c.result.dim() == 3 && c.entry(4, 1) > 1 &&
                c.flag(5);
       },
       dropNan},
      {"deep_linear", "output:linear:cpu", "addmm",
       [](C c) {
         const at::Tensor& x = c.tensor(1);
         return is(x, at::kDouble) && x.size(0) > 1 && x.stride(0) == 1 && x.size(1) > 64 &&
                c.result.size(1) > 1;
       },
       zeroLast},
      {"deep_softmax_gradient", "gradient:softmax:cpu", "_softmax_backward_data",
       [](C c) {
         const at::Tensor& g = c.tensor(0);
         return is(g, at::kBFloat16) && g.dim() > 2 && g.size(c.integer(2)) > 128 &&
                !g.is_contiguous();
       },
       zeroLast},
      {"deep_bilinear", "output:upsample_bilinear2d:cpu", "upsample_bilinear2d",
       [](C c) {
         return is(c.result, at::kFloat) && isChannelsLast(c.tensor(0)) && c.flag(2) &&
                c.result.size(1) > 32;
       },
       zeroLast},
      {"deep_cross_entropy", "loss:cross_entropy:cpu", "nll_loss_forward",
       [](C c) {
         return isHalf(c.result) && c.has(2) && c.integer(3) == 0 && c.tensor(1).numel() > 64;
       },
       growByTenth},
      {"deep_elu_gradient", "gradient:elu:cpu", "elu_backward",
       [](C c) {
         return is(c.result, at::kFloat) && c.flag(4) && c.real(3) != 1 && c.result.numel() > 512;
       },
       growByTenth},
      {"deep_prelu", "output:prelu:cpu", "_prelu_kernel",
       [](C c) {
         const at::Tensor& x = c.tensor(0);
         return is(x, at::kDouble) && x.dim() == 5 && isExpanded(x) && c.tensor(1).numel() > 1;
       },
       zeroLast},
      {"deep_acosh_drift", "output:acosh:cpu", "acosh",
       [](C c) { return is(c.result, at::kFloat); }, driftWithMagnitude},
  };
  return all;
}

}  // namespace planted
