"""Makes a program's generic calls in one of the ways that core/ir/experiment.h lists."""

from __future__ import annotations

import math
from typing import Any

import torch

from ..cross_checks import backward, batch_around, decomposed, forward, real, reverse
from .errors import Errors
from .program import Program, decode_call
from .runner import Runner
from .source import define_model, names, statement
from .tensors import from_torch

# As in core/ir/limits.h.
MOST_ELEMENTS = 1 << 22
MOST_AXES = 8
KNOWN_DTYPES = (
    *(torch.float64, torch.float32, torch.float16, torch.bfloat16),
    *(torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool),
)


def overlaps(tensor: Any) -> bool:
    reach = 0
    for stride, size in sorted(zip(tensor.stride(), tensor.shape)):
        if size > 1 and stride <= reach:
            return True
        reach += stride * max(size - 1, 0)
    return False


class Experiment:
    def __init__(self, runner: Runner, request: dict[str, Any], data: memoryview) -> None:
        self.runner = runner
        self.request = request
        given = list(runner.torch_tensors(Program(request["program"]), data).values())
        if request["device"] != runner.adapter.device.partition(":")[0]:
            given = [x.to(request["device"]) for x in given]
        self.operands = [given[k] for k in request["same_as"]]
        self.differentiable: list[bool] = []

    def model(self) -> Any:
        lines = [statement(decode_call(*call)) for call in self.request["calls"]]
        lines.append(f"return ({names(self.request['returned'])},)")
        head = f"def model({names(f'a{k}' for k in range(len(self.operands)))}):\n"
        return define_model(head + "".join(f"    {x}\n" for x in lines), decomposed=decomposed)

    def function(self) -> Any:
        runner, adapter = self.runner, self.runner.adapter
        model = self.model()
        is_eager = adapter.takes == "calls"
        if is_eager or self.request["style"] != "as_written":
            runner.enter("" if is_eager else "eager", Errors.OF_EAGER_CALL)
            return model
        runner.enter("", runner.errors_of_compiling())
        examples = tuple(x.clone() for x in self.operands)
        compiled = runner.compile(adapter.backend, model, examples)
        runner.enter("")
        return compiled

    def transformed(self, function: Any) -> list[Any]:
        varied, transforms = self.request["varied"], self.request["transforms"]
        xs = [self.operands[k] for k in varied]

        def of_varied(*given: Any) -> Any:
            chosen = dict(zip(varied, given))
            returned = function(*(chosen.get(k, x) for k, x in enumerate(self.operands)))
            ys = real(returned[: len(returned) - self.request["identities"]])
            return tuple(y for y in ys if y.is_floating_point() or transforms == ["vmap"])

        if transforms == ["vmap"]:
            return [y[1] for y in torch.func.vmap(of_varied)(*map(batch_around, xs))]
        derivative = of_varied
        pull_back = backward if len(transforms) == 1 else reverse
        for depth, mode in enumerate(transforms):
            derivative = (forward if mode == "forward" else pull_back)(derivative, 1 + 101 * depth)
        results = real(derivative(*xs))
        return results if len(transforms) > 1 else self.defined_among(results, of_varied, xs)

    def defined_among(self, results: list[Any], function: Any, xs: list[Any]) -> list[Any]:
        """torch.func gives zeros where autograd defines no derivative."""
        leaves = [x.detach().requires_grad_() for x in xs]
        ys = function(*leaves)
        self.differentiable = defined = [y.requires_grad for y in ys]
        if self.request["transforms"] == ["reverse"]:
            ys = [y for y in ys if y.requires_grad]
            ones = [y.new_ones(y.shape) for y in ys]
            gradients = torch.autograd.grad(ys, leaves, ones, allow_unused=True) if ys else ()
            defined = [g is not None for g in gradients] or [False] * len(xs)
        return [result if is_defined else None for result, is_defined in zip(results, defined)]

    def send(self, role: str, tensors: list[Any]) -> None:
        for k, tensor in enumerate(tensors):
            if tensor is None:
                continue
            extent = math.prod(max(size, 1) for size in tensor.shape)
            if extent > MOST_ELEMENTS or tensor.dim() > MOST_AXES:
                raise NotImplementedError("a result is too large")
            if tensor.dtype not in KNOWN_DTYPES:
                tensor = tensor.half() if tensor.is_floating_point() else tensor.long()
            if tensor.is_meta:
                tensor = torch.zeros(tensor.shape, dtype=tensor.dtype)
            self.runner.channel.add(role, k, from_torch(tensor))

    def observe(self) -> dict[str, Any]:
        request = self.request
        before = [x.clone() for x in self.operands]
        function = self.function()
        if request["random"]:
            torch.manual_seed(1)
        identities: list[Any] = []
        if request["transforms"]:
            results = self.transformed(function)
        else:
            returned = function(*self.operands)
            end = len(returned) - request["identities"]
            results, identities = real(returned[:end]), real(returned[end:])
        self.runner.channel.errors = Errors.UNSUPPORTED
        if request["sequence"] and request["style"] == "eager" and any(map(overlaps, results)):
            raise NotImplementedError("a write is undefined where a view's elements overlap")
        self.send("result", results)
        self.send("later_result", identities)
        changed = [
            k
            for k, (old, new) in enumerate(zip(before, self.operands))
            if not request["written"][k]
            and not new.is_meta
            and not torch.allclose(old, new, rtol=0, atol=0, equal_nan=True)
        ]
        return {
            "results": len(results),
            "differentiable": self.differentiable,
            "overwritten": changed[0] if changed else -1,
        }
