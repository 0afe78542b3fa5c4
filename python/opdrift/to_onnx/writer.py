"""Collects the ONNX nodes that one node of a program becomes."""

from __future__ import annotations

import math
import struct
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Callable

if TYPE_CHECKING:
    from opdrift.worker.program import Node

# Each dtype's name in the text syntax, and its number in TensorProto.
TYPES = {
    "float32": ("float", 1),
    "uint8": ("uint8", 2),
    "int8": ("int8", 3),
    "int16": ("int16", 5),
    "int32": ("int32", 6),
    "int64": ("int64", 7),
    "bool": ("bool", 9),
    "float16": ("float16", 10),
    "float64": ("double", 11),
}


def need(holds: object, what: str) -> None:
    if not holds:
        raise NotImplementedError(f"the translation to ONNX does not take {what}")


def to_float32(value: float) -> float:
    return float(struct.unpack("f", struct.pack("f", value))[0])


def fits(value: float, dtype: str) -> bool:
    """Whether the dtype holds it with no more loss than a rounding."""
    least, most = {"float16": (2**-14, 65504), "float32": (2**-126, 2**127)}.get(
        dtype, (0, math.inf)
    )
    if 0 < abs(value) < least:
        code = "e" if dtype == "float16" else "f"
        return bool(struct.unpack(code, struct.pack(code, value))[0] == value)
    return math.isinf(value) or abs(value) <= most


def literal(value: Any) -> str:
    if isinstance(value, (list, tuple)):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, str):
        return f'"{value}"'
    # The parser takes a number for an integer unless it has a point.
    return f"{value:#.17g}" if isinstance(value, float) else str(int(value))


class Writer:
    def __init__(self, node: Node) -> None:
        self.node = node
        self.given = node.attributes
        self.dtype = node.result.dtype
        self.wide_dtype = "float32" if self.dtype == "float16" else self.dtype
        self.shape = node.operands[0].shape
        self.rank = len(self.shape)
        self.nodes: list[tuple[list[str], str]] = []

    def several(self, count: int, kind: str, /, *inputs: object, **attributes: Any) -> list[str]:
        settings = ", ".join(f"{name} = {literal(value)}" for name, value in attributes.items())
        call = f"{kind}{f'<{settings}>' if settings else ''}({', '.join(map(str, inputs))})"
        return self.append(call, count)

    def append(self, call: str, count: int = 1) -> list[str]:
        names = [f"{self.node.result}_{len(self.nodes)}{'_' * k}" for k in range(count)]
        self.nodes.append((names, call))
        return names

    def op(self, kind: str, /, *inputs: object, **attributes: Any) -> str:
        return self.several(1, kind, *inputs, **attributes)[0]

    def cast(self, name: object, dtype: str) -> str:
        return self.op("Cast", name, to=TYPES[dtype][1])

    def narrowed(self, name: str) -> str:
        """What was computed in `wide_dtype`, as PyTorch does inside an operator."""
        return name if self.wide_dtype == self.dtype else self.cast(name, self.dtype)

    def operand(self, k: int = 0, dtype: str = "") -> str:
        """In the result's dtype by default, as ONNX promotes nothing."""
        value, dtype = self.node.operands[k], dtype or self.dtype
        return str(value) if value.dtype == dtype else self.cast(value, dtype)

    def operands(self) -> list[str]:
        return [self.operand(k) for k in range(len(self.node.operands))]

    def with_axis(self, k: int = 0, dtype: str = "") -> str:
        """PyTorch lets a tensor with no axis stand for one of length 1."""
        x = self.operand(k, dtype)
        return x if self.node.operands[k].shape else self.reshaped(x, [1])

    def without_axis(self, y: str) -> str:
        return y if self.rank else self.reshaped(y)

    def reshaped(self, x: object, shape: Iterable[int] | None = None) -> str:
        wanted = self.node.result.shape if shape is None else shape
        return self.op("Reshape", x, self.integers(wanted), allowzero=1)

    def integers(self, values: Iterable[int]) -> str:
        return self.constant("int64", list(values))

    def constant(self, dtype: str, values: Any) -> str:
        is_list = isinstance(values, list)
        items = literal(values)[1:-1] if is_list else literal(values)
        shape = f"[{len(values)}]" if is_list else ""
        return self.append(f"Constant<value = {TYPES[dtype][0]}{shape} {{{items}}}>()")[0]

    def scalar(self, value: float, dtype: str = "") -> str:
        dtype = dtype or self.dtype
        if not dtype.startswith("float"):
            return self.constant(dtype, int(value))
        need(fits(value, dtype), f"a scalar that is outside {dtype}")
        # The syntax has float16 only as its bits.
        is_half = dtype == "float16"
        return self.constant(
            dtype, struct.unpack("H", struct.pack("e", value))[0] if is_half else float(value)
        )

    def scaled(self, x: str, factor: float) -> str:
        return x if factor == 1 else self.op("Mul", x, self.scalar(factor))

    def real(self, name: str) -> float:
        """ONNX keeps a real attribute in float32."""
        value = float(self.given[name])
        need(fits(value, "float32"), f"this {name}")
        need(self.dtype != "float64" or to_float32(value) == value, f"{name} in float64")
        return value

    def refuse_empty(self, but_for_batch: bool = False) -> None:
        """For an operator that ONNX does not define without elements."""
        first, *others = self.node.operands
        shapes = [x.shape[but_for_batch:] for x in (first, self.node.result)]
        shapes += [x.shape for x in others]
        need(all(map(all, shapes)), f"an empty tensor in {self.node.op}")

    def lines_for(self, result: str) -> list[str]:
        """The model's lines, in which `result` has the name of the node."""
        if not self.nodes or result not in self.nodes[-1][0]:
            result = self.op("Identity", result)
        last = self.nodes[-1][0]
        last[last.index(result)] = str(self.node.result)
        return [f"{', '.join(names)} = {call}" for names, call in self.nodes]


Translation = Callable[[Writer], str]


def widened(translation: Translation, **wider: str) -> Translation:
    """Computes in a wider dtype where ONNX does not define an operator for the node's own."""

    def translate(w: Writer) -> str:
        own = w.dtype
        if own not in wider:
            return translation(w)
        w.dtype = w.wide_dtype = wider[own]
        return w.cast(translation(w), own)

    return translate


def plain(kind: str) -> Translation:
    return lambda w: w.op(kind, *w.operands())
