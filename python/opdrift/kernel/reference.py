"""What a call should give, and how far rounding may move that."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any, Optional

import torch

from opdrift import rounding
from opdrift.allowance import Expected, coarsest, largest
from opdrift.kernel.blueprint import Blueprint
from opdrift.kernel.plan import Gradients, Widening
from opdrift.kernel.run import Call, Runner, gradients_of
from opdrift.kernel.subject import Results
from opdrift.kernel.verdict import Phase

PROBES = 24
# The results, and then the gradient of each operand.
Parts = list[Optional[torch.Tensor]]


def cancellation_in(operand: torch.Tensor) -> float:
    """How many times larger its values are than the differences that may matter."""
    size = largest(operand)
    if size <= 4 or operand.dim() == 0:
        return 1
    rows = operand.double()
    closest = float((rows.amax(-1) - rows.amin(-1)).nan_to_num(1).min())
    return size / min(max(closest, 2.0**-8), 4)


class Reference:
    """With no `like`, the kernel itself serves, on contiguous operands of a wider dtype."""

    def __init__(self, runner: Runner, call: Call) -> None:
        self.runner = runner
        self.plan = plan = runner.plan
        self.call = call
        # A kernel for float32 may well compute in it, whatever it is given.
        self.finest = torch.float64 if plan.dtypes[0] == torch.float64 else torch.float32
        self.dtype = coarsest([self.finest, *(each.dtype for each in call.operands)])
        self.cotangents: list[Blueprint | None] = []
        self.tensors = self.operands_in(plan.wide_dtype)
        with self.running(self.mode()):
            self.results = self.forward(self.tensors)

    def operands_in(self, dtype: torch.dtype | None) -> list[torch.Tensor]:
        return [
            each.dense(dtype if each.dtype.is_floating_point else None, self.plan.reference_device)
            for each in self.call.operands
        ]

    def mode(self) -> Any:
        return (
            rounding.Widening()
            if self.plan.widening is Widening.STEPS
            else contextlib.nullcontext()
        )

    @contextlib.contextmanager
    def running(self, mode: Any, is_wide: bool = True) -> Iterator[None]:
        is_kernel = self.runner.subject.like is None
        is_wide = is_wide and not is_kernel and self.plan.wide_dtype == torch.float64
        self.runner.enter(Phase.FORWARD if is_kernel else Phase.REFERENCE)
        try:
            with (
                rounding.default_dtype(torch.float64 if is_wide else torch.get_default_dtype()),
                mode,
            ):
                yield
        finally:
            self.runner.enter(Phase.OURS)

    def forward(self, tensors: list[torch.Tensor], with_gradients: bool = True) -> Results:
        subject = self.runner.subject
        function = subject.kernel if subject.like is None else subject.like
        is_traced = self.plan.gradients is Gradients.AUTOGRAD and with_gradients
        return self.runner.call(function, tensors, self.call, is_traced)

    def backward(
        self, results: Results, tensors: Sequence[torch.Tensor], jitter: Any = None
    ) -> Parts:
        given = [
            None if blueprint is None else blueprint.dense(result.dtype, result.device)
            for result, blueprint in zip(results.values(), self.cotangents)
        ]
        given = [jitter.moved(each) for each in given] if jitter else given
        return gradients_of([*results.values()], given, tensors)

    def gradients(self, cotangents: list[Blueprint | None]) -> Parts:
        self.cotangents = cotangents
        with self.running(self.mode()):
            return self.backward(self.results, self.tensors)

    def parts(
        self, tensors: list[torch.Tensor], mode: Any, is_wide: bool = True, jitter: Any = None
    ) -> Parts:
        """Empty if the reference refuses these operands."""
        try:
            with self.running(mode, is_wide):
                results = self.forward(tensors, bool(self.cotangents))
                return [*results.values(), *self.backward(results, tensors, jitter)]
        except Exception:
            return []

    def native(self, narrows_float64: bool = True) -> Parts:
        """The reference in the call's own dtypes."""
        tensors = self.operands_in(None)
        if narrows_float64:
            tensors = [t.to(self.finest) if t.dtype == torch.float64 else t for t in tensors]
        return self.parts(tensors, contextlib.nullcontext(), False)

    def is_free(self, i: int) -> bool:
        is_float = self.call.operands[i].dtype.is_floating_point
        return bool(is_float and self.plan.parameters[i].domain.kind != "choices")

    def probes(self) -> Iterator[Parts]:
        is_opaque = self.plan.widening is Widening.OPAQUE
        for number in range(PROBES):
            jitter = rounding.Jitter(self.dtype, number + PROBES)
            tensors = self.operands_in(self.plan.wide_dtype)
            for i, tensor in enumerate(tensors):
                if self.is_free(i) and is_opaque:
                    tensors[i] = jitter.moved(tensor, 2 * jitter.step)
                elif self.is_free(i):
                    moved = jitter.moved(tensor, 2 * jitter.work)
                    tensors[i] = torch.where(rounding.is_round(tensor), tensor, moved)
            mode = contextlib.nullcontext() if is_opaque else rounding.Noise(self.dtype, number)
            parts = self.parts([each.clone() for each in tensors], mode, jitter=jitter)
            # A step may refuse an operand that noise has moved out of its range.
            yield parts or self.parts(tensors, self.mode(), jitter=jitter)

    def nudged(self) -> Iterator[Parts]:
        """With each tie broken, and each kink left, in several ways."""
        for number in range(rounding.NUDGES):
            tensors = self.operands_in(self.plan.wide_dtype)
            for i, tensor in enumerate(tensors):
                if self.is_free(i):
                    tensor += rounding.nudge(tensor, number + i * (number // 4)).to(tensor.dtype)
            yield self.parts(tensors, self.mode())

    def allow_unseen_steps(self, expected: Expected, operand: int | None) -> None:
        """Any of them may round a value as large as the result, and any may be a long sum."""
        if self.plan.widening is not Widening.OPAQUE or not expected.dtype.is_floating_point:
            return
        jitter = rounding.Jitter(self.dtype, 0)
        terms = max(math.prod(each.shape) for each in self.call.operands)
        terms = max(
            terms / max(expected.right.numel(), 1),
            *(max(each.shape, default=1) for each in self.call.operands),
        )
        size = max(largest(expected.right), min(expected.scale, 1) / 4)
        operands = [each.stored for i, each in enumerate(self.call.operands) if self.is_free(i)]
        if operand is not None:
            size = max(
                size, expected.scale * math.prod(max(largest(each), 1) for each in operands) / 4
            )
        expected.allow(
            size
            * (
                8 * jitter.step * max(map(cancellation_in, operands), default=1)
                + jitter.work * (terms / 2 + 4 * terms**0.5)
            )
        )
        if operand is not None:
            # A gradient that cancels is made of terms the size of result / operand.
            result = max(
                largest(each.detach()) for each in self.results.values() if each.is_floating_point()
            )
            steps = 8 * jitter.step * expected.scale * result * terms**0.5
            expected.allow(
                (steps / self.call.operands[operand].dense(torch.float64).abs()).nan_to_num(0, 0)
            )
