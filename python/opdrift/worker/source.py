"""Python source: of a program, for frameworks that read it, and of a backend, for a reproducer."""

from __future__ import annotations

import ast
import inspect
import linecache
import math
import os
import sys
import traceback
import types
from collections.abc import Iterable
from typing import Any

from .adapter import Adapter
from .program import Call, Node, Program

FILE = "repro.py"


def names(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def literal(value: Any) -> str:
    if type(value) is float and not math.isfinite(value):
        return f'float("{value}")'
    if type(value) is tuple:
        return f"({names(map(literal, value))}{',' if len(value) == 1 else ''})"
    return repr(value)


def statement(call: Call) -> str:
    given = [
        literal(value) if k < call.positional else f"{name}={literal(value)}"
        for k, (name, value) in enumerate(call.arguments)
    ]
    owner, _, method = call.function.partition(".")
    function = f"{given.pop(0)}.{method}" if owner == "Tensor" else call.function
    item = "" if call.item is None else f"[{call.item}]"
    return f"{names(call.results)}{' = ' if call.results else ''}{function}({names(given)}){item}"


def node_lines(node: Node) -> list[str]:
    lines = [statement(call) for call in node.calls]
    if node.tensor != node.result.name:
        lines.append(f"{node.result} = {node.tensor}")
    first = node.operands[0]
    heads = {
        "branch": f"if {first}.numel() == {first.elements}:",
        "loop": f"for _ in range({first}.dim() + 1):",
    }
    if node.within not in heads:
        return lines
    return [f"{node.result} = {first}", heads[node.within], *("    " + line for line in lines)]


def model_source(program: Program) -> str:
    lines = [line for node in program.nodes for line in node_lines(node)]
    lines.append(f"return ({names(program.outputs)}{',' if len(program.outputs) == 1 else ''})")
    return "".join([f"def model({names(program.inputs)}):\n", *(f"    {x}\n" for x in lines)])


def node_that_raised(program: Program, error: BaseException) -> int:
    """Going by the line of model_source() that the error came through. Else -1."""
    of_line = [-1, -1, *(node.result.node for node in program.nodes for _ in node_lines(node)), -1]
    lines = [
        n for frame, n in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == FILE
    ]
    return of_line[lines[0]] if lines else -1


def define_model(text: str, **more: Any) -> Any:
    """TorchScript and torch.compile look for the function's source, and for its module."""
    import torch

    module = sys.modules["repro"] = types.ModuleType("repro")
    linecache.cache[FILE] = (len(text), None, text.splitlines(keepends=True), FILE)
    vars(module).update(torch=torch, F=torch.nn.functional, __file__=FILE, **more)
    exec(compile(text, FILE, "exec", dont_inherit=True), vars(module))
    return module.model


def quoted(function: Any) -> str:
    """Its source, without annotations, and without the import that every script has."""
    text = inspect.getsource(function)
    lines = text.splitlines()
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.FunctionDef):
            varargs = [f"*{node.args.vararg.arg}"] if node.args.vararg else []
            given = names([*(argument.arg for argument in node.args.args), *varargs])
            lines[node.lineno - 1] = f"{' ' * node.col_offset}def {node.name}({given}):"
        if isinstance(node, ast.AnnAssign):  # A named tuple's field needs one.
            lines[node.lineno - 1] = lines[node.lineno - 1].partition(":")[0] + ": object"
    text = "\n".join(lines) + "\n"
    return text.replace(":\n    import torch\n\n", ":\n").replace("    import torch\n", "")


def obtain(adapter: Adapter, variant: str, *arguments: str) -> tuple[str, str]:
    """The lines that get hold of one of the backend's functions, and the text of its call.

    A user's file is loaded where it lies, so that the script passes once they have fixed it.
    """
    function = adapter.variants[variant]
    if adapter.path:
        key = f'["variants"][{variant!r}]' if variant else '["backend"]'
        name = "backend"
        lines = (
            "import runpy, sys\n"
            f"sys.path.append({os.path.dirname(adapter.path)!r})\n"
            f"backend = runpy.run_path({adapter.path!r}){key}\n"
        )
    elif isinstance(function, str):
        name, lines = repr(function), ""
    else:
        name, lines = function.__name__, quoted(function)
    if not arguments:
        return lines, name
    options = (f"{key}={value!r}" for key, value in adapter.options_of(function).items())
    return lines, f"{name}({names([*arguments, *options])})"
