"""What a check compared, and what it could not."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import dataclass, field

from opdrift.kernel.verdict import Status, Verdict

LEAST_COMPARED = 5
LEAST_SHARE = 0.05


@dataclass(repr=False)
class Summary:
    """What `check` returns. Each Counter of skipped calls is keyed by the reason."""

    kernel: str
    seed: int
    seconds: float = 0
    calls: int = 0
    compared: int = 0
    dtypes: Counter[str] = field(default_factory=Counter)  # Of the compared calls.
    sizes: dict[str, tuple[int, int]] = field(default_factory=dict)  # The least and the most.
    gradients: Counter[str] = field(default_factory=Counter)  # By operand.
    missing_gradients: Counter[str] = field(default_factory=Counter)
    declined: Counter[str] = field(default_factory=Counter)  # By the kernel.
    refused: Counter[str] = field(default_factory=Counter)  # By `like`, and so not valid.
    not_comparable: Counter[str] = field(default_factory=Counter)
    notes: list[str] = field(default_factory=list)

    def count(self, verdict: Verdict, dtype: str, sizes: dict[str, int]) -> None:
        self.calls += 1
        self.gradients.update(verdict.gradients)
        self.missing_gradients.update(verdict.missing_gradients)
        skipped = {
            Status.DECLINED: self.declined,
            Status.REFUSED: self.refused,
            Status.NOT_COMPARABLE: self.not_comparable,
        }.get(verdict.status)
        if skipped is not None:
            # Reasons that differ only in a size are one.
            key = re.sub(r"\b\d+\b", "N", verdict.reason)
            skipped[key if key in skipped or len(skipped) < 20 else "other reasons"] += 1
            return
        self.compared += 1
        self.dtypes[dtype] += 1
        for name, size in sizes.items():
            least, most = self.sizes.get(name, (size, size))
            self.sizes[name] = min(least, size), max(most, size)

    def shortfall(self) -> str | None:
        """Why so little was compared that the check does not pass."""
        if self.compared < LEAST_COMPARED and self.calls < 4 * LEAST_COMPARED:
            return (
                f"only {self.compared} of its calls were compared in the time; give it more seconds"
            )
        if self.compared < max(LEAST_COMPARED, LEAST_SHARE * self.calls):
            return f"only {self.compared} of {self.calls} calls were compared"
        is_stuck = self.sizes and all(least == most for least, most in self.sizes.values())
        if is_stuck and sum(self.declined.values()) > self.calls / 4:
            return "it declined every shape but the example's; if that is meant, pass sizes=False"
        return None

    def __repr__(self) -> str:
        lines = [
            f"{self.kernel}: {self.compared} of {self.calls} calls compared in "
            f"{self.seconds:.1f} s, with seed={self.seed}."
        ]
        if self.dtypes:
            lines.append(
                "dtypes: " + ", ".join(f"{name} ({n})" for name, n in self.dtypes.most_common())
            )
        if self.sizes:
            ranges = (f"{name} from {low} to {high}" for name, (low, high) in self.sizes.items())
            lines.append("sizes: " + ", ".join(ranges))
        if self.gradients:
            lines.append(
                "gradients: " + ", ".join(f"{name} ({n})" for name, n in self.gradients.items())
            )
        if self.missing_gradients:
            lines.append(
                f"The kernel gives no gradient for {', '.join(self.missing_gradients)}, and "
                "`like` does. "
                "To demand one, set requires_grad in the example."
            )
        for title, reasons in (
            ("declined by the kernel", self.declined),
            ("refused by `like`", self.refused),
            ("not comparable", self.not_comparable),
        ):
            if reasons:
                lines.append(f"{title}: {sum(reasons.values())}")
                lines += [f"  {n} for {reason}" for reason, n in reasons.most_common(4)]
        return "\n  ".join([*lines, *self.notes])
