"""Makes a plan from the example. Only the reference is called here, and never the kernel."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Mapping, Sequence
from typing import Any

import torch

from opdrift import engine, rounding
from opdrift.allowance import as_float64, largest
from opdrift.errors import UsageError, describe
from opdrift.kernel.blueprint import Blueprint
from opdrift.kernel.domains import domain_of, stated_domain
from opdrift.kernel.plan import Parameter, Plan, Widening
from opdrift.kernel.sizes import Sizes
from opdrift.kernel.subject import Operand, Results, Subject


def is_same(a: torch.Tensor, b: torch.Tensor, slack: float = 0) -> bool:
    a, b = as_float64(a), as_float64(b)
    close = a.shape == b.shape and (a - b).abs().nan_to_num(0, 0) <= slack * (largest(a) or 1)
    return close is not False and bool(close.all())


def are_same(a: Results, b: Results, slack: float = 0) -> bool:
    return a.keys() == b.keys() and all(is_same(a[name], b[name], slack) for name in a)


def operands_of(subject: Subject, plan: Plan) -> list[Operand]:
    return subject.operands + (subject.parameters() if plan.lifts_parameters else [])


def resized(example: torch.Tensor, shape: Sequence[int]) -> torch.Tensor:
    """Integers become zeros, which every range holds."""
    if list(example.shape) == list(shape):
        return example.detach().clone()
    if not example.is_floating_point():
        return example.new_zeros(shape)
    count = math.prod(shape)
    return example.detach().flatten().repeat(count // example.numel() + 1)[:count].view(shape)


class Inference:
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.plan = Plan(reference_device=str(subject.device))
        self.survey = rounding.Survey()
        self.operands = subject.operands
        self.written: set[int] = set()

    def copies(self, dtype: torch.dtype | None = None, device: Any = None) -> list[torch.Tensor]:
        return [
            Blueprint.from_tensor(each.example).dense(
                dtype if each.example.is_floating_point() else None, device or each.example.device
            )
            for each in self.operands
        ]

    def call(self, tensors: Sequence[torch.Tensor], numbers: Mapping[int, int] = {}) -> Results:
        assert self.subject.like is not None
        results = self.subject.call(
            self.subject.like, self.operands, tensors, numbers, self.plan.buffers
        )
        return {**results, **{self.operands[i].name: tensors[i] for i in sorted(self.written)}}

    def accepts(self, tensors: Sequence[torch.Tensor], numbers: Mapping[int, int] = {}) -> bool:
        if self.subject.like is None:
            return True
        # An index out of range would end a GPU's process, so this is on the CPU where it can be.
        try:
            self.call([each.to(self.plan.reference_device) for each in tensors], numbers)
        except Exception:
            return False
        return True

    def run_example(self) -> Results:
        tensors = self.copies()
        try:
            self.call(tensors)
        except Exception as error:
            raise UsageError(f"`like` refuses the example: {describe(error)}") from None
        pairs = enumerate(zip(tensors, self.copies()))
        self.written = {
            i
            for i, (after, before) in pairs
            if after._version > before._version or not is_same(after, before)
        }
        buffers = self.subject.shared_buffers()
        self.plan.buffers = list(buffers)
        after = self.call(self.copies())
        self.plan.buffers = [name for name, old in buffers.items() if not is_same(old, after[name])]
        results = self.call(self.copies())
        if not results:
            raise UsageError("`like` returns no tensor or number, and writes to no argument")
        if not are_same(results, self.call(self.copies()), 1e-3):
            raise UsageError(
                "`like` gives two results for one call. Pass what is random as an argument, and "
                "call .eval() on a module."
            )
        return results

    def lift_parameters(self, native: Results | None) -> None:
        """They vary like operands, provided that the reference has the same ones."""
        subject = self.subject
        parameters = subject.parameters()
        if not parameters:
            return
        self.operands = subject.operands + parameters
        if native is not None:
            for i in range(len(subject.operands), len(self.operands)):
                tensors = self.copies()
                tensors[i] += torch.rand_like(tensors[i].float()).to(tensors[i].dtype)
                if are_same(native, self.call(tensors)):
                    self.operands = subject.operands
                    self.plan.notes.append(
                        "`like` does not use the kernel's "
                        f"{parameters[i - len(self.operands)].name}, "
                        "so the parameters were not varied, and their gradients not checked."
                    )
                    return
        self.plan.lifts_parameters = True

    def choose_widening(self, native: Results) -> None:
        plan = self.plan
        for device in dict.fromkeys(["cpu", str(self.subject.device)]):
            with contextlib.suppress(Exception), rounding.default_dtype(torch.float64):
                tensors = self.copies(torch.float64, device)
                with self.survey:
                    wide = self.call(tensors)
                if [r.shape for r in wide.values()] != [r.shape for r in native.values()]:
                    continue
                plan.reference_device, plan.wide_dtype = device, torch.float64
                if self.survey.names and not self.survey.is_opaque:
                    plan.widening = Widening.STEPS if self.survey.has_widened else Widening.OPERANDS
                    return
                break
        if self.accepts(self.copies(torch.float64)):
            plan.wide_dtype = torch.float64
            return
        plan.wide_dtype = None
        if self.accepts(self.copies(torch.float32)):
            plan.wide_dtype = torch.float32
        plan.notes.append("`like` does not run in float64, so the allowance is wider.")

    def infer_parameters(self) -> None:
        plan, operands = self.plan, self.operands
        sizes = Sizes(self.subject, operands)

        def accepts_sizes(changes: Mapping[int, int], numbers: Mapping[int, int]) -> bool:
            shapes = (sizes.resized(each, changes) for each in operands)
            return self.accepts(
                [*map(resized, (each.example for each in operands), shapes)], numbers
            )

        sizes.infer(accepts_sizes)
        stated = dict(self.subject.overrides.values)
        for i, operand in enumerate(operands):

            def accepts_value(tensor: torch.Tensor, i: int = i) -> bool:
                return self.accepts([tensor if k == i else t for k, t in enumerate(self.copies())])

            keys = [key for key in (operand.name, operand.leaf) if key in stated]
            if keys and keys[0] is not None:
                domain = stated_domain(operand, stated.pop(keys[0]))
            else:
                domain = domain_of(operand, sizes, self.survey, accepts_value)
            dtype = engine.name_of(operand.example.dtype)
            shape = sizes.shape_of(operand)
            plan.parameters.append(
                Parameter(operand.name, dtype, shape, domain, False, i in self.written)
            )
        if stated:
            names = ", ".join(each.name for each in operands)
            raise UsageError(
                f"values: there is no tensor {next(iter(stated))!r}; there are {names}"
            )
        plan.sizes, plan.numbers = sizes.sizes, sizes.numbers
        plan.note_shapes(self.survey.shapes)

    def infer_values(self) -> None:
        plan, overrides = self.plan, self.subject.overrides
        floats = [each.example for each in self.operands if each.example.is_floating_point()]
        first = (floats or [self.operands[0].example])[0].dtype
        others = (
            () if not floats else engine.FLOATS if overrides.dtypes is None else overrides.dtypes
        )
        plan.dtypes = list(dict.fromkeys([first, *others]))
        plan.varies_layouts, plan.varies_extremes = overrides.layouts, overrides.extremes
        plan.draws_non_finite = (
            any(
                parameter.domain.kind == "free" and not bool(operand.example.isfinite().all())
                for parameter, operand in zip(plan.parameters, self.operands)
            )
            if overrides.non_finite is None
            else overrides.non_finite
        )
        plan.calls = frozenset(self.survey.names)


def infer(subject: Subject) -> Plan:
    inference = Inference(subject)
    with torch.no_grad():
        native = inference.run_example() if subject.like is not None else None
        inference.lift_parameters(native)
        if native is not None:
            inference.choose_widening(inference.call(inference.copies()))
        inference.infer_parameters()
    inference.infer_values()
    return inference.plan
