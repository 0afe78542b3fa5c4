"""Finds calls that change a reference count each time."""

from __future__ import annotations

import sys
from typing import Any, Callable

from .errors import LeakError

ROUNDS = 4
CALLS = 7


def find_probes() -> list[tuple[str, str]]:
    """The members that take no argument and answer with something other than a tensor."""
    import torch

    samples = {"tensor": torch.ones(1), "dtype": torch.float32, "device": torch.device("cpu")}
    probes = []
    for owner, sample in samples.items():
        for name in dir(sample):
            if name.startswith("_") or name.endswith("_"):
                continue
            try:
                member = getattr(sample.clone() if owner == "tensor" else sample, name)
                answer = member() if callable(member) else member
            except Exception:  # It needs arguments, or another kind of tensor.
                continue
            acts = answer is None and callable(member)
            parts = answer if isinstance(answer, (tuple, list)) else [answer]
            if not acts and not any(map(torch.is_tensor, parts)):
                probes.append((owner, name))
    return probes


def check_reference_counts(
    owner: str, name: str, result: Any, operands: list[Any], call: Callable[[], Any]
) -> None:
    """Repeats the call, or asks for a member of its result or of that one's dtype or device."""
    asked = result if owner in ("call", "tensor") else getattr(result, owner)

    def ask() -> Any:
        if owner == "call":
            return call()
        member = getattr(asked, name)
        return member() if callable(member) else member

    watched = [*(operands if owner == "call" else [asked]), ask()]
    held = watched * 100  # So that none is freed too soon.
    counts = []
    for _ in range(ROUNDS):
        for _ in range(CALLS):
            ask()
        # As floats, or a count would itself refer to a small integer that is watched.
        counts.append([sys.getrefcount(each) + 0.0 for each in watched])
    for each, (a, b, c, d) in zip(held, zip(*counts)):
        if b - a == c - b == d - c != 0:
            kind, change = type(each).__name__, (b - a) / CALLS
            raise LeakError(f"the references to a {kind} change by {change:+g} with each call")
