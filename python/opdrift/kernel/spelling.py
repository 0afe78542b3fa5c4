"""How the caller wrote the kernel and the reference, for a test to paste beside theirs."""

from __future__ import annotations

import ast
import builtins
import contextlib
import linecache
import sys
from dataclasses import dataclass, field
from types import FrameType
from typing import Any

import torch

from opdrift.model.reference import Float64


def name_of(function: Any) -> str:
    owner = getattr(function, "__self__", None)
    if isinstance(owner, type) and getattr(function, "__name__", "") == "apply":
        return owner.__name__
    name = getattr(function, "__name__", None) or getattr(function, "_name", None)
    if name is None and hasattr(function, "func"):
        return name_of(function.func)
    return "the kernel" if name == "<lambda>" else str(name or type(function).__name__)


@dataclass
class Spelling:
    home: dict[str, Any]  # The caller's globals.
    filename: str
    line: int
    function: str
    imports: list[str] = field(default_factory=list)

    @staticmethod
    def of(frame: FrameType) -> Spelling:
        return Spelling(
            frame.f_globals, frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name
        )

    def written(self, argument: str) -> ast.expr | None:
        with contextlib.suppress(SyntaxError):
            for node in ast.walk(ast.parse("".join(linecache.getlines(self.filename, self.home)))):
                if (
                    isinstance(node, ast.Call)
                    and node.lineno <= self.line <= (node.end_lineno or 0)
                    and ast.unparse(node.func).endswith("check")
                ):
                    given = [each.value for each in node.keywords if each.arg == argument]
                    return next(iter(given or (node.args if argument == "kernel" else [])), None)
        return None

    def expression(self, argument: str, value: Any) -> str:
        """`argument` is "kernel" or "like"."""
        if isinstance(value, (torch._ops.OpOverload, torch._ops.OpOverloadPacket)):
            return f"torch.ops.{value}"
        if isinstance(value, Float64):
            self.imports.append("from opdrift.model.reference import Float64")
            return f"Float64(torch.ops.{value.func})"
        node = self.written(argument)
        # A local variable, such as a test's parameter, would mean nothing in another test.
        if node is not None and not isinstance(node, (ast.Name, ast.Starred)):
            bound = {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
            used = {each.id for each in ast.walk(node) if isinstance(each, ast.Name)}
            if all(name in self.home or hasattr(builtins, name) for name in used - bound):
                return ast.unparse(node)
        for name, each in self.home.items():
            if each is value and name.isidentifier():
                return name
        name, module = getattr(value, "__name__", ""), getattr(value, "__module__", "") or ""
        if module != "__main__" and getattr(sys.modules.get(module), name, None) is value:
            self.imports.append(f"import {module}")
            return f"{module}.{name}"
        text = (
            ast.unparse(node)
            if node is not None and not isinstance(node, ast.Starred)
            else argument
        )
        self.imports.append(f"# Define what `{text[:60]}` needs, as your own test does.")
        return text
