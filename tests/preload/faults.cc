// The planted faults: every family, every oracle, each behind a narrow trigger.

#include "tests/preload/effects.h"

namespace planted {

const std::vector<Fault>& faults() {
  static const std::vector<Fault> all{
      {"avg_pool_ceil_uncounted_padding", "output:avg_pool2d:cpu", "avg_pool2d",
       [](C c) { return c.flag(4) && !c.flag(5) && c.entry(3, 0) > 0 && !c.has(6); }, zeroLast},
      {"avg_pool_gradient_channels_last_divisor", "gradient:avg_pool2d:cpu", "avg_pool2d_backward",
       [](C c) { return isChannelsLast(c.tensor(1)) && c.has(7) && c.entry(4, 1) > 0; },
       growByTenth},
      {"max_pool_channels_last_drops_nan", "output:max_pool2d:cpu", "max_pool2d_with_indices",
       [](C c) { return isChannelsLast(c.tensor(0)); }, dropNan},
      {"max_pool_gradient_dilated_ceil_crashes", "crash:max_pool2d:cpu",
       "max_pool2d_with_indices_backward",
       [](C c) { return c.entry(5, 0) > 2 && c.flag(6) && c.entry(4, 1) > 0; }, segfault},
      {"adaptive_avg_long_rows", "output:adaptive_avg_pool2d:cpu", "_adaptive_avg_pool2d",
       [](C c) { return c.tensor(0).size(-1) > 1024 && c.result.size(-1) > 1; }, zeroLast},
      {"adaptive_max_gradient_expanded", "gradient:adaptive_max_pool2d:cpu",
       "adaptive_max_pool2d_backward",
       [](C c) { return isExpanded(c.tensor(0)) && c.result.dim() == 4 && c.result.size(0) > 1; },
       growByTenth},
      {"elu_hundred_ulps", "output:elu:cpu", "elu",
       [](C c) { return is(c.result, at::kFloat) && c.real(1) != 1 && c.result.numel() > 32; },
       addHundredUlps},
      {"elu_in_place_sliced_half", "output:elu:cpu", "elu_",
       [](C c) { return is(c.result, at::kHalf) && !c.result.is_non_overlapping_and_dense(); },
       zeroLast},
      {"relu_offset_drops_nan", "output:relu:cpu", "relu",
       [](C c) { return c.tensor(0).storage_offset() % 2 == 1; }, dropNan},
      {"prelu_gradient_many_channels", "gradient:prelu:cpu", "_prelu_kernel_backward",
       [](C c) { return c.tensor(2).numel() > 32 && c.tensor(1).dim() > 2; }, zeroLast},
      {"nearest_mixed_scales", "output:upsample_nearest2d:cpu", "upsample_nearest2d",
       [](C c) { return c.has(2) && c.real(2) < 1 && c.real(3) > 2; }, zeroLast},
      {"bilinear_gradient_aligned_to_one", "gradient:upsample_bilinear2d:cpu",
       "upsample_bilinear2d_backward",
       [](C c) { return c.flag(3) && c.entry(1, 0) == 1 && c.entry(2, 2) > 1 && c.has(4); },
       growByTenth},
      {"bicubic_wide_channels_last_hangs", "hang:upsample_bicubic2d:cpu", "upsample_bicubic2d",
       [](C c) { return c.flag(2) && c.result.size(3) > 256 && isChannelsLast(c.tensor(0)); },
       hang},
      {"linear_long_sum_bfloat16", "output:linear:cpu", "addmm",
       [](C c) { return is(c.result, at::kBFloat16) && c.tensor(1).size(1) > 512; }, zeroLast},
      {"linear_expanded_bias_refused", "error:linear:cpu", "addmm",
       [](C c) {
         return c.tensor(0).dim() == 1 && isExpanded(c.tensor(0)) && c.result.size(0) == 1;
       },
       refuse},
      {"softmax_odd_rows_float64", "output:softmax:cpu", "_softmax",
       [](C c) {
         const at::Tensor& x = c.tensor(0);
         return is(x, at::kDouble) && x.dim() > 1 &&
                (c.integer(1) + x.dim()) % x.dim() == x.dim() - 1 && x.size(-1) > 512 &&
                x.size(-1) < 1024 && x.size(-1) % 2 == 1 && x.numel() > x.size(-1);
       },
       growByTenth},
      {"softmax_gradient_axis_of_one_traps", "crash:softmax:cpu", "_softmax_backward_data",
       [](C c) {
         return c.result.dim() == 3 && c.result.size(c.integer(2)) == 1 &&
                !c.tensor(0).is_contiguous();
       },
       divideByZero},
      {"log_softmax_gradient_fifth_axis", "gradient:log_softmax:cpu", "_log_softmax_backward_data",
       [](C c) { return c.result.dim() == 5 && (c.integer(2) + 5) % 5 == 3; }, growByTenth},
      {"cross_entropy_weighted_mean_with_ignored", "loss:cross_entropy:cpu", "nll_loss_forward",
       [](C c) {
         return c.has(2) && c.integer(3) == 1 && c.integer(4) >= 0 &&
                any(c.tensor(1).eq(c.integer(4)));
       },
       growByTenth},
      {"cross_entropy_spatial_gradient", "gradient:cross_entropy:cpu", "nll_loss2d_backward",
       [](C c) { return c.has(3) && c.integer(4) == 2 && c.tensor(1).size(1) > 16; }, growByTenth},
      {"mse_long_sum", "loss:mse_loss:cpu", "mse_loss",
       [](C c) {
         return c.integer(2) == 2 && c.tensor(0).numel() > 2048 && !c.tensor(1).is_contiguous();
       },
       growByTenth},
      {"acosh_vector_tail", "output:acosh:cpu", "acosh",
       [](C c) { return c.result.numel() > 64 && c.result.numel() % 16 == 1; }, zeroLast},
      {"log_softmax_inner_axis_offset", "output:log_softmax:cpu", "_log_softmax",
       [](C c) {
         return c.result.dim() > 2 && c.integer(1) == 1 && c.tensor(0).storage_offset() > 0;
       },
       growByTenth},
      {"adaptive_max_overruns", "crash:adaptive_max_pool2d:cpu", "adaptive_max_pool2d",
       [](C c) { return c.result.size(-1) > c.tensor(0).size(-1) && c.result.size(-2) == 1; },
       overrunByOneByte},
      {"relu_gradient_tail_unwritten", "gradient:relu:cpu", "threshold_backward",
       [](C c) { return c.result.numel() > 16 && c.result.numel() % 8 == 3; }, leaveLastUnwritten},
      {"elu_float64_tail", "output:elu:cpu", "elu",
       [](C c) { return is(c.result, at::kDouble) && c.result.numel() % 8 == 5; }, zeroLast},
      {"cuda_avg_pool_gradient_channels_last", "gradient:avg_pool2d:cuda", "avg_pool2d_backward",
       [](C c) { return isChannelsLast(c.tensor(1)) && c.entry(4, 0) > 0; }, growByTenth,
       Where::cuda},
      {"cuda_softmax_gradient_illegal_access", "crash:softmax:cuda", "_softmax_backward_data",
       [](C c) {
         return c.result.dim() > 0 && c.result.size(-1) > 128 && c.tensor(0).storage_offset() > 0;
       },
       accessIllegally, Where::cuda},
      {"cuda_prelu_illegal_access", "crash:prelu:cuda", "_prelu_kernel",
       [](C c) { return c.tensor(1).numel() > 1 && isChannelsLast(c.tensor(0)); }, accessIllegally,
       Where::cuda},
      {"cuda_elu_in_place_overruns", "crash:elu:cuda", "elu_",
       [](C c) { return c.result.numel() % 4 == 3 && is(c.result, at::kHalf); }, overrunByOneByte,
       Where::cuda},
      {"cuda_acosh_overruns_input", nullptr, "acosh", [](C /*c*/) { return true; }, overrunInput,
       Where::cuda},
      {"cuda_acosh_spoils_input", nullptr, "acosh", [](C /*c*/) { return true; },
       [](C c) { c.tensor(0).mul_(2); }, Where::cuda},
      {"cuda_acosh_never_finishes", nullptr, "acosh", [](C /*c*/) { return true; }, neverFinish,
       Where::cuda},
      // Seldom, because a killed worker cannot say what to skip until its program has been run
      // again.
      {"softmax_gets_killed", nullptr, "_softmax",
       [](C c) { return c.result.dim() == 3 && c.result.numel() <= 2; },
       [](C /*c*/) { std::raise(SIGKILL); }},
      {"relu_every_third_call", nullptr, "relu",
       [](C /*c*/) {
         static int calls = 0;
         return calls++ % 3 == 0;
       },
       growByTenth},
      {"matrix_product", nullptr, "mm", [](C c) { return c.tensor(0).size(1) == 3; }, growByTenth},
      {"shared_mse_gradient", "gradient:mse_loss:cpu", "mse_loss_backward",
       [](C c) { return c.integer(3) == 0 && isExpanded(c.tensor(0)); }, growByTenth, Where::both},
  };
  return all;
}

}  // namespace planted
