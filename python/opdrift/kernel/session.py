"""What runs in the child process: inference, the example, and then each call."""

from __future__ import annotations

import contextlib
import importlib
import sys
import warnings
from collections.abc import Iterator
from typing import Any, Callable

import torch

from opdrift import rounding, triton_interpreter
from opdrift.errors import UsageError, describe
from opdrift.extension import emulated
from opdrift.kernel.blueprint import Blueprint
from opdrift.kernel.inference import infer
from opdrift.kernel.plan import Gradients, Plan
from opdrift.kernel.reference import Reference
from opdrift.kernel.run import BackwardError, Call, Runner, has_own_backward, where_raised
from opdrift.kernel.subject import Results, Subject
from opdrift.kernel.trial import Trials
from opdrift.kernel.verdict import Failed, Fault, Kind, Phase, Skipped, Status, Verdict

LEAST_THREADED = 2048


class Shapes(rounding.Mode):
    def __init__(self) -> None:
        super().__init__()
        self.seen: set[tuple[int, ...]] = set()

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        self.seen.update(
            tuple(each.shape) for each in rounding.tensors_in(result) if each.dim() > 1
        )
        return result


class Session:
    def __init__(self, subject: Subject, plan: Plan | None, enter: Callable[[Phase], None]) -> None:
        self.subject = subject
        self.enter = enter
        self.sets_threads = False  # Only in a process of its own.
        if plan is not None:
            self.adopt(plan)

    def adopt(self, plan: Plan) -> None:
        self.plan = plan
        self.runner = Runner(self.subject, plan, self.enter)
        self.trials = Trials(self.runner)
        if plan.uses_triton:
            importlib.import_module("triton")

    @contextlib.contextmanager
    def scope(self) -> Iterator[None]:
        with warnings.catch_warnings(), torch.inference_mode(False), torch.enable_grad():
            warnings.simplefilter("ignore")
            with triton_interpreter.for_cpu_tensors():
                yield

    def start(self) -> None:
        """Returns once the kernel has arrived."""

    def infer(self) -> Plan:
        self.enter(Phase.REFERENCE)
        self.adopt(infer(self.subject))
        self.enter(Phase.OURS)
        return self.plan

    def example(self) -> Call:
        operands = [Blueprint.from_tensor(each.example) for each in self.runner.operands]
        return Call(operands, {}, self.subject.overrides.cotangents)

    def first_run(self) -> Results:
        """With no `like` to say so, a kernel works in place if it returns nothing else."""
        parameters = self.plan.parameters
        if self.subject.like is not None:
            return self.runner.forward(self.example(), with_gradients=False)
        for parameter in parameters:
            parameter.is_written = True
        results = self.runner.forward(self.example(), with_gradients=False)
        given = [results[each.name] for each in parameters]
        returned = [
            each for name, each in results.items() if name not in {p.name for p in parameters}
        ]
        for parameter, tensor, before in zip(parameters, given, self.example().operands):
            is_changed = not torch.equal(tensor.cpu().nan_to_num(), before.dense().nan_to_num())
            parameter.is_written = is_changed and (
                not returned or any(each is tensor for each in returned)
            )
        if not returned and not any(each.is_written for each in parameters):
            raise UsageError("the kernel returns no tensor or number, and writes to no argument")
        return self.runner.forward(self.example(), with_gradients=False)

    def temporaries(self) -> set[tuple[int, ...]]:
        """The kernel's own may grow faster than any of the reference's."""
        # Under a dispatch mode, torch.compile would give the kernel up for good.
        dynamo = sys.modules.get("torch._dynamo.utils")
        if dynamo is not None and dynamo.counters["stats"]:
            return set()
        shapes = Shapes()
        with contextlib.suppress(Exception):
            self.runner.forward(self.example(), with_gradients=False, mode=shapes)
        return shapes.seen

    def choose_wide_dtype(self) -> None:
        for self.plan.wide_dtype in (torch.float64, torch.float32, None):
            with contextlib.suppress(Exception):
                Reference(self.runner, self.example())
                return

    def why_no_gradients(self) -> str | None:
        """Unless they were asked for, a kernel that has no backward pass is not wrong."""
        call = self.example()
        try:
            results = self.runner.forward(call)
        except (Failed, Skipped):
            raise
        except Exception as error:
            return f"it refuses operands that require them ({describe(error)})"
        outputs = [*results.values()]
        if not any(each.requires_grad for each in outputs):
            return "its results do not require them"
        is_own = self.plan.has_own_backward = has_own_backward(outputs)
        try:
            gradients = self.runner.backward(results, call.cotangents_for(outputs))
        except BackwardError as raised:
            # Code that launches Triton may need a GPU to ask about itself.
            if is_own and not raised.is_absent and not triton_interpreter.has_run():
                evidence = f"Its backward pass raises:\n{where_raised(raised.error)}"
                raise Failed(Fault(Kind.ERROR, evidence, in_backward=True)) from None
            return f"its backward pass raises {describe(raised.error)}"
        return None if is_own or any(each is not None for each in gradients) else "it gives none"

    def choose_gradients(self) -> None:
        plan, wanted = self.plan, self.subject.overrides.gradients
        pairs = [*zip(plan.parameters, self.runner.operands)]
        is_marked = any(
            operand.example.requires_grad and operand.leaf is not None for _, operand in pairs
        )
        plan.demands_gradients = wanted or is_marked
        for parameter, operand in pairs:
            example = operand.example
            may_have = example.is_floating_point() and wanted is not False
            is_inferred = (
                not is_marked and operand.leaf is not None and parameter.domain.kind != "choices"
            )
            parameter.requires_grad = may_have and (example.requires_grad or is_inferred)
        if not any(each.requires_grad for each in plan.parameters):
            return
        plan.gradients = Gradients.AUTOGRAD
        if (reason := self.why_no_gradients()) is not None:
            plan.gradients = Gradients.NONE
            for parameter in plan.parameters:
                parameter.requires_grad = False
            if plan.demands_gradients and any(
                each.is_floating_point() for each in self.first_run().values()
            ):
                raise Failed(Fault(Kind.GRADIENT, f"Gradients were asked for, and {reason}."))
            plan.notes.append(f"The kernel's gradients were not checked, as {reason}.")
            return
        with contextlib.suppress(Exception):
            reference = Reference(self.runner, self.example())
            cotangents = reference.call.cotangents_for([*reference.results.values()])
            if any(each is not None for each in reference.gradients(cotangents)):
                return
        plan.gradients = Gradients.DIFFERENCES

    def note_emulation(self) -> None:
        plan = self.plan
        if emulated.Device.has_run:
            plan.notes.append("The CUDA kernels ran on the emulator, and not on a GPU.")
        if triton_interpreter.has_run():
            plan.uses_triton = True
            plan.dtypes = [each for each in plan.dtypes if each != torch.bfloat16]
            plan.notes.append(
                "Triton's interpreter ran the kernels, and not a GPU. It lacks bfloat16."
            )

    def try_example(self) -> tuple[Plan, Verdict]:
        """Learns what only the kernel can tell, and judges the example."""
        plan = self.plan
        try:
            try:
                results = self.first_run()
            except (Failed, Skipped, UsageError):
                raise
            except Exception as error:
                # The kernel may have imported Triton only now.
                if triton_interpreter.prepare():
                    return self.try_example()
                return plan, Verdict(Status.DECLINED, where_raised(error))
            plan.result_ranks = [min(each.dim(), 8) for each in results.values()]
            plan.note_shapes({*(each.shape for each in results.values()), *self.temporaries()})
            self.note_emulation()
            if self.subject.like is None:
                self.choose_wide_dtype()
            self.choose_gradients()
        except Failed as failed:
            return plan, Verdict(Status.FAILED, fault=failed.fault)
        except Skipped as skipped:
            return plan, Verdict(skipped.status, skipped.reason)
        return plan, self.trials.run(self.example(), repeats=True)

    def call_of(self, drawn: dict[str, Any]) -> Call:
        operands = [Blueprint.from_recipe(each) for each in drawn["operands"]]
        return Call(operands, self.plan.numbers_at(drawn["sizes"]), drawn["cotangents"])

    def try_call(self, drawn: dict[str, Any], repeats: bool) -> Verdict:
        call = self.call_of(drawn)
        # Several threads show a race in a CPU kernel, and would only slow the other calls down.
        is_large = max(each.stored.numel() for each in call.operands) > LEAST_THREADED
        threads = 2 if repeats and is_large else 1
        if self.sets_threads and torch.get_num_threads() != threads:
            torch.set_num_threads(threads)
        return self.trials.run(call, repeats)

    def result_types(self, drawn: dict[str, Any]) -> list[tuple[list[int], torch.dtype]]:
        """For a test to paste, which has to spell out the cotangents."""
        reference = Reference(self.runner, self.call_of(drawn))
        native = reference.native(narrows_float64=False) or [*reference.results.values()]
        return [
            (list(each.shape), each.dtype)
            for each in native[: len(reference.results)]
            if each is not None
        ]
