"""Judges one call of a model, on the operands that its own backend gave it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import torch

from opdrift import rounding
from opdrift.allowance import Expected, as_float64, coarsest, largest, rounding_of, widen_by_probes
from opdrift.errors import describe
from opdrift.evidence import wrong_values
from opdrift.model.reference import evaluate, widened
from opdrift.rounding import mapped, name_of, tensors_in

PROBES = 12
# Their indices may name any of several equal values.
TIED = rounding.names(
    "sort topk kthvalue median mode max min max_pool2d_with_indices "
    "max_pool3d_with_indices adaptive_max_pool2d"
)


@dataclass
class Call:
    func: Any
    args: Any
    kwargs: dict[str, Any]

    def converted(self, device: Any) -> tuple[Any, dict[str, Any]]:
        def convert(value: Any) -> Any:
            return widened(value, device)

        return mapped(convert, self.args), {k: mapped(convert, v) for k, v in self.kwargs.items()}

    def __str__(self) -> str:
        def shown(value: Any) -> str:
            if isinstance(value, torch.Tensor):
                return f"{str(value.dtype).removeprefix('torch.')}{list(value.shape)}"
            return (
                f"[{', '.join(map(shown, value))}]"
                if isinstance(value, (list, tuple))
                else repr(value)
            )

        words = [*map(shown, self.args), *(f"{k}={shown(v)}" for k, v in self.kwargs.items())]
        return f"{self.func}({', '.join(words)})"


@dataclass
class Judgement:
    distance: float = 0  # In units of the allowance.
    evidence: str | None = None  # If it is wrong.
    skipped: str | None = None  # Why it is not comparable.


def right_values(call: Call) -> tuple[list[torch.Tensor], Any]:
    """On the CPU, or on the device if only that has the operator."""
    *_, last = devices = dict.fromkeys(
        ["cpu", *(str(each.device) for each in tensors_in(call.args))]
    )
    for device in devices:
        with contextlib.suppress(*[Exception] * (device != last)):
            return tensors_in(evaluate(call.func, *call.converted(device))), device
    raise AssertionError


def probes(call: Call, dtype: torch.dtype, device: Any) -> Iterator[list[torch.Tensor]]:
    """A probe runs the kernel under test, so only its departure from a plain run counts."""
    args, kwargs = call.converted(device)
    plain = tensors_in(call.func(*args, **kwargs))
    for number in range(PROBES):
        args, kwargs = call.converted(device)
        with rounding.Noise(dtype, number, decomposes=False):
            noisy = tensors_in(call.func(*args, **kwargs))
        yield [as_float64(a) - as_float64(b) for a, b in zip(noisy, plain)]


def judge(call: Call, outputs: list[torch.Tensor]) -> Judgement:
    try:
        rights, device = right_values(call)
    except Exception as error:
        return Judgement(skipped=f"{call.func} does not run in float64 ({describe(error)})")
    operands = [each for each in tensors_in(call.args) if each.is_floating_point()]
    dtype = coarsest(each.dtype for each in [*operands, *outputs])
    scale = max((largest(each) for each in operands), default=0)
    suspects = {}
    for i, (right, output) in enumerate(zip(rights, outputs)):
        is_tied = name_of(call.func) in TIED and not output.is_floating_point()
        if right.shape == output.shape and not is_tied:
            suspects[i] = (
                Expected(
                    right,
                    rounding_of(output.dtype, torch.float64),
                    scale,
                    name_of(call.func) in rounding.EXACT,
                ),
                as_float64(output),
            )
        elif i == 0 and not is_tied:
            return Judgement(
                float("inf"),
                f"Its shape is {list(output.shape)}, and should be {list(right.shape)}.",
            )
    centres = [as_float64(each) for each in rights]
    moved = ([c + d for c, d in zip(centres, change)] for change in probes(call, dtype, device))
    comparisons = widen_by_probes(suspects, moved, name_of(call.func) in rounding.JUMPING)
    for i, comparison in comparisons.items():
        if comparison.wrong:
            title = "The result" if i == 0 else f"Result {i}"
            return Judgement(comparison.distance, wrong_values(title, *suspects[i], comparison))
    if outputs[0].numel() and all(
        each.excused == suspects[i][1].numel() for i, each in comparisons.items()
    ):
        return Judgement(skipped=f"{call.func} has no finite result")
    return Judgement(max((each.distance for each in comparisons.values()), default=0))
