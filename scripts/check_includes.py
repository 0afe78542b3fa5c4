"""Fails if a source file includes a header from a folder that is meant to depend on its own.

usage: check_includes.py FILE...    (paths from the repository's root)
"""

from __future__ import annotations

import re
import sys
from pathlib import Path

# A folder may include those before it.
ORDER = (
    "core/base",
    "core/ir",
    "core/numerics",
    "core/ops",
    "core/graph",
    "core/lower",
    "core/generate",
    "core/reference",
    "core/reduce",
    "core/backends",
    "oracles",
    "fuzz/kernel",
    "fuzz/engine",
    "core/emit",  # Only reports are printed, so neither running nor judging may depend on it.
    "fuzz/campaign",
    "fuzz/target",
    "fuzz/report",
    "fuzz/triage",
    "fuzz/cli",
    "fuzz/self",
)
LAYERED = ("core/", "oracles/", "fuzz/")


def rank_of(path: str) -> int | None:
    return next((rank for rank, layer in enumerate(ORDER) if path.startswith(layer + "/")), None)


def problems_in(path: str, text: str) -> list[str]:
    if not path.startswith(LAYERED):
        return []
    own = rank_of(path)
    if own is None:
        return [f"{path}: its folder is not in the order of {Path(__file__).name}"]
    return [
        f"{path}: {ORDER[own]} may not include {header}"
        for header in re.findall(r'^#include "(.*)"', text, re.MULTILINE)
        if (rank_of(header) or 0) > own
    ]


if __name__ == "__main__":
    problems = [each for path in sys.argv[1:] for each in problems_in(path, Path(path).read_text())]
    sys.exit("\n".join(problems) or 0)
