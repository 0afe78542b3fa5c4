"""Checks single elements of a gradient by finite differences, where there is no other."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Sequence

import torch

from opdrift.allowance import as_float64, largest, roundoff
from opdrift.kernel.blueprint import Blueprint
from opdrift.kernel.reference import Reference
from opdrift.kernel.verdict import Failed, Fault, Kind

MOST_ELEMENTS = 1 << 14
LARGEST_VALUE = 16
# As shares of the operand's size. A slope is trusted only if both give it.
STEPS = (2.0**-7, 2.0**-10 * 1.37)


def slope(
    reference: Reference,
    weights: Sequence[torch.Tensor | None],
    operand: int,
    at: int,
    share: float,
) -> tuple[float, float]:
    """The central difference, and how far from the derivative it may be."""
    centre = reference.call.operands[operand].dense(torch.float64)
    step = share * (min(largest(centre), max(abs(float(centre.view(-1)[at])), 1 / 16)) or 1 / 16)
    runs = []
    for sign in (-1, 0, 1):
        tensors = reference.operands_in(reference.plan.wide_dtype)
        tensors[operand].view(-1)[at] += sign * step
        with reference.running(reference.mode()):
            runs.append([as_float64(each) for each in reference.forward(tensors, False).values()])
    noise = 16 * roundoff(torch.float32 if reference.plan.wide_dtype else reference.dtype)
    value = bound = 0.0
    for weight, low, middle, high in zip(weights, *runs):
        if weight is not None:
            value += float((weight * (high - low)).sum()) / (2 * step)
            rounded = (
                noise
                * (largest(middle) + min(largest(centre), 1))
                * ((high != low).sum() + 1) ** 0.5
            )
            bent = (weight * (high - 2 * middle + low)).abs().sum()
            bound += float(bent + rounded * largest(weight)) / step
            bound += float((weight * (high - low)).abs().sum()) / step / 128
    return value, bound


def check_by_differences(
    reference: Reference,
    cotangents: Sequence[Blueprint | None],
    gradients: Sequence[torch.Tensor | None],
) -> list[str]:
    """Returns the names of the operands whose gradient was checked."""
    operands = reference.call.operands
    if (
        reference.dtype.itemsize < 4
        or max(math.prod(each.shape) for each in operands) > MOST_ELEMENTS
    ):
        return []
    # A step in proportion to a large value may leap over all that the function does.
    if any(
        each.dtype.is_floating_point and largest(each.stored) > LARGEST_VALUE for each in operands
    ):
        return []
    # A row of equal values is where a normalisation magnifies its own rounding.
    rows = [
        each.stored for each in operands if each.dtype.is_floating_point and each.stored.dim() > 1
    ]
    if any(each.numel() and bool((each.amax(-1) == each.amin(-1)).any()) for each in rows):
        return []
    weights = [None if each is None else each.dense(torch.float64) for each in cotangents]
    checked = []
    for operand, gradient in enumerate(gradients):
        name = reference.plan.parameters[operand].name
        if gradient is None or gradient.numel() == 0:
            continue
        values = as_float64(gradient).view(-1)
        for at in {values.numel() - 1, int(values.abs().nan_to_num(math.inf).argmax())}:
            got = float(values[at])
            slopes = []
            with contextlib.suppress(Exception):
                for share in STEPS:
                    slopes.append(slope(reference, weights, operand, at, share))
                    if abs(slopes[-1][0] - got) <= slopes[-1][1]:
                        break
            if not slopes or not slopes[0][1] < max(
                abs(slopes[0][0]), abs(got) if math.isfinite(got) else 0
            ):
                continue
            if name not in checked:
                checked.append(name)
            (right, bound), (finer, finer_bound) = slopes[0], slopes[-1]
            is_trusted = len(slopes) > 1 and abs(right - finer) <= min(bound, finer_bound)
            if is_trusted and not abs(finer - got) <= finer_bound:
                index = [
                    int(each) for each in torch.unravel_index(torch.tensor(at), gradient.shape)
                ]
                evidence = (
                    f"The gradient of {name} at {index} is {got:.7g}. Finite differences give "
                    f"{right:.5g}, to within {bound:.2g}."
                )
                raise Failed(
                    Fault(
                        Kind.GRADIENT,
                        evidence,
                        abs(right - got) / bound if got == got else math.inf,
                        True,
                    )
                )
    return checked
