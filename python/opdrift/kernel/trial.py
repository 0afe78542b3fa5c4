"""Judges one call: runs the reference and the kernel, and compares all that they give."""

from __future__ import annotations

import dataclasses
import math
import time
from collections.abc import Sequence
from dataclasses import dataclass

import torch

from opdrift import engine, rounding
from opdrift.allowance import (
    Comparison,
    Expected,
    as_float64,
    largest,
    rounding_of,
    widen_by_probes,
)
from opdrift.errors import describe
from opdrift.evidence import wrong_values
from opdrift.kernel.blueprint import Blueprint
from opdrift.kernel.differences import check_by_differences
from opdrift.kernel.plan import Gradients
from opdrift.kernel.reference import Reference
from opdrift.kernel.run import BackwardError, Call, Runner, where_raised
from opdrift.kernel.subject import Results
from opdrift.kernel.verdict import Failed, Fault, Kind, Skipped, Status, Verdict

# These promise no order among equal values.
UNORDERED = frozenset(["sort", "topk", "kthvalue", "median", "mode"])
# For a gradient that torch derives from the kernel's steps, which may be other than the
# reference's.
AUTOGRAD_MARGIN = 16
CLEAN_ERRORS = (AssertionError, NotImplementedError, TypeError, ValueError)


@dataclass
class Part:
    """A result or a gradient."""

    title: str
    place: int  # Among those of a run of the reference.
    expected: Expected
    actual: torch.Tensor
    operand: int | None = None  # Whose gradient it is.


def excuse_ties(reference: Reference, part: Part) -> None:
    """At a tie or a kink, many values are right. Tied values must still share one gradient."""
    expected = part.expected
    others = [
        as_float64(parts[part.place])
        for parts in reference.nudged()
        if parts and parts[part.place] is not None
    ]
    if not any(
        other.shape == expected.right.shape and expected.compare(other).wrong for other in others
    ):
        return
    if part.operand is not None:
        total = float(expected.right.sum())
        slack = 2.0**-4 * float(expected.right.abs().sum() + part.actual.abs().sum())
        is_kept = all(abs(float(other.sum()) - total) <= slack * 2.0**-20 for other in others)
        if is_kept and abs(float(part.actual.sum()) - total) > slack:
            return
    expected.allow(torch.where(part.actual.isfinite(), math.nan, 0.0))


def excuse_autograd(
    expected: Expected, gradient: torch.Tensor, operand: Blueprint, is_own: bool
) -> None:
    """Two things that torch's autograd does to the gradient of a sound kernel."""
    if is_own:
        return
    # It adds an operand's partial gradients in float16, where they may overflow before they cancel.
    if gradient.dtype == torch.float16 and not bool(gradient.isfinite().all()):
        expected.allow(torch.where(gradient.cpu().isfinite(), 0.0, math.nan))
    # Through as_strided, it shares the gradient evenly among elements that are one in memory.
    if operand.stored.shape != operand.shape and gradient.numel():
        share = (
            expected.right.sum_to_size(operand.stored.shape)
            * operand.stored.numel()
            / gradient.numel()
        )
        slack = largest(expected.right) / 64
        if torch.allclose(as_float64(gradient), share, 0, slack) and not torch.allclose(
            expected.right, share, 0, slack
        ):
            expected.allow(math.nan)


def judge(reference: Reference, parts: Sequence[Part], kind: Kind) -> list[Comparison]:
    comparisons = [part.expected.compare(part.actual) for part in parts]
    suspects = [i for i, each in enumerate(comparisons) if each.wrong]
    if not suspects:
        return comparisons
    plan = reference.plan
    native = reference.native() if reference.runner.subject.like is not None else []
    for part in (parts[i] for i in suspects):
        part.expected.allow_native(native[part.place] if native else None)
        reference.allow_unseen_steps(part.expected, part.operand)
        is_ambiguous = part.operand is not None or plan.calls & UNORDERED
        if is_ambiguous and part.expected.compare(part.actual).wrong:
            excuse_ties(reference, part)
    widened = widen_by_probes(
        {parts[i].place: (parts[i].expected, parts[i].actual) for i in suspects},
        reference.probes(),
        bool(plan.calls & rounding.JUMPING) or not plan.calls,
    )
    for i in suspects:
        part = parts[i]
        comparison = widened[part.place]
        if comparison.wrong and part.operand is not None and not plan.has_own_backward:
            # Autograd may send the errors of a whole row to one element, as to that of the maximum.
            row = max(part.actual.shape, default=1)
            is_gathered = comparison.wrong * row <= part.actual.numel()
            part.expected.multiply_allowance(row if is_gathered else min(row, AUTOGRAD_MARGIN))
            comparison = part.expected.compare(part.actual)
        if comparison.wrong:
            evidence = wrong_values(part.title, part.expected, part.actual, comparison)
            raise Failed(Fault(kind, evidence, comparison.distance, part.operand is not None))
        comparisons[i] = comparison
    return comparisons


def is_informative(part: Part, comparison: Comparison) -> bool:
    return comparison.excused < part.actual.numel() and not comparison.is_blind


