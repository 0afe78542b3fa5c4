"""Reads a backend's file. docs/backends.md describes each name that it may hold."""

from __future__ import annotations

import importlib
import inspect
import os
import runpy
import sys
import traceback
from typing import Any

# For each thing that a backend may take, the modules that it takes to make one.
MODULES = {
    "fx": ["torch"],
    "function": ["torch"],
    "onnx": ["torch", "onnx"],
    "program": ["numpy"],
    "calls": ["torch"],
}
NUMPY_DTYPES = "f32,f64,f16,i64,i32,i16,i8,u8,bool"


class BadBackendError(Exception):
    """The message completes "the backend NAME ..."."""


def without_our_frames(error: BaseException, path: str) -> str:
    frames = error.__traceback__
    while frames is not None and frames.tb_frame.f_code.co_filename != path:
        frames = frames.tb_next
    return "".join(traceback.format_exception(type(error), error, frames)).rstrip()


def load(name: str, path: str) -> dict[str, Any]:
    if not path:
        return vars(importlib.import_module(f"opdrift.backends.{name}"))
    # Last, so that a file named after its framework can still import that.
    sys.path.append(os.path.dirname(path))
    try:
        return runpy.run_path(path)
    except (Exception, SystemExit) as error:
        raise BadBackendError("does not import:\n" + without_our_frames(error, path)) from error


class Adapter:
    def __init__(self, spec: dict[str, Any]) -> None:
        self.path: str = spec["file"]
        self.device: str = spec["device"]
        self.command: list[str] = spec["command"]
        self.imports: list[str] = spec["imports"]
        self.names = load(spec["name"], self.path)
        self.takes: str = self.setting("takes", "fx")
        if self.takes not in MODULES or (self.takes == "calls" and self.path):
            raise BadBackendError(
                f"takes {self.takes!r}; it must be one of fx, function, onnx, program"
            )
        self.backend = self.names.get("backend")
        if not callable(self.backend) and not (self.takes == "fx" and type(self.backend) is str):
            raise BadBackendError(
                "defines no function `backend`. The least that its file can hold is:\n"
                "    def backend(graph_module, example_inputs):\n"
                "        return graph_module.forward"
            )
        self.label: str = self.setting("label", spec["name"])
        self.requires: list[str] = self.setting("requires", [])
        self.compiles_slowly = self.takes not in ("calls", "function")
        self.rounds: int = self.setting("rounds", 16 if self.compiles_slowly else 1)
        self.batch_size: int = self.setting("batch_size", 16 if self.takes in ("fx", "onnx") else 1)
        self.gradients: bool = self.takes != "onnx" and self.setting("gradients", True)
        self.calls: int = self.setting("calls", 1)
        self.dynamic: bool = self.setting("dynamic", False)
        self.may_refuse: bool = self.setting("may_refuse", False)
        self.runs_without_grad: bool = self.setting("runs_without_grad", False)
        self.variants: dict[str, Any] = {"": self.backend, **self.setting("variants", {})}
        if not all(name.isidentifier() and len(name) < 40 for name in list(self.variants)[1:]):
            raise BadBackendError("must name each of its `variants` by one short word")
        self.slowdown: int = self.setting("compile_slowdown", 20)

    def setting(self, name: str, default: Any) -> Any:
        value = self.names.get(name, default)
        if type(value) is not type(default):
            raise BadBackendError(
                f"has `{name} = {value!r}`, which must be of type {type(default).__name__}"
            )
        if type(value) is int and value < 1:
            raise BadBackendError(f"has `{name} = {value}`, which must be 1 or more")
        return value

    def modules(self) -> list[str]:
        """The framework comes first."""
        own = MODULES[self.takes]
        both = [*self.requires, *own] if self.takes == "program" else [*own, *self.requires]
        return list(dict.fromkeys(both))

    def options_of(self, function: Any) -> dict[str, Any]:
        """A function gets the device or the command by having a parameter of that name."""
        offered = {"device": self.device, "command": self.command}
        parameters = inspect.signature(function).parameters if inspect.isfunction(function) else ()
        return {name: value for name, value in offered.items() if name in parameters}

    def call(self, function: Any, *arguments: Any) -> Any:
        return function(*arguments, **self.options_of(function))

    def describe(self) -> dict[str, Any]:
        return {
            "label": self.label,
            "exposes_intermediates": self.takes == "calls",
            "computes_gradients": self.gradients,
            "uses_torch": self.takes != "program",
            "exports_model": self.takes == "onnx",
            "compiles_slowly": self.compiles_slowly,
            "rounds": self.rounds,
            "batch_size": self.batch_size,
            "needs_command": self.takes != "fx" and "command" in self.options_of(self.backend),
            "compile_slowdown": self.slowdown,
            "operators": self.setting("operators", ""),
            "dtypes": self.setting("dtypes", NUMPY_DTYPES if self.takes == "onnx" else ""),
        }
