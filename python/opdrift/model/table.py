"""What check_model found, by module."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from opdrift.evidence import table


@dataclass
class Row:
    """One module's calls in one pass on one backend."""

    calls: int = 0
    compared: int = 0
    wrong: int = 0
    distance: float = 0  # The largest error, in units of its allowance.

    def __str__(self) -> str:
        if not self.compared:
            return "not compared" if self.calls else ""
        share = f"{self.distance:.3g} WRONG" if self.wrong else f"{self.distance:.2f}"
        return share + f" ({self.compared} of {self.calls} calls)" * (self.compared < self.calls)


@dataclass(repr=False)
class ModelSummary:
    """What `check_model` returns."""

    model: str
    backends: list[str]
    seconds: float = 0
    # By module, in the order of their first calls, and then by backend and pass.
    modules: dict[str, dict[tuple[str, str], Row]] = field(default_factory=dict)
    not_compared: Counter[str] = field(default_factory=Counter)  # By the reason.
    # How far each backend's outputs are from a run in float64, as a share of the largest.
    drift: dict[str, float] = field(default_factory=dict)
    programs: int = 0  # Written to the corpus.
    notes: list[str] = field(default_factory=list)

    def row(self, module: str, backend: str, is_backward: bool) -> Row:
        key = backend, "backward" if is_backward else "forward"
        return self.modules.setdefault(module, {}).setdefault(key, Row())

    def note(self, text: str) -> None:
        self.notes += [text] * (text not in self.notes)

    def rows(self) -> list[Row]:
        return [row for rows in self.modules.values() for row in rows.values()]

    @property
    def calls(self) -> int:
        return sum(row.calls for row in self.rows())

    @property
    def compared(self) -> int:
        return sum(row.compared for row in self.rows())

    def headline(self) -> str:
        wrong = sum(row.wrong for row in self.rows())
        verdict = f"{wrong} of them wrong" if wrong else "and all of their drift is rounding"
        lines = [
            f"{self.model}: {self.compared} of {self.calls} calls compared in "
            f"{self.seconds:.1f} s, {verdict}."
        ]
        lines += [
            f"On {name} the output is {share:.2g} of its largest value from float64."
            for name, share in self.drift.items()
        ]
        lines += [
            f"{count} not compared: {reason}" for reason, count in self.not_compared.most_common(6)
        ]
        return "\n  ".join([*lines, *self.notes])

    def table(self) -> str:
        columns = [(backend, way) for backend in self.backends for way in ("forward", "backward")]
        rows = [
            [name, *(str(cells.get(each, "")) for each in columns)]
            for name, cells in self.modules.items()
        ]
        return "The largest error of each module, as a share of what rounding explains:\n" + table(
            [["module", *map(" ".join, columns)], *rows]
        )

    def __repr__(self) -> str:
        return f"{self.headline()}\n{self.table()}"
