"""Tells "not supported" from a fault. Frameworks say which only in words, so these read them."""

from __future__ import annotations

import enum
import os
import subprocess
import traceback
from typing import Any


class Errors(enum.Enum):
    """What an exception means, in one part of a run."""

    REPORTED = enum.auto()
    OF_EAGER_CALL = enum.auto()  # Reported, unless an older release lacks the function.
    INTERNAL_ONLY = enum.auto()  # The framework may refuse a program, but not trip over it.
    UNSUPPORTED = enum.auto()
    IGNORED = enum.auto()


class LeakError(Exception):
    """A reference count moves with each call."""


class UntranslatableError(NotImplementedError):
    """Our own translation does not take a program, so no compiler has spent time on it."""

    def __init__(self, reason: Exception, node: int = -1) -> None:
        super().__init__(str(reason))
        self.node = node


LOST_DEVICE = (
    "illegal memory access",
    "misaligned address",
    "device-side assert",
    "unspecified launch failure",
    "illegal instruction",
)
INTERNAL = ("INTERNAL ASSERT", "please report a bug", "Something wrong", "Compile failed")
UNSUPPORTED = (
    "NotImplemented",
    "not implemented",
    "NOT_IMPLEMENTED",
    "Unsupported",
    "unsupported",
    "not supported",
    "does not support",
    "doesn't support",
    "not currently supported",
    " are supported",
    " is supported",
    "' with arguments from the '",
    "the derivative for 'inplace version",
    "out of memory",
    "DispatchError",
    "GuardOnDataDependent",
    "DynamicOutputShape",
    "DataDependentOutput",
    "No ONNX function found",
)
LACKS_FUNCTION = ("No such operator", "Unknown keyword argument")


def causes_of(error: BaseException) -> list[BaseException]:
    """Outermost first. Frameworks wrap the cause in pages of advice."""
    chain = [error]
    while len(chain) <= 16:
        inner = getattr(chain[-1], "inner_exception", None) or chain[-1].__cause__
        if not isinstance(inner, BaseException):
            break
        chain.append(inner)
    return chain


def gist_of(error: BaseException) -> str:
    text = str(error).strip()
    # TorchScript puts the error itself after pages of source.
    _, marker, last = text.rpartition("\nRuntimeError: ")
    if marker:
        return "RuntimeError: " + last
    return type(error).__name__ + ": " + text.partition("\n\nSet TORCH")[0]


def classify(chain: list[BaseException], errors: Errors) -> str:
    text = " ".join([*(type(each).__name__ for each in chain), str(chain[-1])])

    def mentions(phrases: tuple[str, ...]) -> bool:
        return any(phrase in text for phrase in phrases)

    if mentions(LOST_DEVICE):
        return "died"
    if errors is Errors.INTERNAL_ONLY:
        return "refused" if mentions(INTERNAL) else "unsupported"
    lacks_function = isinstance(chain[0], (AttributeError, TypeError)) or mentions(LACKS_FUNCTION)
    if errors is Errors.OF_EAGER_CALL and lacks_function:
        return "unsupported"
    is_reported = errors in (Errors.REPORTED, Errors.OF_EAGER_CALL)
    return "refused" if is_reported and not mentions(UNSUPPORTED) else "unsupported"


def failure_of(error: BaseException, errors: Errors, path: str) -> dict[str, Any]:
    chain = causes_of(error)
    cause = chain[-1]
    if isinstance(cause, LeakError):
        return {"cause": "leaked", "message": str(cause)}
    if isinstance(cause, UntranslatableError):
        return {"cause": "unsupported", "message": str(cause)[:450], "untranslated": cause.node}
    if isinstance(cause, subprocess.CalledProcessError):
        return {"cause": "refused", "message": "", "command_status": cause.returncode}
    frames = [f for f in traceback.extract_tb(cause.__traceback__) if f.filename == path]
    where = (
        f"\nat {os.path.basename(path)}:{frames[-1].lineno}: {frames[-1].line}" if frames else ""
    )
    return {"cause": classify(chain, errors), "message": gist_of(cause)[:450] + where}
