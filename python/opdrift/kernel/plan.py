"""What is inferred from the example. fuzz/kernel/signature.h explains the fields that it shares."""

from __future__ import annotations

import dataclasses
import enum
import itertools
import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Optional

import torch

from opdrift import engine


@dataclass
class Size:
    name: str
    example: int
    least: int = 1
    most: int = engine.MOST_ELEMENTS
    step: int = 1
    choices: list[int] = field(default_factory=list)


@dataclass(frozen=True)
class Extent:
    size: int = -1
    factor: int = 1
    offset: int = 0

    def at(self, sizes: Sequence[int]) -> int:
        return self.offset + (0 if self.size < 0 else self.factor * sizes[self.size])


@dataclass
class Domain:
    kind: Literal["free", "bounded", "choices", "distinct", "sorted", "offsets"]
    low: float = -1
    high: float = 1
    highest: Optional[Extent] = None  # noqa: UP045
    special: list[str] = field(default_factory=list)


@dataclass
class Parameter:
    name: str
    dtype: str
    shape: list[Extent]
    domain: Domain
    requires_grad: bool = False
    is_written: bool = False


class Widening(enum.Enum):
    """How the reference is made to run in a wider dtype."""

    OPERANDS = enum.auto()  # It follows its operands, and its steps can be seen.
    STEPS = enum.auto()  # It names dtypes, or holds tensors of its own.
    OPAQUE = enum.auto()  # It is given wider operands, and what it does then cannot be seen.


class Gradients(enum.Enum):
    NONE = enum.auto()
    AUTOGRAD = enum.auto()  # The reference has them.
    DIFFERENCES = enum.auto()  # Only the kernel has them.


@dataclass
class Plan:
    parameters: list[Parameter] = field(default_factory=list)
    sizes: list[Size] = field(default_factory=list)
    numbers: dict[int, Extent] = field(default_factory=dict)
    temporaries: list[list[Extent]] = field(default_factory=list)
    result_ranks: list[int] = field(default_factory=list)
    dtypes: list[torch.dtype] = field(default_factory=list)
    varies_layouts: bool = True
    varies_extremes: bool = True
    draws_non_finite: bool = False

    lifts_parameters: bool = False
    buffers: list[str] = field(default_factory=list)  # A module's, that `like` writes to.
    widening: Widening = Widening.OPAQUE
    wide_dtype: torch.dtype | None = None  # None if it takes only the call's own.
    reference_device: str = "cpu"
    calls: frozenset[str] = frozenset()  # The names of the reference's operators.
    gradients: Gradients = Gradients.NONE
    demands_gradients: bool = False
    has_own_backward: bool = False
    uses_triton: bool = False
    notes: list[str] = field(default_factory=list)

    def numbers_at(self, sizes: Sequence[int]) -> dict[int, int]:
        return {leaf: extent.at(sizes) for leaf, extent in self.numbers.items()}

    def note_shapes(self, shapes: Iterable[Sequence[int]]) -> None:
        """Guesses how these tensors of the example grow, so that no call is too large."""
        at = [size.example for size in self.sizes]
        axes = {extent for each in self.parameters for extent in each.shape if extent.size >= 0}
        # An axis may be two or three that were flattened.
        factors = {
            math.prod(extent.at(at) for extent in group): list(group)
            for count in (3, 2, 1)
            for group in itertools.combinations(sorted(axes, key=lambda each: each.size), count)
        }
        for shape in sorted(map(list, shapes)):
            grown = [
                factors.get(size, [Extent(offset=size)]) if size > 1 or axis == 0 else []
                for axis, size in enumerate(shape)
            ]
            self.temporaries.append([extent for group in grown for extent in group])

    def signature(self) -> dict[str, Any]:
        return {
            "sizes": [dataclasses.asdict(each) for each in self.sizes],
            "parameters": [dataclasses.asdict(each) for each in self.parameters],
            "temporaries": [[*map(dataclasses.asdict, shape)] for shape in self.temporaries],
            "result_ranks": self.result_ranks,
            "dtypes": [engine.name_of(each) for each in self.dtypes],
            "varies_layouts": self.varies_layouts,
            "varies_extremes": self.varies_extremes,
            "draws_non_finite": self.draws_non_finite,
        }
