"""A tensor's values and layout, from which each run gets a tensor of its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import torch

from opdrift import engine
from opdrift.errors import UsageError


@dataclass
class Blueprint:
    stored: torch.Tensor  # On the CPU, with a size of 1 along each expanded axis.
    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int
    storage: int
    recipe: str | None = None

    @staticmethod
    def from_recipe(recipe: str, fitted_to: Any = None, dtype: Any = None) -> Blueprint:
        request: dict[str, Any] = {"recipe": recipe}
        if fitted_to is not None:
            request.update(shape=list(fitted_to), dtype=engine.name_of(dtype))
        told = engine.ask("describe", **request)
        values = torch.empty(told["stored_shape"], dtype=torch.float64, device="cpu")
        engine.ask("fill", values, **request)
        stored = values.to(getattr(torch, told["dtype"]))
        shape, strides = tuple(told["shape"]), tuple(told["strides"])
        return Blueprint(stored, shape, strides, told["offset"], told["storage"], told["recipe"])

    @staticmethod
    def from_tensor(tensor: torch.Tensor) -> Blueprint:
        shape, strides = tuple(tensor.shape), tensor.stride()
        distinct = [min(size, 1) if stride == 0 else size for size, stride in zip(shape, strides)]
        stored = tensor.detach().as_strided(distinct, strides).to("cpu", copy=True)
        # Only how an offset misaligns the tensor matters, and not how far it is.
        offset = min(tensor.storage_offset(), tensor.storage_offset() % 64 + 64)
        span = sum((size - 1) * stride for size, stride in zip(shape, strides)) + 1
        return Blueprint(stored, shape, strides, offset, offset + (span if tensor.numel() else 0))

    @property
    def dtype(self) -> torch.dtype:
        return self.stored.dtype

    @property
    def is_plain(self) -> bool:
        contiguous = torch.empty(self.shape, device="meta").stride()
        axes = zip(self.shape, self.strides, contiguous)
        return self.offset == 0 and all(size == 1 or ours == usual for size, ours, usual in axes)

    def dense(self, dtype: torch.dtype | None = None, device: Any = "cpu") -> torch.Tensor:
        return self.stored.expand(self.shape).to(
            device, dtype, copy=True, memory_format=torch.contiguous_format
        )

    def laid_out_in(self, flat: torch.Tensor) -> torch.Tensor:
        start = flat.storage_offset() + self.offset
        flat.as_strided(self.stored.shape, self.strides, start).copy_(self.stored)
        return flat.as_strided(self.shape, self.strides, start).detach()


def tensor(recipe: str, device: torch.device | str = "cpu") -> torch.Tensor:
    """The tensor of a recipe such as "f32[4,129] fill=uniform(-1,1) seed=3 layout=permuted(1,0)".

    docs/format.md describes the words. The gaps of a strided tensor hold NaN.
    """
    try:
        blueprint = Blueprint.from_recipe(recipe)
    except UsageError as error:
        raise UsageError(f"{recipe[:80]!r} is no recipe: {error}") from None
    gap = torch.nan if blueprint.dtype.is_floating_point else 0
    flat = torch.full((blueprint.storage,), gap, dtype=blueprint.dtype, device=device)
    return blueprint.laid_out_in(flat).requires_grad_("grad" in recipe.split())
