"""opdrift.check_model."""

from __future__ import annotations

import contextlib
import copy
import hashlib
import os
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Callable

import torch

from opdrift import rounding, settings
from opdrift.allowance import as_float64, largest
from opdrift.errors import Mismatch, Unchecked, UsageError, describe
from opdrift.kernel.api import check
from opdrift.kernel.nested import leaves_of, with_leaves
from opdrift.kernel.run import NO_DERIVATIVE, has_own_backward
from opdrift.kernel.spelling import name_of
from opdrift.kernel.subject import results_in
from opdrift.model.judge import Call, Judgement, judge
from opdrift.model.recorder import Recorder
from opdrift.model.reference import Float64, program_of
from opdrift.model.table import ModelSummary

REPEAT = "time was short, and a call of the same shapes had been"
LATE = "the time was up"


@dataclass
class Finding:
    module: str
    backend: str
    is_backward: bool
    call: Call
    judgement: Judgement


def is_random(call: Call) -> bool:
    """Attention and dropout are marked as random even where they drop nothing."""
    names = [each.name for each in call.func._schema.arguments]
    given = {**dict(zip(names, call.args)), **call.kwargs}
    is_marked = torch.Tag.nondeterministic_seeded in call.func.tags
    return is_marked and bool(
        given.get("dropout_p", "dropout_p" not in names) and given.get("train", True)
    )


class Audit:
    """Of one run on one backend."""

    def __init__(
        self, summary: ModelSummary, backend: str, seconds: float, programs: set[str] | None
    ) -> None:
        self.summary = summary
        self.backend = backend
        self.start = time.monotonic()
        self.seconds = seconds
        self.programs = programs
        self.seen: set[str] = set()
        self.first: Finding | None = None
        self.has_randomness = False

    def judged(self, call: Call, outputs: list[torch.Tensor]) -> Judgement:
        is_new = str(call) not in self.seen
        spent = time.monotonic() - self.start
        if is_random(call):
            self.has_randomness = True
            return Judgement(skipped=f"{call.func} is random")
        if not is_new and spent > self.seconds / 2:
            return Judgement(skipped=REPEAT)
        if spent > self.seconds:
            return Judgement(skipped=LATE)
        self.seen.add(str(call))
        if call.func.namespace != "aten":
            self.summary.note(f"{call.func} was compared only with itself in float64.")
        if is_new and self.programs is not None:
            self.programs.update(filter(None, [program_of(call.func, call.args, call.kwargs)]))
        return judge(call, outputs)

    def see(self, module: str, is_backward: bool, call: Call, outputs: list[torch.Tensor]) -> None:
        judgement = self.judged(call, outputs)
        row = self.summary.row(module, self.backend, is_backward)
        row.calls += 1
        if judgement.skipped is not None:
            self.summary.not_compared[judgement.skipped] += 1
            return
        row.compared += 1
        row.distance = max(row.distance, judgement.distance)
        if judgement.evidence is not None:
            row.wrong += 1
            self.first = self.first or Finding(module, self.backend, is_backward, call, judgement)


def devices_of(backends: Sequence[str] | str | None, home: torch.device) -> dict[str, torch.device]:
    if backends is None:
        backends = [*dict.fromkeys(["cpu", home.type, *["cuda"] * torch.cuda.is_available()])]
    names = backends.split(",") if isinstance(backends, str) else [str(each) for each in backends]
    devices = {}
    for name in map(str.strip, names):
        try:
            device = torch.device("cpu" if name == "torch" else name.removeprefix("torch:"))
            torch.ones(1).to(device).cpu()
        except Exception as error:
            raise UsageError(
                f"a backend is a device that torch can use here, and {name!r} is none: "
                f"{describe(error)}"
            ) from None
        devices[name] = home if device.type == home.type and device.index is None else device
    if not devices:
        raise UsageError("backends is empty")
    return devices


@contextlib.contextmanager
def unchanged(model: Any) -> Iterator[None]:
    """A run leaves the buffers and the random state as they were."""
    buffers = list(model.buffers()) if isinstance(model, torch.nn.Module) else []
    before = [each.clone() for each in buffers]
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        for buffer, old in zip(buffers, before):
            buffer.data.copy_(old)


def on(device: Any, arguments: Any, dtype: Callable[[torch.dtype], Any] = lambda each: each) -> Any:
    def moved(value: Any) -> Any:
        if not isinstance(value, torch.Tensor):
            return value
        return (
            value.detach()
            .to(device, dtype(value.dtype), copy=True)
            .requires_grad_(value.requires_grad)
        )

    return with_leaves(arguments, (moved(each) for _, each in leaves_of(arguments, "")))


def run(model: Any, arguments: Any, audit: Audit, seed: int) -> list[torch.Tensor]:
    args, kwargs = arguments
    given = [each for _, each in leaves_of(arguments, "") if isinstance(each, torch.Tensor)]
    parameters = list(model.parameters()) if isinstance(model, torch.nn.Module) else []
    leaves = [each for each in [*parameters, *given] if each.requires_grad]
    recorder = Recorder(audit.see)
    with unchanged(model):
        torch.default_generator.manual_seed(seed)
        with recorder.watching(model):
            outputs = list(results_in(model(*args, **kwargs)).values())
        ends = [each for each in outputs if each.requires_grad]
        cotangents = [torch.randn(each.shape).to(each.device, each.dtype) for each in ends]
        if ends and leaves:
            try:
                with recorder.watching(model):
                    torch.autograd.grad(ends, leaves, cotangents, allow_unused=True)
            except RuntimeError as error:
                if not NO_DERIVATIVE.search(str(error)):
                    raise
                audit.summary.note(f"The backward pass stopped early: {describe(error)}")
        else:
            audit.summary.note("No output requires a gradient, so there was no backward pass.")
        if has_own_backward(ends):
            audit.summary.note(
                "The calls in a custom backward pass are judged, but not its formula."
            )
    return [each.detach() for each in outputs if each.is_floating_point()]


