"""Makes a program's calls one by one, and reads every value and gradient."""

from __future__ import annotations

import functools
from typing import Any

from .adapter import Adapter
from .channel import Channel
from .errors import Errors
from .leaks import check_reference_counts
from .program import Call, DType, Node, Parts, Program, Tensor
from .runner import Runner
from .tensors import from_torch


def bound(value: Any, tensors: dict[str, Any]) -> Any:
    kind = type(value)
    if kind is Tensor:
        return tensors[value.name]
    if kind is list:
        return [bound(item, tensors) for item in value]
    if kind is Parts:
        whole = tensors[value.tensor.name]
        return whole.as_strided([whole.numel()], [1]).tensor_split(value.parts)
    if kind is DType:
        import torch

        return getattr(torch, value.name)
    return value


class EagerRunner(Runner):
    def __init__(self, adapter: Adapter, channel: Channel) -> None:
        super().__init__(adapter, channel)
        self.find = functools.lru_cache(maxsize=None)(adapter.variants[""])

    def make(self, call: Call, tensors: dict[str, Any]) -> Any:
        given = [bound(value, tensors) for _, value in call.arguments[: call.positional]]
        keywords = {name: bound(v, tensors) for name, v in call.arguments[call.positional :]}
        if call.function.startswith("Tensor."):
            return getattr(given[0], call.function[len("Tensor.") :])(*given[1:], **keywords)
        made = self.find(call.function)(*given, **keywords)
        return made if call.item is None else made[call.item]

    def run(self, program: Program, data: memoryview, with_witness: bool) -> None:
        tensors = self.torch_tensors(program, data)
        for node in program.nodes:
            self.run_node(node, tensors)
        if program.cotangents:
            self.run_backward(program, tensors)

    def run_node(self, node: Node, tensors: dict[str, Any]) -> None:
        number = node.result.node
        self.channel.enter(Errors.OF_EAGER_CALL, node=number)
        for call in node.calls:
            made = self.make(call, tensors)
            tensors.update(zip(call.results, made if len(call.results) > 1 else [made]))
        result = tensors[node.result.name] = tensors[node.tensor]
        self.channel.add("result", number, from_torch(result))
        for k, name in enumerate(node.later_results):
            self.channel.add("later_result", number, from_torch(tensors[name]), k)
        if node.leak_probe:
            self.channel.enter(Errors.UNSUPPORTED, node=number, stage=node.leak_probe[1])
            operands = [tensors[operand.name] for operand in node.operands]
            again = functools.partial(self.make, node.calls[-1], tensors)
            check_reference_counts(*node.leak_probe, result, operands, again)

    def run_backward(self, program: Program, tensors: dict[str, Any]) -> None:
        import torch

        self.channel.enter(backward=True)
        wanted = [("gradient", value.node, 0, value.name) for value in program.reached]
        for node in program.nodes:
            wanted += [
                ("operand_gradient", node.result.node, operand, alias)
                for operand, alias in node.aliases.items()
            ]
        gradients = torch.autograd.grad(
            [tensors[output.name] for output in program.cotangents],
            [tensors[name] for *_, name in wanted],
            [tensors[cotangent.name] for cotangent in program.cotangents.values()],
            allow_unused=True,
        )
        for (role, number, operand, _), gradient in zip(wanted, gradients):
            if gradient is not None:
                self.channel.add(role, number, from_torch(gradient), operand)
