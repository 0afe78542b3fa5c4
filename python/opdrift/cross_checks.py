"""Functions that the repro.py of a generic call is made of. Each is copied only where it is used.

The worker uses them too, and core/backends/libtorch/experiment.cc does the same in C++.
"""

from __future__ import annotations

from typing import Any, Callable

import torch


def real(*results: Any) -> list[torch.Tensor]:
    """The tensors among the results, dense, and with complex numbers as pairs."""
    flat = []
    for t in results:
        if isinstance(t, (tuple, list)):
            flat += real(*t)
        elif isinstance(t, (int, float, complex)):
            flat += real(
                torch.tensor(t, dtype={float: torch.double, complex: torch.cdouble}.get(type(t)))
            )
        elif isinstance(t, torch.Tensor):
            t = t.contiguous().to_padded_tensor(111) if getattr(t, "is_nested", False) else t
            t = t.dequantize() if t.is_quantized else t
            t = (t if t.layout == torch.strided else t.to_dense()).resolve_conj().resolve_neg()
            flat.append(torch.view_as_real(t) if t.is_complex() else t)
    return flat


def directions(tensors: Any, salt: int) -> tuple[torch.Tensor, ...]:
    """Fixed values that are as good as random."""
    steps = [torch.arange(t.numel(), dtype=torch.float64, device=t.device) for t in tensors]
    return tuple(
        (steps[k] + salt + 17 * k).square().cos().reshape(t.shape).to(t.dtype)
        for k, t in enumerate(tensors)
    )


def forward(f: Callable[..., Any], salt: int) -> Callable[..., Any]:
    return lambda *xs: tuple(torch.func.jvp(f, xs, directions(xs, salt))[1])


def reverse(f: Callable[..., Any], salt: int) -> Callable[..., Any]:
    def total(*xs: torch.Tensor) -> Any:
        ys = f(*xs)
        return sum((y * v).sum() for y, v in zip(ys, directions(ys, salt)))

    return lambda *xs: torch.func.grad(total, tuple(range(len(xs))))(*xs)


def backward(f: Callable[..., Any], salt: int) -> Callable[..., Any]:
    def gradients(*given: torch.Tensor) -> Any:
        xs = [x.detach().requires_grad_() for x in given]
        ys = f(*xs)
        pairs = [(y, v) for y, v in zip(ys, directions(ys, salt)) if y.requires_grad]
        if not pairs:
            return tuple(map(torch.zeros_like, xs))
        outputs, cotangents = zip(*pairs)
        return torch.autograd.grad(outputs, xs, cotangents, materialize_grads=True)

    return gradients


def batch_around(x: torch.Tensor) -> torch.Tensor:
    other = x.flatten().flip(0).view(x.shape) if x.is_floating_point() else x
    return torch.stack([other, x, other])


def decomposed(op: Any) -> Callable[..., Any]:
    """PyTorch's decomposition, whose parameters need not have the schema's names."""
    from torch._decomp import decomposition_table

    def call(*given: Any, **named: Any) -> Any:
        if op not in decomposition_table:
            raise NotImplementedError(f"{op} has no decomposition")
        later = [a for a in op._schema.arguments[len(given) :] if not a.kwarg_only]
        rest = [named.pop(a.name, a.default_value) for a in later]
        results = decomposition_table[op](*given, *rest, **named)
        if results is NotImplemented:
            raise NotImplementedError(f"the decomposition of {op} declines the call")
        return results

    return call