def in_float64(model: Any, arguments: Any, device: torch.device) -> list[torch.Tensor]:
    with contextlib.suppress(Exception), unchanged(model), torch.no_grad(), rounding.Widening():
        args, kwargs = on(device, arguments, rounding.widened)
        return [
            as_float64(each)
            for each in results_in(model(*args, **kwargs)).values()
            if each.is_floating_point()
        ]
    return []


def smallest_call(call: Call, seed: int) -> list[str]:
    with contextlib.suppress(Unchecked, UsageError):
        try:
            args = rounding.mapped(
                lambda v: v.detach() if isinstance(v, torch.Tensor) else v, call.args
            )
            check(
                call.func,
                *args,
                like=Float64(call.func),
                kwargs=call.kwargs,
                gradients=False,
                seconds=2,
                seed=seed,
                extremes=False,
                layouts=False,
                dtypes=[],
            )
        except Mismatch as mismatch:
            return [f"On its own, {mismatch}"]
    return []


def message_of(finding: Finding, summary: ModelSummary, seed: int) -> str:
    way = "backward" if finding.is_backward else "forward"
    return "\n\n".join(
        [
            (
                f"{summary.model} is first wrong in {finding.module}, on {finding.backend}, in "
                f"the {way} pass:\n  {finding.call}"
            ),
            str(finding.judgement.evidence),
            *smallest_call(finding.call, seed),
            repr(summary),
        ]
    )


def write_corpus(folder: Path, programs: set[str]) -> None:
    for program in programs:
        name = hashlib.sha256(program.encode()).hexdigest()[:16]
        (folder / f"model-{name}.ops").write_text(program, encoding="utf-8")


def check_model(
    model: Callable[..., Any],
    *examples: Any,
    backends: Sequence[str] | str | None = None,
    seconds: float = 60,
    seed: int | None = None,
    corpus: str | os.PathLike[str] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    **keywords: Any,
) -> ModelSummary:
    """Runs the model forward and backward on each backend, and judges every ATen call.

    Args:
        model: A module, or any function of tensors. It is left as it was.
        examples: Its arguments. Any keyword that is not listed here is one too.
        backends: Devices, such as `["cpu", "cuda"]`. By default the CPU, its own, and a GPU.
        seconds: The most time to spend on judging.
        seed: For the gradient that the backward pass starts from.
        corpus: A folder for programs with the model's shapes, for `opdrift fuzz --corpus`.
        kwargs: Keyword arguments of the model whose names are taken here.

    Raises:
        Mismatch: A call is wrong by more than rounding explains.
        Unchecked: The time ran out, or most calls could not be compared.
        UsageError: The model refuses the example, or a backend is not usable.
    """
    __tracebackhide__ = True
    start = time.monotonic()
    settings.check_seconds("seconds", seconds)
    seed = settings.seed_for(seed)
    if not callable(model):
        raise UsageError(f"the model must be callable, and is a {type(model).__name__}")
    arguments = (list(examples), {**(kwargs or {}), **keywords})
    held = list(model.parameters()) if isinstance(model, torch.nn.Module) else []
    tensors = [
        *held,
        *(each for _, each in leaves_of(arguments, "") if isinstance(each, torch.Tensor)),
    ]
    home = tensors[0].device if tensors else torch.device("cpu")
    devices = devices_of(backends, home)
    summary = ModelSummary(name_of(model), list(devices))
    programs: set[str] = set()
    if corpus is not None:
        Path(corpus).mkdir(parents=True, exist_ok=True)
    findings, outputs = [], {}
    has_randomness = False
    for name, device in devices.items():
        audit = Audit(summary, name, seconds / len(devices), None if corpus is None else programs)
        try:
            there = (
                copy.deepcopy(model).to(device)
                if device != home and isinstance(model, torch.nn.Module)
                else model
            )
            outputs[name] = run(there, on(device, arguments), audit, seed)
        except Exception as error:
            # What a wrong call hands on may be what the model refuses.
            if audit.first is None:
                raise UsageError(
                    f"the model refuses the example on {name}: {describe(error)}"
                ) from error
        has_randomness = has_randomness or audit.has_randomness
        findings += [audit.first] if audit.first else []
    rights = [] if has_randomness else in_float64(model, arguments, home)
    for name, found in outputs.items():
        pairs = [(as_float64(a), b) for a, b in zip(found, rights) if a.shape == b.shape]
        if pairs:
            summary.drift[name] = max(largest(a - b) / (largest(b) or 1) for a, b in pairs)
    if corpus is not None:
        write_corpus(Path(corpus), programs)
        summary.programs = len(programs)
    summary.seconds = time.monotonic() - start
    if findings:
        raise Mismatch(message_of(min(findings, key=lambda each: each.is_backward), summary, seed))
    if summary.not_compared[LATE]:
        raise Unchecked(
            f"{summary.model} was not checked to its end; give it more "
            f"seconds.\n{summary.headline()}"
        )
    if summary.compared + summary.not_compared[REPEAT] <= summary.calls / 2:
        raise Unchecked(
            f"{summary.model} was not checked, as most calls could not be "
            f"compared.\n{summary.headline()}"
        )
    settings.current.report(summary.headline())
    return summary
