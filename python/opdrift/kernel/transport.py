"""Carries a kernel to a new process, where a GPU rules out forking."""

from __future__ import annotations

import importlib
import importlib.util
import io
import pickle
import sys
import types
from typing import Any

import cloudpickle
import torch


def module_at(name: str, path: str) -> types.ModuleType:
    """pytest and torch's extensions load modules that no import would find."""
    if name not in sys.modules:
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        assert spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


def operator_named(name: str) -> Any:
    operator = torch.ops
    for part in name.split("."):
        operator = getattr(operator, part)
    return operator


class Pickler(cloudpickle.Pickler):
    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            return operator_named, (str(value),)
        if type(value).__name__ == "CustomOpDef":
            return operator_named, (str(value._opoverload),)
        if value is torch.ops:
            return getattr, (torch, "ops")
        if isinstance(value, types.ModuleType) and value.__name__ not in sys.modules:
            return module_at, (value.__name__, value.__file__)
        return super().reducer_override(value)


def dumps(value: Any, home: dict[str, Any]) -> bytes:
    """`home` is the globals of the caller, whose module may register operators or a device."""
    file = io.BytesIO()
    is_importable = home.get("__name__") != "__main__" and "__file__" in home
    modules = [(home["__name__"], home["__file__"])] if is_importable else []
    pickle.dump((modules, sorted(torch.ops.loaded_libraries)), file)
    Pickler(file).dump(value)
    return file.getvalue()


def loads(pickled: bytes) -> Any:
    file = io.BytesIO(pickled)
    modules, libraries = pickle.load(file)
    for name, path in modules:
        module_at(name, path)
    for library in libraries:
        torch.ops.load_library(library)
    return pickle.load(file)
