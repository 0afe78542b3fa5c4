"""One run of the kernel, with all that can be checked of it without a reference."""

from __future__ import annotations

import contextlib
import dataclasses
import re
import traceback
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Callable

import torch

from opdrift import triton_interpreter
from opdrift.errors import UsageError, describe
from opdrift.extension.emulated import EmulatorFault, EmulatorLimit
from opdrift.kernel.blueprint import Blueprint
from opdrift.kernel.inference import operands_of
from opdrift.kernel.memory import MARGIN, Memory
from opdrift.kernel.plan import Plan
from opdrift.kernel.subject import Results, Subject
from opdrift.kernel.verdict import Failed, Fault, Kind, Phase, Skipped, Status

# In torch's words.
NO_DERIVATIVE = re.compile("not implemented|no autograd formula|must implement")


@dataclass
class Call:
    operands: list[Blueprint]
    numbers: Mapping[int, int] = field(default_factory=dict)
    # For each result, a recipe or the user's own tensor. Any further result gets a plain one.
    cotangents: Sequence[str | torch.Tensor | None] = ()

    def cotangents_for(self, results: Sequence[torch.Tensor]) -> list[Blueprint | None]:
        blueprints: list[Blueprint | None] = []
        for i, result in enumerate(results):
            given = self.cotangents[i] if i < len(self.cotangents) else None
            if not result.is_floating_point():
                blueprints.append(None)
            elif isinstance(given, torch.Tensor):
                blueprints.append(Blueprint.from_tensor(given))
            else:
                blueprints.append(
                    cotangent_of(given or f"f32[] fill=uniform(-1,1) seed={i + 7}", result)
                )
        return blueprints


def cotangent_of(recipe: str, result: torch.Tensor) -> Blueprint:
    with contextlib.suppress(UsageError):
        return Blueprint.from_recipe(recipe, result.shape, result.dtype)
    # The result is past the limits of a recipe.
    return Blueprint.from_tensor(
        torch.arange(result.numel()).sin().view(result.shape).to(result.dtype)
    )


def gradients_of(
    results: Sequence[torch.Tensor],
    cotangents: Sequence[torch.Tensor | None],
    tensors: Sequence[torch.Tensor],
) -> list[torch.Tensor | None]:
    pairs = [(r, c) for r, c in zip(results, cotangents) if c is not None and r.requires_grad]
    leaves = [each for each in tensors if each.requires_grad]
    if not pairs or not leaves:
        return [None] * len(tensors)
    outputs, given = zip(*pairs)
    # torch.autograd.grad would import sympy to compare the shapes, which takes a second.
    found = iter(
        torch.autograd.Variable._execution_engine.run_backward(
            outputs, given, False, False, tuple(leaves), True, accumulate_grad=False
        )
    )
    return [next(found) if each.requires_grad else None for each in tensors]


def has_own_backward(results: Sequence[torch.Tensor]) -> bool:
    nodes, seen = [each.grad_fn for each in results], set()
    while nodes:
        node = nodes.pop()
        is_cpp = node is not None and "CppNode<" in node.name()
        if is_cpp or isinstance(node, torch.autograd.function.BackwardCFunction):
            return True
        if node is not None and node not in seen:
            seen.add(node)
            nodes += [following for following, _ in node.next_functions]
    return False


@dataclass
class Placed:
    name: str
    tensor: torch.Tensor
    flat: torch.Tensor
    before: torch.Tensor
    is_written: bool

    def check(self, in_backward: bool) -> None:
        if torch.equal(self.flat.view(torch.uint8), self.before.view(torch.uint8)):
            return
        layout = self.tensor.shape, self.tensor.stride(), self.tensor.storage_offset()
        old, new = self.before.as_strided(*layout), self.flat.as_strided(*layout)
        changed = ((old != new) & (old.isnan() & new.isnan()).logical_not()).nonzero()
        if len(changed) > 0 and not self.is_written:
            at = tuple(changed[0].tolist())
            who = "Its backward pass" if in_backward else "It"
            evidence = (
                f"{who} changed {self.name}{list(at)} from {old[at].item():.8g} to "
                f"{new[at].item():.8g}. If that is meant, give the kernel a clone."
            )
            raise Failed(Fault(Kind.OVERWRITE, evidence, in_backward=in_backward))
        if 0 not in self.tensor.stride():
            old.copy_(new)
            if not torch.equal(self.flat.view(torch.uint8), self.before.view(torch.uint8)):
                evidence = f"It wrote to memory beside the elements of {self.name}."
                raise Failed(Fault(Kind.STRAY, evidence, in_backward=in_backward))


class BackwardError(Exception):
    def __init__(self, error: Exception) -> None:
        super().__init__(error)
        self.error = error
        self.is_absent = isinstance(error, NotImplementedError) or bool(
            NO_DERIVATIVE.search(str(error))
        )


