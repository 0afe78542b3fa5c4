"""The text of a Mismatch."""

from __future__ import annotations

import re
import textwrap
from collections.abc import Sequence
from typing import Any

import torch

from opdrift import engine
from opdrift.evidence import table
from opdrift.kernel.blueprint import Blueprint
from opdrift.kernel.inference import operands_of
from opdrift.kernel.nested import with_leaves
from opdrift.kernel.search import Drawn, Failure
from opdrift.kernel.spelling import Spelling
from opdrift.kernel.supervisor import Supervisor

MOST_LITERAL = 12
ADVICE = "If the kernel is not meant to take such a call, make it raise an error."


class Source(str):
    """Code that stands for itself within the repr of a list."""

    def __repr__(self) -> str:
        return str(self)


def literal(value: Any) -> str:
    if isinstance(value, torch.Tensor):
        return "..."  # One that cannot be drawn stays the example's own.
    if isinstance(value, float) and value - value != 0:
        return f"float({str(value)!r})"
    return f"torch.{value!r}" if isinstance(value, torch.device) else repr(value)


def source_of(blueprint: Blueprint, device: torch.device) -> str:
    where = "" if device.type == "cpu" else f", device={str(device)!r}"
    values = blueprint.dense()
    if blueprint.is_plain and 0 < values.numel() <= MOST_LITERAL and bool(values.isfinite().all()):
        digits = "{:.17g}" if values.dtype == torch.float64 else "{:.9g}"
        spell = (lambda v: float(digits.format(v))) if values.is_floating_point() else (lambda v: v)
        items = with_leaves(values.tolist(), map(spell, values.flatten().tolist()))
        return f"torch.tensor({items}, dtype={values.dtype}{where})"
    assert blueprint.recipe is not None
    return f'opdrift.tensor("{blueprint.recipe.replace(" grad", "")}"{where})'


def description_of(blueprint: Blueprint) -> list[str]:
    values = blueprint.stored.double()
    held = (
        ""
        if values.numel() == 0
        else f"from {float(values.min()):.4g} to {float(values.max()):.4g}"
    )
    if values.numel() and float(values.min()) == float(values.max()):
        held = f"all {float(values.min()):.6g}"
    layout = (
        ""
        if blueprint.is_plain
        else f"strides {list(blueprint.strides)}, storage offset {blueprint.offset}"
    )
    return [f"{engine.name_of(blueprint.dtype)}{list(blueprint.shape)}", held, layout]


def cotangents_of(supervisor: Supervisor, call: Drawn) -> list[Blueprint | None]:
    types = supervisor.ask(supervisor.hang_seconds, "result_types", call)
    return [
        Blueprint.from_recipe(recipe, shape, dtype) if dtype in engine.FLOATS else None
        for recipe, (shape, dtype) in zip(
            call["cotangents"], types if isinstance(types, list) else []
        )
    ]


def variable_for(name: str) -> str:
    return re.sub(r"\W+", "_", name).strip("_")


def test_of(
    title: str,
    supervisor: Supervisor,
    call: Drawn,
    cotangents: Sequence[Blueprint | None],
    spelling: Spelling,
    given: dict[str, Any],
) -> str:
    subject, plan = supervisor.subject, supervisor.plan
    numbers = plan.numbers_at(call["sizes"])
    leaves = [Source(literal(numbers.get(i, value))) for i, (_, value) in enumerate(subject.leaves)]
    lines, parameters, keywords = [], {}, {}
    for operand, recipe in zip(operands_of(subject, plan), call["operands"]):
        name = Source(variable_for(operand.name))
        marked = ".requires_grad_()" if operand.example.requires_grad else ""
        lines.append(
            f"{name} = {source_of(Blueprint.from_recipe(recipe), operand.example.device)}{marked}"
        )
        if operand.leaf is None:
            parameters[operand.name] = name
        else:
            leaves[operand.leaf] = name
    args, kwargs = with_leaves(subject.arguments, iter(leaves))
    if subject.like is not None:
        keywords["like"] = spelling.expression("like", given["like"])
    if any(cotangents):
        sources = [each and Source(source_of(each, subject.device)) for each in cotangents]
        lines.append(f"cotangents = {sources}")
        keywords["cotangents"] = "cotangents"
    stated = {
        "kwargs": kwargs or None,
        "parameters": parameters or None,
        "gradients": subject.overrides.gradients,
        "non_finite": subject.overrides.non_finite,
        "seconds": 0,
    }
    keywords.update({name: repr(value) for name, value in stated.items() if value is not None})
    words = [spelling.expression("kernel", given["kernel"]), *map(repr, args)]
    lines.append(
        f"opdrift.check({', '.join([*words, *(f'{k}={v}' for k, v in keywords.items())])})"
    )
    body = textwrap.indent("\n".join([*spelling.imports, *lines]), "    ")
    return f"def test_{variable_for(title)}_smallest_failure():\n{body}"


def message_of(
    title: str, failure: Failure, supervisor: Supervisor, spelling: Spelling, given: dict[str, Any]
) -> str:
    fault, call = failure.fault, failure.call
    notes = supervisor.plan.notes
    headline = f"{title} {fault.kind.value}"
    if call is None:
        return "\n\n".join([f"{headline} on the example.", fault.evidence, *notes])
    if failure.needs:
        headline += ", only when " + ", and ".join(failure.needs)
    elif failure.needs is not None:
        headline += ", for every size, dtype and layout that was tried"
    subject, plan = supervisor.subject, supervisor.plan
    rows = [
        [p.name, *description_of(Blueprint.from_recipe(r))]
        for p, r in zip(plan.parameters, call["operands"])
    ]
    numbers = plan.numbers_at(call["sizes"])
    rows += [
        [name, repr(numbers.get(i, value))[:40], "", ""]
        for i, (name, value) in enumerate(subject.leaves)
        if not isinstance(value, torch.Tensor)
    ]
    cotangents = cotangents_of(supervisor, call) if fault.in_backward else []
    rows += [
        ["grad_output", *description_of(each)]
        for each in cotangents[: len(cotangents) - len(plan.buffers)]
        if each is not None
    ]
    test = test_of(title, supervisor, call, cotangents, spelling, given)
    return "\n\n".join(
        [
            f"{headline}.",
            f"The smallest failing call:\n{table(rows)}",
            fault.evidence,
            f"A test to paste:\n\n{test}",
            "\n".join([*[ADVICE] * bool(failure.needs), *notes, *failure.remarks]),
        ]
    )
