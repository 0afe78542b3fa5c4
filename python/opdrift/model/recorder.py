"""Sees each ATen call of a model's run, and knows which module made it."""

from __future__ import annotations

import bisect
import contextlib
from collections.abc import Iterator
from typing import Any, Callable

import torch

from opdrift import rounding
from opdrift.model.judge import Call
from opdrift.rounding import mapped, name_of, tensors_in

ROOT = "(the model)"
# These compute nothing.
IDLE = rounding.names("""empty empty_like empty_strided new_empty new_empty_strided _unsafe_view
    detach lift_fresh resize set record_stream""")


class Recorder(rounding.Mode):
    def __init__(self, see: Callable[[str, bool, Call, list[torch.Tensor]], None]) -> None:
        """`see` gets the module, whether this is the backward pass, the call and its results."""
        super().__init__()
        self.see = see
        self.stack = [ROOT]
        # Autograd numbers its nodes as they are made, which ties a backward call to a module.
        self.numbers = [0]
        self.owners = [ROOT]

    def note_module(self) -> None:
        self.numbers.append(torch.autograd._get_sequence_nr())
        self.owners.append(self.stack[-1])

    def enter_module(self, name: str) -> None:
        self.stack.append(name)
        self.note_module()

    def leave_module(self) -> None:
        self.stack.pop()
        self.note_module()

    @contextlib.contextmanager
    def watching(self, model: Any) -> Iterator[None]:
        with contextlib.ExitStack() as hooks:
            for name, module in model.named_modules() if isinstance(model, torch.nn.Module) else ():
                if name and not isinstance(module, torch.jit.ScriptModule):
                    hooks.enter_context(
                        module.register_forward_pre_hook(
                            lambda *_, name=name: self.enter_module(name), prepend=True
                        )
                    )
                    hooks.enter_context(
                        module.register_forward_hook(lambda *_: self.leave_module())
                    )
            with self:
                yield

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        if func.is_view or torch.Tag.inplace_view in func.tags or name_of(func) in IDLE:
            return func(*args, **kwargs)

        def kept(value: Any) -> Any:
            return value.clone() if isinstance(value, torch.Tensor) else value

        # A batch norm writes to its running statistics, though its schema does not say so.
        writes = func._schema.is_mutable or "batch_norm" in name_of(func)
        call = Call(func, mapped(kept, args) if writes else args, kwargs)
        result = func(*args, **kwargs)
        node = torch._C._current_autograd_node()
        owner = self.stack[-1]
        if node is not None and owner == ROOT:
            owner = self.owners[bisect.bisect_right(self.numbers, node._sequence_nr()) - 1]
        if tensors_in(result):
            with torch.no_grad(), torch.autocast("cpu", enabled=False):
                self.see(owner, node is not None, call, tensors_in(result))
        return result
