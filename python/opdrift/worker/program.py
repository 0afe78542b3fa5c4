"""A lowered program, as core/backends/python/request.cc sends it."""

from __future__ import annotations

import math
from typing import Any, NamedTuple


class Tensor(NamedTuple):
    """One of the program's tensors. It prints as its name."""

    name: str

    def __repr__(self) -> str:
        return self.name


class Parts(NamedTuple):
    """A list of tensors: one dense tensor's memory, cut into this many."""

    tensor: Tensor
    parts: int

    def __repr__(self) -> str:
        return f"{self.tensor}.as_strided([{self.tensor}.numel()], [1]).tensor_split({self.parts})"


class DType(NamedTuple):
    name: str

    def __repr__(self) -> str:
        return f"torch.{self.name}"


class Value(NamedTuple):
    """An input, a cotangent or a node's result. It prints as its name."""

    node: int
    name: str
    dtype: str
    shape: tuple[int, ...]

    @property
    def elements(self) -> int:
        return math.prod(self.shape)

    def __str__(self) -> str:
        return self.name


class Buffer(NamedTuple):
    """Where a tensor's storage lies among the values that came with the program."""

    start: int
    length: int
    strides: tuple[int, ...] | None  # None if it is contiguous.
    offset: int
    requires_grad: bool


class Call(NamedTuple):
    function: str  # Such as "torch.ops.aten.add", "F.elu" or "Tensor.detach".
    arguments: list[tuple[str, Any]]  # With their names.
    positional: int  # How many of them Python is given without their names.
    results: list[str]
    item: int | None = None  # Which one is the result, if the function gives a list.


class Node(NamedTuple):
    op: str
    operands: list[Value]
    attributes: dict[str, Any]
    via: str
    within: str
    calls: list[Call]
    result: Value
    tensor: str  # What holds the result after the calls, which an in-place call may have named.
    later_results: list[str]
    aliases: dict[int, str]  # By operand: a view whose gradient is this node's part.
    leak_probe: tuple[str, str] | None


def decode(value: Any) -> Any:
    kind = type(value)
    if kind is list:
        return tuple(map(decode, value))
    if kind is not dict:
        return value
    if "tensor" in value:
        return Tensor(value["tensor"])
    if "tensors" in value:
        tensors = [name and Tensor(name) for name in value["tensors"]]
        return tensors if value["parts"] == 1 else Parts(tensors[0], value["parts"])
    if "mask" in value:
        return [k == 0 for k in range(value["mask"])]
    return DType(value["dtype"]) if "dtype" in value else float(value["real"])


def decode_call(function: str, arguments: Any, positional: int, results: list[str]) -> Call:
    given = [(name, decode(value)) for name, value in arguments]
    item = given.pop()[1] if given and given[-1][0] == "[]" else None
    return Call(function, given, positional, results, item)


class Program:
    def __init__(self, data: dict[str, Any]) -> None:
        values = [
            Value(node, name, dtype, tuple(shape))
            for node, (name, dtype, shape) in enumerate(data["values"])
        ]
        self.inputs = [values[node] for node in data["inputs"]]
        self.outputs = [values[node] for node in data["outputs"]]
        # What the backward pass reaches, and the inputs among those.
        self.reached = [values[node] for node in data["reached"]]
        self.leaves = [value for value in self.reached if value.node in data["inputs"]]
        self.cotangents = {
            values[node]: values[node]._replace(name="grad_" + values[node].name)
            for node in data["cotangents"]
        }
        self.buffers = [Buffer(*buffer) for buffer in data["buffers"]]
        self.threads: int = data["threads"]
        self.nodes = [
            Node(
                node["op"],
                [values[operand] for operand in node["operands"]],
                {name: decode(value) for name, value in node.get("attributes", {}).items()},
                node["via"],
                node["within"],
                [decode_call(*call) for call in node["calls"]],
                values[node["node"]],
                node["tensor"],
                node.get("later_results", []),
                dict(node.get("aliases", ())),
                node.get("leak_probe"),
            )
            for node in data["nodes"]
        ]

    def drop_backward_pass(self) -> None:
        self.reached, self.leaves, self.cotangents = [], [], {}

    def given(self) -> list[tuple[Value, Buffer]]:
        """The inputs, and then the cotangents."""
        return list(zip([*self.inputs, *self.cotangents.values()], self.buffers))
