"""Judges tensors against float64 values, and widens the allowance only as far as it has to."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import torch

from opdrift import engine

# The error of the reference in the call's own dtype counts so many times, and a probe's so many.
NATIVE_MARGIN = 4
PROBE_MARGIN = 2
# A result that is this far out after so many probes will not be brought in by more.
HOPELESS = (4, 16.0)


@dataclass(frozen=True)
class Comparison:
    distance: float  # In units of the allowance, so over 1 is wrong.
    worst: int
    wrong: int
    excused: int
    is_blind: bool  # Zeros would agree too.
    bound: float


def as_float64(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach().cpu()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor.to(torch.float64).resolve_neg().contiguous()


def largest(tensor: torch.Tensor) -> float:
    """The largest finite value, in size."""
    return float(tensor.abs().nan_to_num(0, 0).max()) if tensor.numel() else 0.0


def roundoff(dtype: torch.dtype) -> float:
    return float(torch.finfo(dtype).eps) / 2


def coarsest(dtypes: Iterable[torch.dtype]) -> torch.dtype:
    return max((d for d in dtypes if d in engine.FLOATS), key=roundoff, default=torch.float32)


def rounding_of(dtype: torch.dtype, finest: torch.dtype) -> torch.dtype:
    """The dtype whose rounding a result of this one is allowed."""
    if dtype.is_complex:
        dtype = dtype.to_real()
    if not dtype.is_floating_point:
        return torch.int64
    return coarsest([dtype if dtype in engine.FLOATS else torch.bfloat16, finest])


class Expected:
    """What one tensor should hold."""

    def __init__(
        self, right: torch.Tensor, dtype: torch.dtype, scale: float, judges_non_finite: bool = False
    ) -> None:
        self.right = as_float64(right)
        self.dtype = dtype
        self.scale = scale
        self.judges_non_finite = judges_non_finite
        self.spread: torch.Tensor | None = None

    def compare(self, actual: torch.Tensor) -> Comparison:
        assert actual.shape == self.right.shape
        return Comparison(
            **engine.ask(
                "judge",
                self.right,
                actual,
                self.spread,
                count=actual.numel(),
                dtype=engine.name_of(self.dtype),
                operand_scale=self.scale,
                judges_non_finite=self.judges_non_finite,
            )
        )

    def allow(self, spread: torch.Tensor | float) -> None:
        """NaN makes an element not comparable."""
        old = torch.zeros_like(self.right) if self.spread is None else self.spread
        self.spread = torch.maximum(old, torch.as_tensor(spread, dtype=torch.float64)).contiguous()

    def multiply_allowance(self, factor: float) -> None:
        spread = 0.0 if self.spread is None else largest(self.spread)
        self.allow(factor * (spread + 2 * roundoff(self.dtype) * largest(self.right)))

    def error_of(self, other: torch.Tensor | None) -> torch.Tensor | None:
        if other is None or (values := as_float64(other)).shape != self.right.shape:
            return None
        return (values - self.right).abs().nan_to_num(math.nan, math.nan)

    def allow_native(self, native: torch.Tensor | None) -> None:
        """A kernel may be about as far off as the reference is in the same dtype."""
        error = self.error_of(native)
        if error is None:
            return
        if self.dtype.is_floating_point:
            error = error * 0 + NATIVE_MARGIN * largest(error)
        self.allow(error)

    def allow_probe(self, probe: torch.Tensor | None) -> None:
        error = self.error_of(probe)
        if error is None:
            return
        # An index that rounding can change may be any other.
        is_index = not self.dtype.is_floating_point
        self.allow(error.masked_fill(error > 0, math.nan) if is_index else PROBE_MARGIN * error)


def widen_by_probes(
    suspects: dict[int, tuple[Expected, torch.Tensor]],
    probes: Iterable[Sequence[torch.Tensor | None]],
    may_jump: bool,
) -> dict[int, Comparison]:
    """Each suspect is an expectation and the actual values, under its place in a probe."""
    latest = {i: expected.compare(actual) for i, (expected, actual) in suspects.items()}
    if not any(each.wrong for each in latest.values()):
        return latest
    for number, probe in enumerate(probes, 1):
        for i, (expected, actual) in suspects.items():
            if latest[i].wrong:
                expected.allow_probe(probe[i] if i < len(probe) else None)
                latest[i] = expected.compare(actual)
        distances = [each.distance for each in latest.values() if each.wrong]
        if not distances or (
            not may_jump and number >= HOPELESS[0] and min(distances) > HOPELESS[1]
        ):
            break
    return latest
