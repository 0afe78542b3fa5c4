"""opdrift.check on CUDA tensors, for kernels in Python and in Triton."""

import opdrift
import pytest
import torch
import triton
import triton.language as tl
from own_kernels import CASES


def check_case(name, calls):
    case = CASES[name]
    example = [each.cuda() for each in case.example()]
    return opdrift.check(case.kernel, *example, like=case.like, seconds=600, calls=calls, seed=1)


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.says is None])
def test_sound_kernel_passes(name):
    assert check_case(name, 250).compared > 150


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.says is not None])
def test_faulty_kernel_fails_and_says_what_it_needs(name):
    with pytest.raises(opdrift.Mismatch) as raised:
        check_case(name, 3000)
    assert CASES[name].says in str(raised.value).splitlines()[0]


@triton.jit
def norm_rows(x, out, stride, n, eps, BLOCK: tl.constexpr, FAULT: tl.constexpr):
    row, columns = tl.program_id(0), tl.arange(0, BLOCK)
    mask = columns < n
    values = tl.load(x + row * stride + columns, mask, 0.0).to(tl.float32)
    scaled = values * tl.rsqrt(tl.sum(values * values, 0) / n + eps)
    if FAULT == "writes_to_its_input":
        tl.store(x + row * stride + columns, values, columns <= n)
    if FAULT == "wild_address":
        tl.store(out + columns.to(tl.int64) + (1 << 40), scaled, columns < n - 100)
    tl.store(out + row * n + columns, scaled, None if FAULT == "unmasked_store" else mask)


def check_triton(fault, calls=1000):
    def rms_norm(x):
        if x.shape[1] > 4096:
            raise ValueError("the rows are too long")
        x = x if x.stride(1) == 1 else x.contiguous()
        out = torch.empty(x.shape, dtype=x.dtype, device=x.device)
        block = min(triton.next_power_of_2(x.shape[1]), 256 if fault == "short_block" else 4096)
        norm_rows[(x.shape[0],)](x, out, x.stride(0), x.shape[1], 1e-6, block, fault)
        return out

    return opdrift.check(
        rms_norm,
        torch.randn(4, 64, device="cuda"),
        like=lambda x: torch.nn.functional.rms_norm(x, x.shape[-1:], eps=1e-6),
        sizes={4: [1]} if fault == "unmasked_store" else True,
        seconds=600,
        calls=calls,
        seed=1,
    )


def test_a_sound_triton_kernel_passes():
    summary = check_triton("", calls=60)
    assert "bfloat16" in summary.dtypes
    assert "interpreter" not in str(summary)
    assert "caller's process" not in str(summary)


@pytest.mark.parametrize(
    ("fault", "says"),
    [
        ("short_block", r"x.shape\[1\] is over 256"),
        ("writes_to_its_input", "outside a tensor|changes its input"),
        ("unmasked_store", "outside a tensor"),
        ("wild_address", "illegal memory access"),
    ],
)
def test_a_faulty_triton_kernel_fails(fault, says):
    with pytest.raises(opdrift.Mismatch, match=says):
        check_triton(fault)
    assert torch.ones(2, device="cuda").sum().item() == 2
