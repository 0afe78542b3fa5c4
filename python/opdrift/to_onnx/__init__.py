"""Writes a program as an ONNX model in ONNX's own text syntax, with no exporter."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from opdrift.worker.errors import UntranslatableError
from opdrift.worker.source import quoted

from . import elementwise, layers, shapes
from .writer import TYPES, Translation, Writer, need

if TYPE_CHECKING:
    from opdrift.worker.program import Node, Program, Value

OPSET = 23
TRANSLATIONS: dict[str, Translation] = {
    **elementwise.TRANSLATIONS,
    **layers.TRANSLATIONS,
    **shapes.TRANSLATIONS,
}


def declared(values: list[Value]) -> str:
    return ", ".join(f"{TYPES[x.dtype][0]}{list(x.shape) if x.shape else ''} {x}" for x in values)


def lines_of(node: Node) -> list[str]:
    try:
        need(node.op in TRANSLATIONS, node.op)
        need(all(x.dtype in TYPES for x in [*node.operands, node.result]), "bfloat16")
        writer = Writer(node)
        return writer.lines_for(TRANSLATIONS[node.op](writer))
    except NotImplementedError as error:
        raise UntranslatableError(error, node.result.node) from None


def model_text(program: Program) -> str:
    """Raises UntranslatableError for a call that ONNX lacks, or defines in another way."""
    lines = [line for node in program.nodes for line in lines_of(node)]
    return "\n".join(
        [
            f'<ir_version: 11, opset_import: ["": {OPSET}]>',
            f"program ({declared(program.inputs)}) => ({declared(program.outputs)}) {{",
            *("  " + line for line in lines),
            "}",
        ]
    )


def checked_model(program: Program) -> Any:
    import onnx

    model = onnx.parser.parse_model(model_text(program))
    try:
        onnx.checker.check_model(model, full_check=True)
    except onnx.shape_inference.InferenceError as error:
        # Most often, ONNX does not define the operator for this dtype.
        raise UntranslatableError(error) from None
    return model


def source(program: Program, function: Any) -> str:
    """Defines the function and `model`, for a reproducer that needs nothing of opdrift."""
    return (
        f"import onnx\n\n{quoted(function)}\n"
        f'model = onnx.parser.parse_model("""\n{model_text(program)}\n""")\n'
    )
