"""Triton kernels, in Triton's interpreter."""

import opdrift
import pytest
import torch
import triton
import triton.language as tl
from triton.language.extra.libdevice import rsqrt


@triton.jit
def mean_square(values, n):
    return tl.sum(values * values, 0) / n


@triton.jit
def norm_rows(x, out, stride, n, eps, BLOCK: tl.constexpr, MASKS_STORE: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    # In the interpreter as it comes, this `and` gives its last operand alone.
    mask = columns < n and columns >= 0
    values = tl.load(x + row * stride + columns, mask, 0.0).to(tl.float32)
    scaled = values * rsqrt(mean_square(values, n) + eps.to(tl.float32))
    tl.store(out + row * n + columns, scaled, mask if MASKS_STORE else None)


def rms_norm(x, most=1 << 20, masks_store=True):
    if x.stride(1) != 1:
        x = x.contiguous()
    out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
    block = min(triton.next_power_of_2(x.shape[1]), most)
    norm_rows[lambda meta: [x.shape[0]]](x, out, x.stride(0), x.shape[1], 1e-6, block, masks_store)
    return out


def like(x):
    return torch.nn.functional.rms_norm(x, x.shape[-1:], eps=1e-6)


def check(kernel, like=like, calls=60):
    sizes = {4: [1, 2, 3, 4]}
    return opdrift.check(
        kernel, torch.randn(4, 64), like=like, sizes=sizes, seconds=600, calls=calls, seed=1
    )


def test_the_interpreters_own_faults_are_not_laid_on_a_sound_kernel():
    summary = check(rms_norm)
    assert summary.compared == summary.calls
    assert set(summary.dtypes) == {"float16", "float32", "float64"}
    assert "Triton's interpreter ran the kernels" in str(summary)


def test_faults_are_found():
    with pytest.raises(opdrift.Mismatch, match=r"x.shape\[1\] is over 256"):
        check(lambda x: rms_norm(x, most=256), calls=1000)
    with pytest.raises(opdrift.Mismatch, match=r"reaches outside a tensor|crashes"):
        check(lambda x: rms_norm(x, masks_store=False), calls=1000)


@triton.autotune([triton.Config({"BLOCK": 64}), triton.Config({"BLOCK": 256})], ["n"])
@triton.jit
def double(x, out, n, BLOCK: tl.constexpr, ASSEMBLES: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    values = tl.load(x + at, at < n)
    if ASSEMBLES:
        values = tl.inline_asm_elementwise("mov.b32 $0, $1;", "=r,r", [values], tl.float32, True, 1)
    tl.store(out + at, values * 2, at < n)


def doubled(x, assembles=False):
    out = torch.empty(x.shape, dtype=x.dtype)
    double[lambda meta: (triton.cdiv(x.numel(), meta["BLOCK"]),)](
        x.contiguous(), out, x.numel(), ASSEMBLES=assembles
    )
    return out


def test_autotuning_needs_no_gpu_and_what_cannot_be_interpreted_does_not_pass():
    assert check(doubled, lambda x: x * 2, calls=20).compared > 20
    with pytest.raises(opdrift.Unchecked, match="Triton's interpreter fails"):
        check(lambda x: doubled(x, assembles=True), lambda x: x * 2)
