"""ONNX Runtime, on a model that opdrift writes itself. Exporting would take nearly all the time."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from opdrift.backends import onnxruntime as runtime
from opdrift.to_onnx import TRANSLATIONS, model_text
from opdrift.worker.source import quoted

if TYPE_CHECKING:
    from opdrift.worker.program import Program

label = "ONNX Runtime"
takes = "program"
requires = ["onnxruntime", "onnx"]
operators = ",".join(TRANSLATIONS)
dtypes = "f32,f64,f16,i64,i32,i16,i8,u8,bool"
gradients = False
rounds = 1
batch_size = 8
start = runtime.start


def source(program: Program, device: str) -> str:
    """Defines `compiled`. A reproducer holds this text, and needs nothing of opdrift."""
    given = ", ".join(map(str, program.inputs))
    feeds = ", ".join(f"{x.name!r}: {x}" for x in program.inputs)
    return (
        f"import onnx\n\n{quoted(runtime.backend)}\n"
        f'model = onnx.parser.parse_model("""\n{model_text(program)}\n""")\n'
        f"run = backend(model.SerializeToString(), None, {device!r})\n"
        f"compiled = lambda {given}: run({{{feeds}}})\n"
    )


def backend(program: Program, inputs: Any, device: str) -> Any:
    import onnx

    model = onnx.parser.parse_model(model_text(program)).SerializeToString()
    try:
        onnx.checker.check_model(model, full_check=True)
    except onnx.shape_inference.InferenceError as error:
        # Most often, ONNX does not define the operator for this dtype.
        raise NotImplementedError(str(error)) from None
    run = runtime.backend(model, None, device)
    names = [x.name for x in program.inputs]
    return lambda *arrays: run(dict(zip(names, arrays)))
