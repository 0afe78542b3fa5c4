"""ONNX Runtime, on a model that opdrift writes itself. Exporting would take nearly all the time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from opdrift import to_onnx
from opdrift.backends import onnxruntime as runtime
from opdrift.worker.adapter import NUMPY_DTYPES

if TYPE_CHECKING:
    from opdrift.worker.program import Program

label = "ONNX Runtime"
takes = "program"
requires = ["onnxruntime", "onnx"]
operators = ",".join(to_onnx.TRANSLATIONS)
dtypes = NUMPY_DTYPES
gradients = False
rounds = 1
batch_size = 8
start = runtime.start


def source(program: Program, device: str) -> str:
    given = ", ".join(map(str, program.inputs))
    feeds = ", ".join(f"{x.name!r}: {x}" for x in program.inputs)
    return (
        f"{to_onnx.source(program, runtime.backend)}"
        f"run = backend(model.SerializeToString(), None, {device!r})\n"
        f"compiled = lambda {given}: run({{{feeds}}})\n"
    )


def backend(program: Program, inputs: Any, device: str) -> Any:
    run = runtime.backend(to_onnx.checked_model(program).SerializeToString(), None, device)
    names = [x.name for x in program.inputs]
    return lambda *arrays: run(dict(zip(names, arrays)))
