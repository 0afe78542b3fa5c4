"""What the ways to run a program share."""

from __future__ import annotations

import abc
import contextlib
import os
from typing import Any

from .adapter import Adapter
from .channel import Channel
from .errors import Errors
from .program import Program
from .tensors import to_torch


def forget_output() -> None:
    """A finding quotes the output, which should be only that of the part that failed."""
    if os.readlink("/proc/self/fd/1").startswith("/memfd:"):  # And not a wrapper's log.
        os.ftruncate(1, 0)


class Runner(abc.ABC):
    def __init__(self, adapter: Adapter, channel: Channel) -> None:
        self.adapter = adapter
        self.channel = channel
        self.folder = ""
        # What was compiled. It is kept while the same nodes come with other values.
        self.kept: dict[str, Any] = {}

    def forget(self) -> None:
        for compiled in self.kept.values():
            # TorchScript keeps every function for good, with all that it has made of it.
            with contextlib.suppress(AttributeError, RuntimeError):  # Its old executor refuses.
                compiled._debug_flush_compilation_cache()
        self.kept.clear()

    def read(self, description: dict[str, Any]) -> Program:
        program = Program(description)
        if not self.adapter.gradients:
            program.drop_backward_pass()
        return program

    @abc.abstractmethod
    def run(self, program: Program, data: memoryview, with_witness: bool) -> None:
        """Sends every tensor that is to be judged. Raises what the framework raises."""

    def compile(self, backend: Any, model: Any, inputs: tuple[Any, ...]) -> Any:
        """What the backend makes of a Python function."""
        return model

    def compiling_lines(self, inputs: str, variant: str) -> str:
        """The lines of a script that make `compiled` of `model`."""
        return ""

    def reproducer(self, program: Program, stage: str) -> tuple[str, str]:
        """The lines of a script that compile, and those that then leave `outputs` and `grads`."""
        return "", ""

    def enter(self, stage: str, errors: Errors = Errors.REPORTED) -> None:
        forget_output()
        is_slow = self.adapter.compiles_slowly and stage != "eager"
        self.channel.enter(errors, stage=stage, slow=is_slow)

    def errors_of_compiling(self) -> Errors:
        return Errors.INTERNAL_ONLY if self.adapter.may_refuse else Errors.REPORTED

    def torch_tensors(self, program: Program, data: memoryview) -> dict[str, Any]:
        """The inputs and the cotangents, by name."""
        import torch

        self.channel.errors = Errors.UNSUPPORTED
        if torch.get_num_threads() != program.threads:
            torch.set_num_threads(program.threads)
        device = self.adapter.device
        return {x.name: to_torch(x, buffer, data, device) for x, buffer in program.given()}
