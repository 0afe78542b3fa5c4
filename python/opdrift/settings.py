"""What the pytest plug-in and `opdrift check` set for every check. Their word is the last."""

from __future__ import annotations

import math
import numbers
import secrets
from dataclasses import dataclass
from typing import Callable

from opdrift.errors import UsageError


@dataclass
class Settings:
    seconds: float | None = None
    seed: int | None = None
    keeps_going: bool = False  # Past a failure, to find those of other kinds.
    report: Callable[[object], None] = lambda _: None  # Gets the summary of each check that passes.


current = Settings()


def check_seconds(name: str, seconds: float) -> None:
    if not isinstance(seconds, numbers.Real) or not 0 <= seconds < math.inf:
        raise UsageError(f"{name} must be a number from 0 up, and is {seconds!r}")


def seconds_for(asked: float) -> float:
    check_seconds("seconds", asked)
    # A test that asks for one call alone keeps to that.
    seconds = asked if current.seconds is None or asked == 0 else current.seconds
    check_seconds("the time", seconds)
    return float(seconds)


def seed_for(asked: int | None) -> int:
    seed = asked if current.seed is None else current.seed
    if seed is None:
        return secrets.randbelow(10**6)
    if not isinstance(seed, numbers.Integral) or not 0 <= seed < 2**63:
        raise UsageError(f"the seed must be a whole number from 0 up, and is {seed!r}")
    return int(seed)