def where_raised(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [f for f in frames if not re.search(r"/(opdrift/kernel|torch|triton)/", f.filename)]
    return "".join(traceback.format_list(theirs[-3:])) + describe(error)


class Runner:
    def __init__(self, subject: Subject, plan: Plan, enter: Callable[[Phase], None]) -> None:
        self.subject = subject
        self.plan = plan
        self.enter = enter
        self.operands = operands_of(subject, plan)
        self.memory = Memory()
        self.placed: list[Placed] = []
        self.tensors: list[torch.Tensor] = []

    def place(
        self, name: str, blueprint: Blueprint, device: torch.device, is_written: bool
    ) -> torch.Tensor:
        if device.type == "cpu":
            inner = flat = self.memory.allocate(name, blueprint.storage, blueprint.dtype)
        else:
            gap = torch.nan if blueprint.dtype.is_floating_point else 1
            flat = torch.full(
                (blueprint.storage + 2 * MARGIN,), gap, dtype=blueprint.dtype, device=device
            )
            inner = flat[MARGIN:]
        tensor = blueprint.laid_out_in(inner)
        self.placed.append(
            Placed(
                name,
                tensor.detach(),
                flat,
                flat.view(torch.uint8).clone().view(flat.dtype),
                is_written,
            )
        )
        return tensor

    def guarded(self, phase: Phase, step: Callable[[], Any]) -> Any:
        """Any other exception than ours is the kernel's own."""
        in_backward = phase is Phase.BACKWARD
        self.enter(phase)
        try:
            with self.memory.guarding_new_tensors():
                try:
                    outcome = step()
                finally:
                    self.wait_for_device(in_backward)
        except EmulatorFault as fault:
            raise Failed(Fault(fault.kind, str(fault), in_backward=in_backward)) from None
        except (EmulatorLimit, triton_interpreter.Unsupported) as limit:
            raise Skipped(Status.NOT_COMPARABLE, str(limit)) from None
        finally:
            self.enter(Phase.OURS)
        if (stray := self.memory.find_stray_write()) is not None:
            raise Failed(Fault(Kind.STRAY, f"It wrote {stray}.", in_backward=in_backward))
        for each in self.placed:
            each.check(in_backward)
        return outcome

    def wait_for_device(self, in_backward: bool) -> None:
        device = self.subject.device
        synchronize = getattr(getattr(torch, device.type, None), "synchronize", None)
        try:
            if device.type != "cpu" and synchronize is not None:
                synchronize()
        except RuntimeError as error:
            raise Failed(Fault(Kind.CRASH, describe(error), in_backward=in_backward)) from None

    def call(
        self, function: Any, tensors: list[torch.Tensor], call: Call, with_gradients: bool
    ) -> Results:
        """Leaves in `tensors` what the gradients are taken of."""
        parameters, given, copies = self.plan.parameters, list(tensors), []
        for i, parameter in enumerate(parameters):
            if parameter.is_written:
                tensors[i] = given[i].clone()
            if parameter.requires_grad and with_gradients:
                tensors[i].requires_grad_()
                # Autograd lets nothing write to a leaf.
                copies += [given[i].copy_(tensors[i]).grad_fn] if parameter.is_written else []
        results = self.subject.call(function, self.operands, given, call.numbers, self.plan.buffers)
        results.update({p.name: each for p, each in zip(parameters, given) if p.is_written})
        # What was written behind autograd's back has no gradient.
        return {
            name: each.detach() if each.grad_fn in copies else each
            for name, each in results.items()
        }

    def forward(self, call: Call, with_gradients: bool = True, mode: Any = None) -> Results:
        self.memory.forget()
        self.placed = []
        self.tensors = [
            self.place(p.name, blueprint, operand.example.device, p.is_written)
            for p, operand, blueprint in zip(self.plan.parameters, self.operands, call.operands)
        ]

        def step() -> Results:
            with mode or contextlib.nullcontext():
                return self.call(self.subject.kernel, self.tensors, call, with_gradients)

        results: Results = self.guarded(Phase.FORWARD, step)
        return results

    def interpose(self, call: Call) -> None:
        """Runs the kernel on other values, as a second layer would before the backward pass."""
        others = [
            dataclasses.replace(each, stored=each.stored / 2 + 0.25)
            if each.dtype.is_floating_point and parameter.domain.kind == "free"
            else each
            for parameter, each in zip(self.plan.parameters, call.operands)
        ]
        own = self.placed, self.tensors, self.memory.margins
        with contextlib.suppress(Exception):
            self.forward(dataclasses.replace(call, operands=others))
        self.placed, self.tensors, self.memory.margins = own

    def backward(
        self, results: Results, cotangents: Sequence[Blueprint | None]
    ) -> list[torch.Tensor | None]:
        given = [
            self.place("grad_output", blueprint, result.device, False)
            if blueprint is not None and result.requires_grad
            else None
            for result, blueprint in zip(results.values(), cotangents)
        ]
        try:
            found = self.guarded(
                Phase.BACKWARD, lambda: gradients_of([*results.values()], given, self.tensors)
            )
        except (Failed, Skipped):
            raise
        except Exception as error:
            raise BackwardError(error) from None
        return list(found)
