// One fault for each oracle of the generic tier, in operators that have no reference.

#include <ATen/Parallel.h>

#include "tests/preload/effects.h"

namespace planted {

const std::vector<Fault>& genericFaults() {
  const auto always = [](C /*c*/) { return true; };
  const auto isStrided = [](C c) {
    return is(c.result, at::kFloat) && !c.tensor(0).is_contiguous();
  };
  const auto growByThousandth = [](C c) { c.result.mul_(1.001); };
  static const std::vector<Fault> all{
      {"i0_in_float32", "output:i0:cpu", "i0", [](C c) { return is(c.result, at::kFloat); },
       growByThousandth},
      {"erfcx_strided", "output:special_erfcx:cpu", "special_erfcx", isStrided, zeroLast},
      {"lgamma_out_unwritten", "output:lgamma:cpu", "lgamma.out",
       [](C c) { return !c.result.is_contiguous(); }, nullptr},
      {"digamma_in_place", "output:digamma:cpu", "digamma_", always, zeroLast},
      {"entr_on_threads", "output:special_entr:cpu", "special_entr",
       [](C c) { return c.result.numel() > 32768 && at::get_num_threads() > 1; }, growByTenth},
      {"bessel_unwritten", "output:special_bessel_j0:cpu", "special_bessel_j0", always,
       leaveLastUnwritten},
      {"airy_overwrites_input", "crash:special_airy_ai:cpu:overwrite", "special_airy_ai",
       [](C c) { return is(c.tensor(0), at::kFloat) && c.tensor(0).is_contiguous(); },
       [](C c) { lastElement(c.tensor(0)).fill_(77); }},
      {"heaviside_overruns", "crash:heaviside:cpu", "heaviside", always, overrunByOneByte},
      {"inverse_drifts", "output:linalg_inv_ex:cpu", "linalg_inv_ex", always, growByThousandth},
      {"kthvalue_indices", "output:kthvalue:cpu", "kthvalue", always,
       [](C c) { c.second.toTensor().zero_(); }},
      {"complex_fft", "output:fft_ifft:cpu", "_fft_c2c",
       [](C c) { return is(c.result, at::kComplexFloat); }, growByTenth},
      {"sparse_deg2rad", "output:deg2rad:cpu", "deg2rad", [](C c) { return c.result.is_sparse(); },
       growByTenth},
      {"float8_product_drifts", "output:_scaled_mm:cpu", "_scaled_mm",
       [](C c) { return is(c.result, at::kFloat); }, growByTenth},
      {"nested_from_strided", "output:_nested_tensor_from_mask:cpu", "_nested_tensor_from_mask",
       [](C c) { return !c.tensor(0).is_contiguous(); }, growByTenth},
      {"strided_key", "output:_philox_key_split:cpu", "_philox_key_split",
       [](C c) { return !c.tensor(0).is_contiguous(); }, [](C c) { c.result.zero_(); }},
      {"i0_gradient", "gradient:i0:cpu", "special_i1", always, growByTenth},
      {"glu_tangent", "tangent:glu:cpu", "glu_jvp", always, growByTenth},
      {"lgamma_second", "gradient:lgamma:cpu:second", "polygamma", always, growByTenth},
      {"glu_second_tangent", "tangent:glu:cpu:second", "glu_backward_jvp", always, growByTenth},
      {"meta_shape", "output:special_ndtri:cpu:meta", "special_ndtri",
       [](C c) { return c.result.is_meta(); }, [](C c) { c.result.unsqueeze_(0); }},
      {"batches_mix", nullptr, "special_i1e", [](C c) { return c.result.dim() == 2; },
       [](C c) { c.result.copy_(c.result.roll(1, 0)); }},
      {"nansum_stalls", nullptr, "nansum", [](C c) { return is(c.result, at::kFloat); },
       [](C c) { c.result.clamp_(-0x1p23, 0x1p23); }},
      {"entr_drifts", nullptr, "special_entr", always, growByTenth},
      {"cuda_only_in_float32", "output:_masked_scale:cuda", "_masked_scale",
       [](C c) { return is(c.result, at::kFloat); }, growByTenth, Where::cuda},
      {"cuda_i0", "output:i0:cuda", "i0", always, growByTenth, Where::cuda},
  };
  return all;
}

}  // namespace planted
