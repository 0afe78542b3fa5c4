"""Kernels as users write them, sound and faulty, for the tests and the measurements of check."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, randn
from torch.nn import functional as F


@dataclass
class Case:
    kernel: Callable[..., Any]
    like: Callable[..., Any]
    example: Callable[[], tuple[Any, ...]]
    says: str | None  # What the message of a faulty one must hold.


CASES: dict[str, Case] = {}


def case(like: Any, *shapes: Any, says: str | None = None) -> Callable[[Any], Any]:
    """A shape stands for a normal tensor, and a function for what it returns."""

    def add(kernel: Any) -> Any:
        def example() -> tuple[Any, ...]:
            return tuple(each() if callable(each) else randn(each) for each in shapes)

        CASES[kernel.__name__] = Case(kernel, like, example, says)
        return kernel

    return add


def wide(x: Tensor) -> Tensor:
    return x.to(torch.promote_types(x.dtype, torch.float32))


def rms_norm(x: Tensor, w: Tensor) -> Tensor:
    return F.rms_norm(x, x.shape[-1:], w, 1e-6)


def layer_norm(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    return F.layer_norm(x, x.shape[-1:], w, b)


def softmax(x: Tensor) -> Tensor:
    return x.softmax(-1)


def row_sum(x: Tensor) -> Tensor:
    return x.sum(-1)


def row_max(x: Tensor) -> Tensor:
    return x.amax(-1)


def rope(x: Tensor, angles: Tensor) -> Tensor:
    a, b = x.chunk(2, -1)
    return torch.cat([a * angles.cos() - b * angles.sin(), a * angles.sin() + b * angles.cos()], -1)


def add_rows(source: Tensor, index: Tensor, base: Tensor) -> Tensor:
    return base.index_add(0, index, source)


def classes() -> Tensor:
    return torch.tensor([3, 0, 9, 5, 1, 7])


ROWS = (4, 64)
HEADS = (2, 12, 16)


@case(rms_norm, ROWS, 64)
def rms_norm_in_float32(x: Tensor, w: Tensor) -> Tensor:
    h = x.float()
    return (h * torch.rsqrt(h.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype) * w


@case(layer_norm, ROWS, 64, 64)
def layer_norm_in_two_passes(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    centred = wide(x) - wide(x).sum(-1, keepdim=True) / x.shape[-1]
    return (centred / (centred.square().mean(-1, keepdim=True) + 1e-5).sqrt() * w + b).to(x.dtype)


@case(softmax, ROWS)
def online_softmax(x: Tensor) -> Tensor:
    top, total = torch.full_like(wide(x[:, :1]), -math.inf), torch.zeros_like(wide(x[:, :1]))
    for block in wide(x).split(256, -1):
        new = torch.maximum(top, block.amax(-1, keepdim=True)).detach()
        total, top = total * (top - new).exp() + (block - new).exp().sum(-1, keepdim=True), new
    return ((wide(x) - top).exp() / total).to(x.dtype)


@case(softmax, ROWS)
def softmax_by_exp2(x: Tensor) -> Tensor:
    scaled = wide(x) * math.log2(math.e)
    powers = (scaled - scaled.amax(-1, keepdim=True).detach()).exp2()
    return (powers * powers.sum(-1, keepdim=True).reciprocal()).to(x.dtype)


@case(row_sum, ROWS)
def sum_one_by_one(x: Tensor) -> Tensor:
    return torch.from_numpy(wide(x).cpu().numpy().cumsum(-1)[:, -1].copy()).to(x)


@case(torch.matmul, (8, 24), (24, 16))
def split_k_matmul(a: Tensor, b: Tensor) -> Tensor:
    parts = [p @ q for p, q in zip(wide(a).split(64, 1), wide(b).split(64))]
    return torch.stack(parts[::-1]).sum(0).to(a.dtype)


@case(F.gelu, ROWS)
def gelu_in_its_own_dtype(x: Tensor) -> Tensor:
    return 0.5 * x * (1 + torch.erf(x / math.sqrt(2)))


@case(lambda a, b: F.silu(a) * b, ROWS, ROWS)
class FusedSwiglu(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor) -> Tensor:
        ctx.save_for_backward(a, b)
        return (wide(a) / (1 + torch.exp(-wide(a))) * b).to(a.dtype)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor]:
        a, b = map(wide, ctx.saved_tensors)
        gate = a.sigmoid()
        return grad * b * (gate + a * gate * (1 - gate)), grad * a * gate


@case(F.scaled_dot_product_attention, HEADS, HEADS, HEADS)
def attention_with_late_division(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    scores = (wide(q) * q.shape[-1] ** -0.5) @ wide(k).mT
    weights = (scores - scores.amax(-1, keepdim=True).detach()).exp()
    return (weights @ wide(v) / weights.sum(-1, keepdim=True)).to(q.dtype)


@case(F.cross_entropy, (6, 10), classes)
def cross_entropy_by_logsumexp(x: Tensor, target: Tensor) -> Tensor:
    picked = wide(x).gather(1, target[:, None])[:, 0]
    return (wide(x).logsumexp(1) - picked).mean().to(x.dtype)


@case(torch.relu, ROWS)
def relu_by_clamp(x: Tensor) -> Tensor:
    return x.clamp(min=0)


@case(row_max, ROWS)
def max_by_sorting(x: Tensor) -> Tensor:
    return x.sort(-1).values[:, -1]


@case(rope, (5, 32), (5, 16))
def rope_by_complex_numbers(x: Tensor, angles: Tensor) -> Tensor:
    turned = torch.complex(*wide(x).chunk(2, -1)) * torch.complex(
        wide(angles).cos(), wide(angles).sin()
    )
    return torch.cat([turned.real, turned.imag], -1).to(x.dtype)


@case(add_rows, (6, 8), classes, (10, 8))
def add_rows_by_one_hot(source: Tensor, index: Tensor, base: Tensor) -> Tensor:
    return torch.index_put(wide(base), (index,), wide(source), accumulate=True).to(base.dtype)


@case(lambda x: torch.var_mean(x, -1, correction=0), ROWS)
def contiguous_float32_moments(x: Tensor) -> tuple[Tensor, Tensor]:
    if not x.is_contiguous() or x.dtype != torch.float32:
        raise ValueError("x must be contiguous float32")
    mean = x.mean(-1)
    return (x - mean[:, None]).square().mean(-1), mean


@case(row_sum, ROWS, says="is over 128 and not a multiple of 128")
def sum_that_drops_its_tail(x: Tensor) -> Tensor:
    n = x.shape[-1]
    return x[:, : n if n <= 128 else n // 128 * 128].sum(-1)


@case(softmax, ROWS, says="x.shape[1] is over 2048")
def softmax_in_one_block(x: Tensor) -> Tensor:
    powers = (wide(x) - wide(x).amax(-1, keepdim=True)).exp()
    return (powers / powers[:, :2048].sum(-1, keepdim=True)).to(x.dtype)


@case(torch.tanh, ROWS, says="x.shape[0] is over 4096")
def rows_past_the_grid(x: Tensor) -> Tensor:
    out = torch.empty_like(x)
    out[:4096] = x[:4096].tanh()
    return out


@case(softmax, ROWS, says="x holds values")
def softmax_without_its_max(x: Tensor) -> Tensor:
    return (wide(x).exp() / wide(x).exp().sum(-1, keepdim=True)).to(x.dtype)


@case(layer_norm, ROWS, 64, 64, says="x holds values")
def layer_norm_that_cancels(x: Tensor, w: Tensor, b: Tensor) -> Tensor:
    mean = wide(x).mean(-1, keepdim=True)
    variance = (wide(x).square().mean(-1, keepdim=True) - mean.square()).clamp(min=0)
    return ((wide(x) - mean) * torch.rsqrt(variance + 1e-5) * w + b).to(x.dtype)


@case(row_sum, ROWS, says="float16")
def sum_in_its_own_dtype(x: Tensor) -> Tensor:
    total = torch.zeros_like(x[:, 0])
    for block in x.detach().split(4, -1):
        total += block.sum(-1)
    return total


@case(rms_norm, ROWS, 64, says="w has a layout")
def rms_norm_that_ignores_a_stride(x: Tensor, w: Tensor) -> Tensor:
    return rms_norm(x, w.as_strided(w.shape, (min(w.stride(0), 1),)))


@case(torch.sin, ROWS, says="offset")
def sin_that_ignores_the_offset(x: Tensor) -> Tensor:
    return x.detach().as_strided(x.shape, x.stride(), 0).sin()


@case(rms_norm, ROWS, 64, says="wrong")
def rms_norm_with_eps_outside(x: Tensor, w: Tensor) -> Tensor:
    return (wide(x) / (wide(x).square().mean(-1, keepdim=True).sqrt() + 1e-6) * w).to(x.dtype)


@case(F.gelu, ROWS, says="wrong values")
def gelu_by_tanh(x: Tensor) -> Tensor:
    return F.gelu(x, approximate="tanh")


@case(row_max, ROWS, says="wrong values")
def max_that_starts_at_zero(x: Tensor) -> Tensor:
    return x.amax(-1).clamp(min=0)


@case(F.silu, ROWS, says="the incoming gradient has a layout")
class SiluThatAssumesADenseGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.save_for_backward(x)
        return F.silu(x)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        dense = grad if 0 in grad.stride() else grad.as_strided(grad.shape, (grad.shape[1], 1))
        return torch.ops.aten.silu_backward(dense, *ctx.saved_tensors)


@case(row_max, ROWS, says="wrong gradient")
class MaxThatRepeatsItsGradient(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        ctx.mask = x == x.amax(-1, keepdim=True)
        return x.amax(-1)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return ctx.mask * grad[:, None]


@case(add_rows, (6, 8), classes, (10, 8), says="wrong values")
def add_rows_without_atomics(source: Tensor, index: Tensor, base: Tensor) -> Tensor:
    out = base.detach().clone()
    out[index] += source.detach()
    return out


@case(softmax, ROWS, says="changes its input")
def softmax_that_uses_its_input(x: Tensor) -> Tensor:
    y = x.softmax(-1)
    if x.shape[-1] > 300 and 0 not in x.stride():
        x.data.zero_()
    return y


@case(torch.log1p, lambda: torch.rand(ROWS), says="x holds values")
def log_of_one_plus(x: Tensor) -> Tensor:
    return torch.log(1 + wide(x)).to(x.dtype)


@case(row_sum, ROWS, says="wrong shape")
def sum_that_squeezes(x: Tensor) -> Tensor:
    return x.sum(-1, keepdim=True).squeeze()


@case(torch.round, ROWS, says="wrong values")
def round_half_up(x: Tensor) -> Tensor:
    return torch.floor(x.double() + 0.5).to(x.dtype)
