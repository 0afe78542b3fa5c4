"""Eager PyTorch through its Python bindings, judged at every node."""

from __future__ import annotations

from typing import Any

label = "eager PyTorch"
takes = "calls"


def backend(function: str) -> Any:
    """Finds a function such as `F.elu` or `torch.ops.aten.add`."""
    import functools

    import torch

    first, *rest = function.split(".")
    roots = {"torch": torch, "F": torch.nn.functional}
    return functools.reduce(getattr, rest, roots[first])