class Trials:
    def __init__(self, runner: Runner) -> None:
        self.runner = runner
        self.plan = runner.plan
        self.result_dtypes: dict[tuple[torch.dtype, ...], list[torch.dtype]] = {}

    def dtypes_for(self, reference: Reference) -> list[torch.dtype]:
        """Those that `like` gives for such operands. Empty if it refuses them."""
        key = tuple(each.dtype for each in reference.call.operands)
        if not self.result_dtypes.get(key) and self.runner.subject.like is not None:
            native = reference.native(narrows_float64=False)[: len(reference.results)]
            self.result_dtypes[key] = [each.dtype for each in native if each is not None]
        return self.result_dtypes.get(key, [])

    def check_types(self, reference: Reference, results: Results) -> None:
        if len(results) != len(reference.results):
            evidence = (
                f"It gives {len(results)} results, and `like` gives {len(reference.results)}."
            )
            raise Failed(Fault(Kind.SHAPE, evidence))
        for (name, right), actual in zip(reference.results.items(), results.values()):
            if actual.shape != right.shape:
                evidence = (
                    f"The shape of {name} is {list(actual.shape)}, and should be "
                    f"{list(right.shape)}."
                )
                raise Failed(Fault(Kind.SHAPE, evidence))
        for (name, actual), dtype in zip(results.items(), self.dtypes_for(reference)):
            if actual.dtype != dtype:
                evidence = (
                    f"The dtype of {name} is {engine.name_of(actual.dtype)}, and `like` gives "
                    f"{engine.name_of(dtype)}."
                )
                raise Failed(Fault(Kind.DTYPE, evidence))

    def result_parts(self, reference: Reference, results: Results) -> list[Part]:
        operands = [each.stored for each in reference.call.operands if each.dtype.is_floating_point]
        scale = max(map(largest, operands), default=0)
        is_odd = self.plan.draws_non_finite and any(bool(each.isnan().any()) for each in operands)
        return [
            Part(
                "The result" if name == "result" else name,
                place,
                Expected(right, rounding_of(actual.dtype, reference.finest), scale, is_odd),
                as_float64(actual),
            )
            for place, ((name, right), actual) in enumerate(
                zip(reference.results.items(), results.values())
            )
        ]

    def forward(self, call: Call) -> Results:
        try:
            return self.runner.forward(call)
        except (Failed, Skipped):
            raise
        except Exception as error:
            raise Skipped(Status.DECLINED, describe(error)) from error

    def backward(
        self, call: Call, results: Results, cotangents: list[Blueprint | None]
    ) -> list[torch.Tensor | None]:
        try:
            return self.runner.backward(results, cotangents)
        except BackwardError as raised:
            tensors = [*call.operands, *filter(None, cotangents)]
            usual = [each.dtype for each in self.plan.parameters]
            is_plain = all(each.is_plain for each in tensors) and usual == [
                engine.name_of(each.dtype) for each in call.operands
            ]
            if is_plain and not isinstance(raised.error, CLEAN_ERRORS):
                evidence = (
                    "Its forward pass takes the call, and its backward pass "
                    f"raises:\n{where_raised(raised.error)}"
                )
                raise Failed(Fault(Kind.ERROR, evidence, in_backward=True)) from None
            raise Skipped(Status.DECLINED, f"in backward, {describe(raised.error)}") from None

    def check_gradients(self, reference: Reference, results: Results, verdict: Verdict) -> None:
        plan, call = self.plan, reference.call
        outputs = [*results.values()]
        cotangents = call.cotangents_for(outputs)
        # A result that the kernel gives no gradient, such as a saved mean, is left out on both
        # sides.
        cotangents = [c if r.requires_grad else None for c, r in zip(cotangents, outputs)]
        gradients = self.backward(call, results, cotangents)
        rights: Sequence[torch.Tensor | None] = [None] * len(gradients)
        if plan.gradients is Gradients.AUTOGRAD:
            try:
                rights = reference.gradients(cotangents)
            except Exception:
                return
        scale = max((largest(each.stored) for each in cotangents if each is not None), default=0)
        parts = []
        for i, (parameter, right, actual) in enumerate(zip(plan.parameters, rights, gradients)):
            if parameter.requires_grad and actual is None and (right is None or bool(right.any())):
                if plan.demands_gradients and (right is not None or not any(cotangents)):
                    raise Failed(
                        Fault(
                            Kind.GRADIENT,
                            f"It gives no gradient for {parameter.name}.",
                            in_backward=True,
                        )
                    )
                verdict.missing_gradients += [parameter.name] * (right is not None)
            if actual is not None and right is not None:
                expected = Expected(right, rounding_of(actual.dtype, reference.finest), scale)
                excuse_autograd(expected, actual, call.operands[i], self.plan.has_own_backward)
                parts.append(
                    Part(
                        f"The gradient of {parameter.name}",
                        len(outputs) + i,
                        expected,
                        as_float64(actual),
                        i,
                    )
                )
        for part, comparison in zip(parts, judge(reference, parts, Kind.GRADIENT)):
            if (
                part.operand is not None
                and is_informative(part, comparison)
                and self.is_independent(call)
            ):
                verdict.gradients.append(plan.parameters[part.operand].name)
        # With no `like`, these are the kernel's own in a wider dtype, and so have less rounding.
        widest = [actual if right is None else right for actual, right in zip(gradients, rights)]
        if plan.gradients is Gradients.DIFFERENCES or self.runner.subject.like is None:
            verdict.gradients = check_by_differences(reference, cotangents, widest)

    def excuse_own_kinks(self, call: Call) -> None:
        """A smooth function may use abs or clamp, whose slopes autograd guesses at 0."""
        moved = [
            dataclasses.replace(each, stored=each.stored.masked_fill(each.stored == 0, 2.0**-10))
            if parameter.requires_grad
            else each
            for parameter, each in zip(self.plan.parameters, call.operands)
        ]
        is_moved = any(
            not torch.equal(a.stored.nan_to_num(), b.stored.nan_to_num())
            for a, b in zip(moved, call.operands)
        )
        if (
            is_moved
            and not self.plan.has_own_backward
            and not self.run(dataclasses.replace(call, operands=moved), False).fault
        ):
            raise Skipped(
                Status.NOT_COMPARABLE,
                "autograd's gradient of the kernel differs where an operand is exactly zero",
            )

    def is_independent(self, call: Call) -> bool:
        """Whether the reference differs from the kernel's own run in anything."""
        return self.runner.subject.like is not None or not all(
            each.is_plain
            and (not each.dtype.is_floating_point or self.plan.wide_dtype in (None, each.dtype))
            for each in call.operands
        )

    def judge_repeat(
        self, reference: Reference, first: Sequence[Part], changed: Sequence[Part]
    ) -> None:
        """Atomic additions may round differently each time."""
        if self.runner.subject.like is not None:
            judge(reference, changed, Kind.UNREPEATABLE)
            return
        # The probes would run this same kernel, and take its changes for rounding.
        for part in changed:
            expected = Expected(first[part.place].actual, part.expected.dtype, part.expected.scale)
            reference.allow_unseen_steps(expected, None)
            if (comparison := expected.compare(part.actual)).wrong:
                evidence = wrong_values(
                    f"Against the first run, {part.title.lower()}",
                    expected,
                    part.actual,
                    comparison,
                )
                raise Failed(Fault(Kind.UNREPEATABLE, evidence, comparison.distance))

    def check_results_last(self, call: Call, results: Results, parts: Sequence[Part]) -> None:
        before = [part.actual.clone() for part in parts]
        self.runner.interpose(call)
        for part, old, result in zip(parts, before, results.values()):
            if not torch.equal(old.nan_to_num(), as_float64(result).nan_to_num()):
                evidence = (
                    f"{part.title} changed when the kernel was called again, on other values."
                )
                raise Failed(Fault(Kind.REUSE, evidence))

    def judge(self, call: Call, repeats: bool) -> Verdict:
        try:
            reference = Reference(self.runner, call)
        except Exception as error:
            if self.runner.subject.like is None:
                self.forward(call)
            status = Status.NOT_COMPARABLE if self.runner.subject.like is None else Status.REFUSED
            raise Skipped(status, describe(error)) from None
        results = self.forward(call)
        self.check_types(reference, results)
        parts = self.result_parts(reference, results)
        if repeats:
            self.check_results_last(call, results, parts)
        comparisons = judge(reference, parts, Kind.OUTPUT)
        verdict = Verdict(Status.COMPARED)
        is_in_range = not any(
            c.excused and p.expected.dtype.is_floating_point for p, c in zip(parts, comparisons)
        )
        if self.plan.gradients is not Gradients.NONE and is_in_range:
            try:
                self.check_gradients(reference, results, verdict)
            except Failed as failed:
                if failed.fault.kind is Kind.GRADIENT and failed.fault.distance < 1e299:
                    self.excuse_own_kinks(call)
                raise
        if repeats:
            results = self.forward(call)
            self.check_types(reference, results)
            again = self.result_parts(reference, results)
            changed = [
                new for old, new in zip(parts, again) if not torch.equal(old.actual, new.actual)
            ]
            self.judge_repeat(reference, parts, changed)
        if not any(map(is_informative, parts, comparisons)):
            verdict.status, verdict.reason = (
                Status.NOT_COMPARABLE,
                "the right values are out of range, or lost in rounding",
            )
        elif not (self.is_independent(call) or verdict.gradients):
            verdict.status, verdict.reason = (
                Status.NOT_COMPARABLE,
                "with no `like`, there was nothing else to run",
            )
        return verdict

    def run(self, call: Call, repeats: bool) -> Verdict:
        start = time.perf_counter()
        try:
            verdict = self.judge(call, repeats)
        except Skipped as skipped:
            verdict = Verdict(skipped.status, skipped.reason)
        except Failed as failed:
            verdict = Verdict(Status.FAILED, fault=failed.fault)
        verdict.seconds = time.perf_counter() - start
        return verdict
