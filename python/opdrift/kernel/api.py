"""opdrift.check."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Mapping, Sequence
from typing import Any, Callable, cast

import torch

from opdrift import engine, settings
from opdrift.errors import Mismatch, Unchecked, UsageError
from opdrift.kernel.message import message_of
from opdrift.kernel.plan import Gradients
from opdrift.kernel.search import Failure, Search
from opdrift.kernel.spelling import Spelling, name_of
from opdrift.kernel.store import Store
from opdrift.kernel.subject import Overrides, Subject
from opdrift.kernel.summary import Summary
from opdrift.kernel.supervisor import Supervisor
from opdrift.kernel.verdict import Fault, Kind, Status


def as_function(name: str, given: Any) -> Callable[..., Any]:
    if isinstance(given, type) and issubclass(given, torch.autograd.Function):
        given = cast(Any, given).apply
    if type(given).__module__.startswith("triton."):
        raise UsageError(f"{name} is a Triton kernel; give the function that launches it")
    if not callable(given):
        raise UsageError(
            f"{name} must be callable, and is a {type(given).__name__}; give the function, "
            "not its result"
        )
    function: Callable[..., Any] = given
    return function


def check_overrides(subject: Subject) -> None:
    if not subject.operands:
        raise UsageError("give the arguments of one valid call, with a tensor among them")
    if any(each.example.is_meta for each in subject.operands):
        raise UsageError("the example must have values, and a meta tensor has none")
    dtypes, sizes = subject.overrides.dtypes, subject.overrides.sizes
    if dtypes is not None and not (
        isinstance(dtypes, Sequence) and all(d in engine.FLOATS for d in dtypes)
    ):
        raise UsageError(f"dtypes must be a list out of {list(engine.FLOATS)}")
    if not isinstance(subject.overrides.values, Mapping):
        raise UsageError('values must give a range for each name, as in values={"x": (0, 1)}')
    if not isinstance(sizes, bool) and not (
        isinstance(sizes, Mapping)
        and all(isinstance(each, Sequence) and 0 < len(each) <= 1 << 16 for each in sizes.values())
        and all(type(size) is int and size > 0 for each in sizes.values() for size in each)
    ):
        raise UsageError(
            "sizes must be False, or list what a size of the example may become, as in "
            "sizes={64: [32, 64, 128]}"
        )


def store_for(subject: Subject, title: str, spelling: Spelling) -> Store:
    kernel = subject.kernel
    home = getattr(kernel, "__qualname__", title) if title != "the kernel" else spelling.function
    types = [(each.example.dim(), each.example.is_floating_point()) for each in subject.operands]
    return Store(title, f"{home} {types}")


def failures_of(
    supervisor: Supervisor, summary: Summary, store: Store, seconds: float, calls: int | None
) -> list[Failure]:
    verdict = supervisor.try_example()
    plan = supervisor.plan
    summary.notes += [*supervisor.notes, *plan.notes]
    if verdict.status is Status.REFUSED:
        raise UsageError(f"`like` refuses the example: {verdict.reason}")
    if verdict.status is Status.DECLINED:
        if supervisor.subject.like is None:
            raise UsageError(f"the kernel refuses the example:\n{verdict.reason}")
        return [
            Failure(
                Fault(
                    Kind.ERROR, f"`like` takes this call, and the kernel raises:\n{verdict.reason}"
                ),
                None,
            )
        ]
    if verdict.status is Status.NOT_COMPARABLE and not plan.result_ranks:
        raise Unchecked(f"{summary.kernel} was not checked: {verdict.reason}")
    summary.count(
        verdict, engine.name_of(plan.dtypes[0]), {each.name: each.example for each in plan.sizes}
    )
    lacks_gradients = (
        verdict.fault and verdict.fault.kind is Kind.GRADIENT and plan.gradients is Gradients.NONE
    )
    if seconds == 0 or lacks_gradients:
        return [Failure(verdict.fault, None)] if verdict.fault else []
    with contextlib.closing(Search(supervisor, summary, store, seconds, calls)) as search:
        if verdict.fault is not None:
            return [search.like_the_example(verdict.fault)]
        return search.run(settings.current.keeps_going)


def check(
    kernel: Callable[..., Any],
    *examples: Any,
    like: Callable[..., Any] | None = None,
    seconds: float = 10,
    seed: int | None = None,
    calls: int | None = None,
    kwargs: Mapping[str, Any] | None = None,
    sizes: Mapping[int, Sequence[int]] | bool = True,
    dtypes: Sequence[torch.dtype] | None = None,
    layouts: bool = True,
    values: Mapping[Any, tuple[float, float]] | None = None,
    extremes: bool = True,
    non_finite: bool | None = None,
    gradients: bool | None = None,
    cotangents: Sequence[torch.Tensor | None] = (),
    parameters: Mapping[str, torch.Tensor] | None = None,
    hang_seconds: float | None = None,
    isolate: bool = True,
    **keywords: Any,
) -> Summary:
    """Compares `kernel` with `like` in float64, on many calls that resemble the example.

    Args:
        kernel: A function, a module, an operator or an `autograd.Function`.
        examples: The arguments of one valid call. Any keyword that is not listed here is one too.
        like: The same computation in plain torch. With none, the kernel is compared with itself.
        seconds: How long to search. 0 judges the example alone.
        seed: Seeds the search.
        calls: Ends the search after so many calls, which then depend on the seed alone.
        kwargs: Keyword arguments of the call whose names are taken here.
        sizes: What a size of the example may become, as in `{64: [32, 128]}`. False keeps them all.
        dtypes: The float types to try, besides the example's.
        layouts: False keeps every tensor contiguous.
        values: The range of an argument, by name or position, as in `{"p": (0, 1)}`.
        extremes: False leaves out very large and very small values.
        non_finite: Whether to draw NaN and infinities. By default, only if the example has some.
        gradients: True demands one for every float argument, and False checks none.
        cotangents: The gradient of each result, for the example.
        parameters: Values for a module's parameters, for the example.
        hang_seconds: How long one call may take.
        isolate: False runs the kernel in this process, where a debugger can stop in it.

    Raises:
        Mismatch: The kernel is wrong, crashes or hangs.
        Unchecked: Nearly nothing could be compared.
        UsageError: The example or a keyword is not valid.
    """
    __tracebackhide__ = True
    start = time.monotonic()
    spelling = Spelling.of(sys._getframe(1))
    overrides = Overrides(
        sizes,
        dtypes,
        layouts,
        values or {},
        extremes,
        non_finite,
        gradients,
        cotangents,
        parameters or {},
    )
    reference = None if like is None else as_function("like", like)
    subject = Subject(
        as_function("the kernel", kernel),
        reference,
        examples,
        {**(kwargs or {}), **keywords},
        overrides,
    )
    check_overrides(subject)
    seconds = settings.seconds_for(seconds)
    if hang_seconds is not None:
        settings.check_seconds("hang_seconds", hang_seconds)
    if calls is not None and (type(calls) is not int or calls < 1):
        raise UsageError(f"calls must be a whole number from 1 up, and is {calls!r}")
    title = name_of(subject.kernel)
    summary = Summary(title, settings.seed_for(seed))
    with contextlib.closing(
        Supervisor(subject, isolate, hang_seconds, spelling.home)
    ) as supervisor:
        failures = failures_of(
            supervisor, summary, store_for(subject, title, spelling), seconds, calls
        )
        given = {"kernel": kernel, "like": like}
        messages = [message_of(title, each, supervisor, spelling, given) for each in failures]
    summary.seconds = time.monotonic() - start
    if messages:
        raise Mismatch(
            "\n\n".join(messages)
            + f"\nIt was found with seed={summary.seed}, in {summary.calls} calls." * (seconds > 0)
        )
    if seconds > 0:
        shortfall = summary.shortfall()
    else:
        shortfall = None if summary.compared else "the example is not comparable"
    if shortfall is not None:
        raise Unchecked(f"{title} was not checked: {shortfall}.\n{summary}")
    settings.current.report(summary)
    return summary
