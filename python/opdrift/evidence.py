"""Shows wrong values beside the right ones."""

from __future__ import annotations

import math

import torch

from opdrift.allowance import Comparison, Expected

ROWS = 4


def table(rows: list[list[str]], indent: str = "  ") -> str:
    widths = [max(map(len, column)) for column in zip(*rows)]
    lines = ("  ".join(cell.ljust(width) for cell, width in zip(row, widths)) for row in rows)
    return "\n".join(indent + line.rstrip() for line in lines)


def index_of(flat: int, shape: torch.Size) -> list[int]:
    return [flat // math.prod(shape[axis + 1 :]) % size for axis, size in enumerate(shape)]


def wrong_values(
    title: str, expected: Expected, actual: torch.Tensor, comparison: Comparison
) -> str:
    got, right = actual.view(-1), expected.right.view(-1)
    errors = (got - right).abs().nan_to_num(math.inf).masked_fill(~right.isfinite(), 0)
    if expected.spread is not None:
        errors = errors * (errors > expected.spread.view(-1))
    wrong = (errors > comparison.bound).nonzero().view(-1)
    shown = dict.fromkeys([comparison.worst, *wrong[: ROWS - 2].tolist(), *wrong[-1:].tolist()])
    rows = [
        [str(index_of(at, actual.shape)), f"{float(got[at]):.8g}", f"{float(right[at]):.8g}"]
        for at in sorted(shown)
    ]
    lines = [
        f"{title} is wrong in {comparison.wrong} of {got.numel()} elements:",
        table([["index", "got", "right"], *rows]),
    ]
    if math.isnan(got[comparison.worst]):
        lines.append("NaN is also what a kernel finds in memory that was never written.")
    elif expected.dtype.is_floating_point and comparison.distance < 1e299:
        lines.append(
            f"Rounding explains {comparison.bound:.2g}, and the error is "
            f"{comparison.distance:.3g} times that."
        )
    return "\n".join(lines)
