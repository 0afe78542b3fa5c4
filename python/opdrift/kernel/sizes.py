"""Infers which sizes vary together, and how far, by asking the reference what it accepts."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from typing import Callable

from opdrift.errors import UsageError
from opdrift.kernel.plan import Extent, Size
from opdrift.kernel.subject import Operand, Subject

# Takes the new size for each of the example's, and the same for the arguments that are numbers.
Accepts = Callable[[Mapping[int, int], Mapping[int, int]], bool]
# A smaller number is more likely an axis than a size.
LEAST_TIED_NUMBER = 4


class Sizes:
    """Each size that varies is known by its value in the example."""

    def __init__(self, subject: Subject, operands: Sequence[Operand]) -> None:
        self.subject = subject
        self.operands = operands
        self.sizes: list[Size] = []
        self.extents: dict[int, Extent] = {}
        self.numbers: dict[int, Extent] = {}
        self.names: dict[int, str] = {}
        for operand in operands:
            for axis, size in enumerate(operand.example.shape):
                if size > 1 or self.is_lone_row(operand, axis):
                    self.names.setdefault(size, f"{operand.name}.shape[{axis}]")

    def is_lone_row(self, operand: Operand, axis: int) -> bool:
        """A batch of one varies. Any other size of 1 is there to be broadcast."""
        first = self.operands[0].example
        return bool(
            axis == 0
            and operand.leaf is not None
            and operand.example.dim() == first.dim() > 1
            and operand.example.shape[0] == first.shape[0] == 1
        )

    def shape_of(self, operand: Operand) -> list[Extent]:
        return [
            self.extent_of(size)
            if size > 1 or self.is_lone_row(operand, axis)
            else Extent(offset=size)
            for axis, size in enumerate(operand.example.shape)
        ]

    def extent_of(self, size: int) -> Extent:
        return self.extents.get(size, Extent(offset=size))

    def resized(self, operand: Operand, changes: Mapping[int, int]) -> list[int]:
        return [
            changes.get(size, size) if size > 1 or self.is_lone_row(operand, axis) else size
            for axis, size in enumerate(operand.example.shape)
        ]

    def numbers_equal_to(self, sizes: Sequence[int], least: int) -> dict[int, int]:
        return {
            leaf: value
            for leaf, (_, value) in enumerate(self.subject.leaves)
            if type(value) is int and value in sizes and value >= least
        }

    def add(
        self, size: Size, links: Mapping[int, tuple[int, int]], numbers: Mapping[int, int]
    ) -> None:
        for value, (factor, offset) in links.items():
            self.extents[value] = Extent(len(self.sizes), factor, offset)
        self.numbers.update({leaf: self.extents[value] for leaf, value in numbers.items()})
        self.sizes.append(size)

    def try_varying(
        self, base: int, links: Mapping[int, tuple[int, int]], accepts: Accepts
    ) -> bool:
        """`links` gives each size as a factor of the base and an offset."""
        steps = [
            step for step in (1, 2, 3, 4, 8, 16, 32, 64, 128) if base % step == 0 and step < base
        ]
        ties = [self.numbers_equal_to([*links], least) for least in (LEAST_TIED_NUMBER, 2, 1 << 62)]
        for numbers in [each for i, each in enumerate(ties) if each not in ties[:i]]:

            def takes(size: int, numbers: Mapping[int, int] = numbers) -> bool:
                changes = {
                    value: size * factor + offset for value, (factor, offset) in links.items()
                }
                return accepts(changes, {leaf: changes[value] for leaf, value in numbers.items()})

            for step in [*steps, base]:
                grows = takes(base + step)
                if grows or (step < base and takes(base - step)):
                    size = Size(self.names[base], base, step=step)
                    size.most = size.most if grows else base
                    self.add(size, links, numbers)
                    return True
        return False

    def infer(self, accepts: Accepts) -> None:
        wanted = self.subject.overrides.sizes
        if wanted is False:
            return
        listed = {} if wanted is True else wanted
        for example, choices in listed.items():
            if example not in self.names:
                raise UsageError(
                    f"sizes: the example has no size {example!r}; it has {[*self.names]}"
                )
            size = Size(self.names[example], example, choices=list(choices))
            self.add(size, {example: (1, 0)}, self.numbers_equal_to([example], LEAST_TIED_NUMBER))
        held = {size for each in self.operands if each.leaf is None for size in each.example.shape}
        free = [
            size for size in self.names if size not in listed and (size == 1 or size not in held)
        ]
        stuck = [size for size in free if not self.try_varying(size, {size: (1, 0)}, accepts)]
        # One may be twice another, as in a rotary embedding, or one more, as offsets are.
        for count in (2, 3):
            for base, *others in itertools.combinations(sorted(stuck), count):
                links = {size: divmod(size, base) for size in (base, *others)}
                if not self.extents.keys() & links.keys() and all(
                    o <= 1 for _, o in links.values()
                ):
                    self.try_varying(base, links, accepts)
