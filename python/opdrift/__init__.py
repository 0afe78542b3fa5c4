"""Checks a kernel or a model against float64, with no tolerance to choose.

PYTEST_DONT_REWRITE
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from opdrift.errors import Mismatch, Unchecked, UsageError
    from opdrift.extension.loader import load, load_inline
    from opdrift.kernel.api import check
    from opdrift.kernel.blueprint import tensor
    from opdrift.kernel.summary import Summary
    from opdrift.model.api import check_model
    from opdrift.model.table import ModelSummary

__all__ = [
    "Mismatch",
    "ModelSummary",
    "Summary",
    "Unchecked",
    "UsageError",
    "check",
    "check_model",
    "load",
    "load_inline",
    "tensor",
]

_HOMES = {
    "Mismatch": "errors",
    "ModelSummary": "model.table",
    "Summary": "kernel.summary",
    "Unchecked": "errors",
    "UsageError": "errors",
    "check": "kernel.api",
    "check_model": "model.api",
    "load": "extension.loader",
    "load_inline": "extension.loader",
    "tensor": "kernel.blueprint",
}

if not TYPE_CHECKING:
    # The command, the pytest plug-in and the workers import this package, and need no torch.
    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module 'opdrift' has no attribute {name!r}")
        return getattr(importlib.import_module(f"opdrift.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
