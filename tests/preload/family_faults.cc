// One fault for each kit and each way of calling that the core operators do not have.

#include <ATen/Parallel.h>

#include "tests/preload/effects.h"

namespace planted {

const std::vector<Fault>& familyFaults() {
  static const std::vector<Fault> all{
      {"sin_hundred_ulps", "output:sin:cpu", "sin", [](C c) { return is(c.result, at::kFloat); },
       addHundredUlps},
      {"cumsum_overwrites_input", "crash:cumsum:cpu:overwrite", "cumsum",
       [](C c) { return is(c.result, at::kFloat) && c.tensor(0).is_contiguous(); },
       [](C c) { lastElement(c.tensor(0)).fill_(77); }},
      {"ctc_gradient", "gradient:ctc_loss:cpu", "_ctc_loss_backward", [](C) { return true; },
       growByTenth},
      {"tan_on_threads", "output:tan:cpu", "tan",
       [](C c) { return c.result.numel() > 32768 && at::get_num_threads() > 1; }, growByTenth},
      {"conv_gives_zeros", "output:conv2d:cpu", "convolution", [](C) { return true; },
       [](C c) { c.result.zero_(); }},
      {"integer_sub_tail", "output:sub:cpu", "sub.Tensor",
       [](C c) { return is(c.result, at::kShort); }, zeroLast},
      {"promoted_div", "output:div:cpu", "div.Tensor",
       [](C c) {
         return c.tensor(0).scalar_type() != c.tensor(1).scalar_type() && c.tensor(1).dim() > 0 &&
                !c.tensor(1).is_floating_point() && !c.tensor(0).is_floating_point();
       },
       growByTenth},
      {"tanh_in_place_strided", "output:tanh:cpu", "tanh_",
       [](C c) { return !c.result.is_contiguous(); }, zeroLast},
      {"softplus_gradient_strided", "gradient:softplus:cpu", "softplus_backward",
       [](C c) { return !c.tensor(1).is_contiguous(); }, growByTenth},
      {"sigmoid_gradient_saved_strided", "gradient:sigmoid:cpu", "sigmoid_backward",
       [](C c) { return !c.tensor(1).is_non_overlapping_and_dense(); }, growByTenth},
      {"var_several_axes", "output:var:cpu", "var.correction",
       [](C c) { return c.arguments[1].toIntVector().size() > 1; }, growByTenth},
      {"layer_norm_gradient", "gradient:layer_norm:cpu", "native_layer_norm_backward",
       [](C c) { return c.result.size(-1) > 16; }, growByTenth},
      {"conv_dilated", "output:conv2d:cpu", "convolution", [](C c) { return c.entry(5, 0) > 1; },
       growByTenth},
      {"gather_last", "output:gather:cpu", "gather", [](C c) { return c.result.dim() == 3; },
       zeroLast},
      {"huber_gradient", "gradient:huber_loss:cpu", "huber_loss_backward",
       [](C c) { return c.integer(3) == 1; }, growByTenth},
      {"fused_adam_late", "output:adam:cpu", "_fused_adam_",
       [](C c) { return c.arguments[5].toTensorVector()[0].item<float>() == 3; }, growByTenth},
      {"foreach_sgd", "output:sgd:cpu", "_foreach_add_.List",
       [](C c) { return c.result.dim() == 2; }, zeroLast},
      {"foreach_last_of_many", "output:sgd:cpu", "_foreach_add_.List",
       [](C c) { return c.arguments[0].toTensorVector().size() > 64; },
       [](C c) { c.arguments[0].toTensorVector().back().zero_(); }},
      {"random_slope_too_steep", "output:rrelu_with_noise:cpu", "rrelu_with_noise",
       [](C c) { return c.real(3) > c.real(2); },
       [](C c) { c.result.copy_(c.result.where(c.result.gt(0), c.result.mul(1.1))); }},
      {"random_slope_forgotten", "gradient:rrelu_with_noise:cpu", "rrelu_with_noise",
       [](C /*c*/) { return true; },
       [](C c) { c.tensor(1).masked_fill_(c.tensor(0).le(0), (c.real(2) + c.real(3)) / 2); }},
      {"gumbel_sum", "output:gumbel_softmax:cpu", "_softmax",
       [](C c) { return c.result.dim() == 2; }, zeroLast},
      {"relu_reads_past_input", nullptr, "relu", [](C /*c*/) { return true; }, readPastInput},
      {"dropout_scale", "output:dropout:cpu", "native_dropout",
       [](C c) { return c.real(1) == 0.1; }, growByTenth},
      {"dropout_drops_all", "output:dropout:cpu", "native_dropout",
       [](C c) { return c.real(1) < 1; },
       [](C c) {
         c.result.zero_();
         c.second.toTensor().zero_();
       }},
      {"fractional_pool", "output:fractional_max_pool2d:cpu", "fractional_max_pool2d",
       [](C c) { return c.result.size(-1) > 2; }, zeroLast},
      {"softmax_far_rows", nullptr, "_softmax", [](C c) { return c.result.numel() > 65536; },
       zeroLast},
      {"relu_traps_once_trained", nullptr, "relu",
       [](C c) { return any(c.tensor(0).to(at::kDouble).eq(3 + 0x1p-20)); }, segfault},
      {"exp_out_unwritten", "output:exp:cpu", "exp.out",
       [](C c) { return !c.result.is_contiguous(); }, leaveLastUnwritten},
      {"cuda_exp_out_overruns", "crash:exp:cuda", "exp.out",
       [](C c) { return c.result.numel() > 4; }, overrunByOneByte, Where::cuda},
      {"cuda_exp_out_unwritten", "output:exp:cuda", "exp.out",
       [](C c) { return c.result.numel() > 4; }, nullptr, Where::cuda},
  };
  return all;
}

}  // namespace planted
