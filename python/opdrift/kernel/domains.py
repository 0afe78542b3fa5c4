"""Infers the values that an operand may hold."""

from __future__ import annotations

import math
from typing import Callable

import torch

from opdrift.errors import UsageError
from opdrift.kernel.plan import Domain, Extent
from opdrift.kernel.sizes import Sizes
from opdrift.kernel.subject import Operand
from opdrift.rounding import Survey

# Whether the reference takes the example with this operand in place of its own.
Accepts = Callable[[torch.Tensor], bool]


def is_sorted(tensor: torch.Tensor, least: int) -> bool:
    return tensor.dim() > 0 and tensor.shape[-1] >= least and bool((tensor.diff() >= 0).all())


def range_of(values: torch.Tensor) -> tuple[float, float]:
    """In two digits, so that a recipe reads well. It stays on the example's side of zero."""
    low, high = float(values.min()), float(values.max())
    if low < 0 < high:
        reach = float(f"{max(-low, high):.1g}")
        return -reach, reach
    rounded = float(f"{low:.2g}"), float(f"{high:.2g}")
    if rounded[0] < rounded[1]:
        return rounded
    return (low, high) if low < high else (low - (abs(low) or 2) / 2, low + (abs(low) or 2) / 2)


def float_domain(example: torch.Tensor, survey: Survey) -> Domain:
    values = example.double().flatten()
    finite = values[values.isfinite()]
    if finite.numel() == 0:
        return Domain("free")
    low, high = float(values.min()), float(values.max())
    is_mask = (low, high) == (0, 1) or (high == 0 and low <= -1e4)
    if is_mask and values.numel() > 2 and bool(((values == low) | (values == high)).all()):
        return Domain("choices", special=[str(low), str(high)])
    if survey.names & {"searchsorted", "bucketize"} and is_sorted(example, 3):
        return Domain("sorted", *range_of(finite))
    return Domain("free", *range_of(finite))


def index_domain(
    example: torch.Tensor, sizes: Sizes, survey: Survey, accepts: Accepts
) -> Domain | None:
    """For integers that index an axis, or that count its elements."""
    valid = example[example >= 0]
    special = [str(value) for value in example[example < 0].unique().tolist()]
    if valid.numel() == 0 or len(special) > 1:
        return None
    low, high = int(valid.min()), int(valid.max())
    lengths = sorted(size for size in sizes.names if size >= high)

    def highest(size: int, less: int) -> Extent:
        extent = sizes.extent_of(size)
        return Extent(extent.size, extent.factor, extent.offset - less)

    if is_sorted(example, 2) and low == 0 and high in lengths and not special:
        return Domain("offsets", 0, high, highest(high, 0))
    domain = None
    for size in (size for size in lengths if size > high):
        if accepts(torch.full_like(example, size - 1)) and not accepts(
            torch.full_like(example, size)
        ):
            domain = Domain("bounded", 0, high, highest(size, 1), special)
            break
    if domain is None and not accepts(torch.full_like(example, 1 << 20)):
        # It indexes a tensor that the reference holds.
        domain = Domain("bounded", min(low, 1), high, None, special)
    if (
        domain is None
        and lengths
        and any(each.example.is_floating_point() for each in sizes.operands)
    ):
        less = int(lengths[0] > high)
        domain = Domain("bounded", min(low, 1), high, highest(lengths[0], less), special)
    if domain is None or special:
        return domain
    is_distinct = example.dim() > 0 and bool((example.sort().values.diff() > 0).all())
    is_permutation = is_distinct and example.shape[-1] == high + 1 > 3 and high + 1 in lengths
    if is_distinct and (is_permutation or survey.overwrites_by_index):
        domain.kind = "distinct"
    elif is_sorted(example, 5):
        domain.kind = "sorted"
    return domain


def stated_domain(operand: Operand, stated: tuple[float, float]) -> Domain:
    is_pair = isinstance(stated, (tuple, list)) and len(stated) == 2
    if not (is_pair and all(map(math.isfinite, stated)) and stated[0] <= stated[1]):
        raise UsageError(f"values: {operand.name} needs the lowest and the highest, such as (0, 1)")
    if operand.example.is_floating_point():
        return Domain("bounded", *stated)
    return Domain("bounded", math.ceil(stated[0]), math.floor(stated[1]))


def domain_of(operand: Operand, sizes: Sizes, survey: Survey, accepts: Accepts) -> Domain:
    example = operand.example.detach().cpu()
    if example.is_floating_point():
        return float_domain(example, survey)
    if example.dtype == torch.bool or example.numel() == 0:
        return Domain("bounded", 0, 1)
    low, high = int(example.min()), int(example.max())
    if (low, high) == (0, 1) and accepts(torch.full_like(example, 100)):
        return Domain("bounded", 0, 1)
    is_wide = example.dtype in (torch.int32, torch.int64)
    domain = index_domain(example, sizes, survey, accepts) if is_wide else None
    return domain or Domain("free", max(low, -(2**53)), min(high, 2**53))
