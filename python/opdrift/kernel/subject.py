"""The kernel, its reference and the example, and how to call them with other tensors."""

from __future__ import annotations

import contextlib
import inspect
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Callable

import torch

from opdrift import engine
from opdrift.kernel.nested import leaves_of, with_leaves

Results = dict[str, torch.Tensor]


@dataclass
class Overrides:
    """The keywords of `check` that overrule what it would infer."""

    sizes: Mapping[int, Sequence[int]] | bool = True
    dtypes: Sequence[torch.dtype] | None = None
    layouts: bool = True
    values: Mapping[str | int, tuple[float, float]] = field(default_factory=dict)
    extremes: bool = True
    non_finite: bool | None = None
    gradients: bool | None = None
    cotangents: Sequence[torch.Tensor | None] = ()
    parameters: Mapping[str, torch.Tensor] = field(default_factory=dict)


@dataclass
class Operand:
    name: str
    example: torch.Tensor
    leaf: int | None  # Its place among the arguments. A module's parameter has none.


def can_draw(value: Any) -> bool:
    return (
        isinstance(value, torch.Tensor)
        and value.dtype in engine.FLOATS + engine.INTEGERS
        and value.layout == torch.strided
        and value.dim() <= engine.MOST_AXES
    )


def positional_names(functions: Sequence[Any], count: int) -> list[str]:
    for function in functions:
        with contextlib.suppress(TypeError, ValueError):
            owner = getattr(function, "__self__", function)
            parameters = inspect.signature(getattr(owner, "forward", function)).parameters.values()
            names = [p.name for p in parameters if p.kind < p.VAR_POSITIONAL]
            # Such an autograd.Function's forward takes a context first.
            if getattr(owner, "setup_context", None) is torch.autograd.Function.setup_context:
                del names[:1]
            if len(names) >= count:
                return names[:count]
    return [f"x{i}" for i in range(count)]


def results_in(returned: Any) -> Results:
    # A result that is alone in a tuple is the same result.
    leaves = [(path, each) for path, each in leaves_of(returned, "result") if each is not None]
    results = {}
    for path, each in leaves:
        if isinstance(each, (float, complex)):
            each = torch.tensor(each, dtype=torch.complex128 if each.imag else torch.float64)
        if isinstance(each, (torch.Tensor, int)) or hasattr(each, "__array__"):
            results[path if len(leaves) > 1 else "result"] = torch.as_tensor(each)
    return results


class Subject:
    def __init__(
        self,
        kernel: Callable[..., Any],
        like: Callable[..., Any] | None,
        args: Sequence[Any],
        kwargs: Mapping[str, Any],
        overrides: Overrides,
    ) -> None:
        self.kernel = kernel
        self.like = like
        self.overrides = overrides
        self.positional = positional_names([kernel, like], len(args))
        self.arguments = (list(args), dict(kwargs))
        named = [*zip(self.positional, args), *kwargs.items()]
        self.leaves = [leaf for name, value in named for leaf in leaves_of(value, name)]
        self.operands = [
            Operand(name, value, i)
            for i, (name, value) in enumerate(self.leaves)
            if can_draw(value)
        ]
        self.device = max(
            (each.example.device for each in self.operands),
            key=lambda device: device.type != "cpu",
            default=torch.device("cpu"),
        )
        self.modules = [each for each in (kernel, like) if isinstance(each, torch.nn.Module)]
        pairs = self.parameters() if len(self.modules) > 1 else []
        self.twins = {each.name: self.twin_of(each.name) for each in pairs}

    def parameters(self) -> list[Operand]:
        """Those of a kernel that is a module."""
        if not isinstance(self.kernel, torch.nn.Module):
            return []
        return [
            Operand(name, self.overrides.parameters.get(name, value), None)
            for name, value in self.kernel.named_parameters()
            if can_draw(value) and value.numel() <= engine.MOST_ELEMENTS
        ]

    def shared_buffers(self) -> dict[str, torch.Tensor]:
        """Those that the kernel and `like` both have, under one name and with equal values."""
        if len(self.modules) < 2:
            return {}
        ours, theirs = (dict(module.named_buffers()) for module in self.modules)
        return {
            k: v for k, v in ours.items() if k in theirs and torch.equal(v.cpu(), theirs[k].cpu())
        }

    def twin_of(self, name: str) -> torch.Tensor | None:
        """The parameter of `like` that stands for the kernel's, by name or else by position."""
        ours, theirs = (dict(module.named_parameters()) for module in self.modules)
        if name not in theirs and len(theirs) == len(ours):
            theirs = dict(zip(ours, theirs.values()))
        twin = theirs.get(name)
        return twin if twin is not None and torch.equal(twin.cpu(), ours[name].cpu()) else None

    @contextlib.contextmanager
    def holding(self, parameters: Mapping[str, torch.Tensor]) -> Iterator[None]:
        """Gives the modules other parameters, and copies of their buffers in the same dtype."""
        swaps = {}
        dtypes = {self.modules[0].get_parameter(k).dtype: v.dtype for k, v in parameters.items()}
        for name, value in parameters.items():
            swaps[id(self.modules[0].get_parameter(name))] = value
            if len(self.modules) > 1:
                swaps[id(self.twins[name])] = value
        parts = {id(part): part for module in self.modules for part in module.modules()}
        before = [(part, dict(part._parameters), dict(part._buffers)) for part in parts.values()]
        try:
            for part, held, buffers in before:
                part._parameters.update(
                    {k: swaps.get(id(v), v) for k, v in held.items() if v is not None}
                )
                part._buffers.update(
                    {
                        k: v.to(dtypes.get(v.dtype), copy=True)
                        for k, v in buffers.items()
                        if v is not None
                    }
                )
            yield
        finally:
            for part, held, buffers in before:
                part._parameters.update(held)
                part._buffers.update(buffers)

    def call(
        self,
        function: Callable[..., Any],
        operands: Sequence[Operand],
        tensors: Sequence[torch.Tensor],
        numbers: Mapping[int, int],
        buffers: Sequence[str] = (),
    ) -> Results:
        """`numbers` has the arguments that follow a size. These `buffers` count as results."""
        leaves = [numbers.get(i, value) for i, (_, value) in enumerate(self.leaves)]
        parameters = {}
        for operand, tensor in zip(operands, tensors):
            if operand.leaf is None:
                parameters[operand.name] = tensor
            else:
                leaves[operand.leaf] = tensor
        args, kwargs = with_leaves(self.arguments, iter(leaves))
        with self.holding(parameters):
            results = results_in(function(*args, **kwargs))
            held = dict(function.named_buffers()) if isinstance(function, torch.nn.Module) else {}
            return {**results, **{name: held[name].detach() for name in buffers}}
