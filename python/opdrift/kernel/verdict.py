"""How one call went."""

from __future__ import annotations

import enum
from dataclasses import dataclass, field


class Status(enum.Enum):
    COMPARED = enum.auto()
    NOT_COMPARABLE = enum.auto()
    DECLINED = enum.auto()  # By the kernel.
    REFUSED = enum.auto()  # By the reference, so the call is not valid.
    FAILED = enum.auto()


class Kind(enum.Enum):
    """Each value completes "the kernel ..."."""

    OUTPUT = "gives wrong values"
    GRADIENT = "gives a wrong gradient"
    SHAPE = "gives a result of the wrong shape"
    DTYPE = "gives a result of the wrong dtype"
    UNREPEATABLE = "gives two results for one call"
    REUSE = "reuses the memory of an earlier result"
    OVERWRITE = "changes its input"
    STRAY = "reaches outside a tensor"
    RACE = "has a race"
    ERROR = "raises an error"
    CRASH = "crashes"
    HANG = "hangs"


@dataclass
class Fault:
    kind: Kind
    evidence: str
    distance: float = float("inf")  # In units of the allowance.
    in_backward: bool = False


class Failed(Exception):
    def __init__(self, fault: Fault) -> None:
        super().__init__(fault)
        self.fault = fault


class Skipped(Exception):
    def __init__(self, status: Status, reason: str) -> None:
        super().__init__(status, reason)
        self.status = status
        self.reason = reason


@dataclass
class Verdict:
    status: Status
    reason: str = ""
    fault: Fault | None = None
    gradients: list[str] = field(default_factory=list)  # The operands whose were compared.
    missing_gradients: list[str] = field(default_factory=list)
    seconds: float = 0


class Phase(enum.IntEnum):
    """What the process that runs the calls is doing."""

    OURS = 0
    REFERENCE = 1
    FORWARD = 2
    BACKWARD = 3
