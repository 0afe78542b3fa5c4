"""Draws calls until one fails or the time is up, and then makes that one small."""

from __future__ import annotations

import enum
import itertools
import json
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from opdrift import engine
from opdrift.errors import UsageError
from opdrift.kernel.store import Store
from opdrift.kernel.summary import Summary
from opdrift.kernel.supervisor import Supervisor
from opdrift.kernel.verdict import Fault, Kind, Status, Verdict

Drawn = dict[str, Any]
SEARCHES = itertools.count()
# A smaller call must still be wrong by so many allowances, so that it does not look like rounding.
CLEAR_DISTANCE = 3


class Outcome(enum.IntEnum):
    """As in fuzz/kernel/shrink.h."""

    FAILS = 0
    PASSES = 1
    UNKNOWN = 2
    OUT_OF_TIME = 3


@dataclass
class Failure:
    fault: Fault
    call: Drawn | None  # None for the example itself.
    needs: list[str] | None = None  # None if there was no time to learn them.
    remarks: list[str] = field(default_factory=list)


class Search:
    def __init__(
        self,
        supervisor: Supervisor,
        summary: Summary,
        store: Store,
        seconds: float,
        calls: int | None,
    ) -> None:
        self.supervisor = supervisor
        self.summary = summary
        self.store = store
        self.seconds = seconds
        self.calls = calls
        self.repeats = True  # Whether the fault in hand needs more than one run of the kernel.
        self.id = next(SEARCHES)
        self.names = [size.name for size in supervisor.plan.sizes]
        self.fastest = supervisor.example_seconds
        self.ask(
            "open", signature=supervisor.plan.signature(), seed=summary.seed, seconds=self.fastest
        )

    def ask(self, what: str, **request: Any) -> Any:
        return engine.ask(what, search=self.id, **request)

    def close(self) -> None:
        self.ask("close")

    def count(self, call: Drawn, verdict: Verdict) -> None:
        self.summary.count(verdict, call["dtype"], dict(zip(self.names, call["sizes"])))

    def kept_calls(self) -> Iterator[Drawn]:
        for path in self.store.files():
            try:
                call = self.ask("repair", call=json.loads(path.read_bytes()))
            except (OSError, ValueError) as error:
                self.summary.notes.append(f"{path} was not tried: {error}")
                continue
            if call is not None:
                yield call

    def failures(self) -> Iterator[tuple[Drawn, Fault]]:
        """The time that the caller spends on each does not count."""
        for call in self.kept_calls():
            self.count(call, verdict := self.supervisor.try_call(call, repeats=True))
            if verdict.fault is not None:
                yield call, verdict.fault
        left = self.seconds
        for number in itertools.count():
            if left <= 0 or number == self.calls:
                return
            start = time.monotonic()
            # One call in eight may be slow, or a slow kernel would never see large sizes.
            allowed = min(left / 4 if number % 8 == 7 else self.seconds / 100, 5)
            call = self.ask(
                "draw", seconds=max(allowed, 4 * self.fastest) if self.calls is None else 1e9
            )
            verdict = self.supervisor.try_call(call, repeats=number % 4 == 0)
            is_compared = verdict.status is Status.COMPARED
            self.ask("observe", compared=is_compared, seconds=verdict.seconds)
            self.fastest = min(self.fastest, verdict.seconds) if is_compared else self.fastest
            self.count(call, verdict)
            left -= time.monotonic() - start
            if verdict.fault is not None:
                yield call, verdict.fault

    def retry(self, call: Drawn, kind: Kind) -> Verdict:
        expected = self.ask("predict", sizes=call["sizes"]) if kind is Kind.HANG else None
        return self.supervisor.try_call(call, self.repeats, expected)

    def explore(self, what: str, failure: Failure, seconds: float) -> tuple[Any, bool]:
        """Lets the engine try calls. Returns its answer, and whether it had the time it needed."""
        deadline = time.monotonic() + seconds
        kind, least = failure.fault.kind, min(failure.fault.distance, CLEAR_DISTANCE)
        raised: list[BaseException] = []
        is_late = False

        def outcome_of(call: Drawn) -> Outcome:
            nonlocal is_late
            is_late = time.monotonic() > deadline or bool(raised)
            if is_late:
                return Outcome.OUT_OF_TIME
            if what == "needs" and self.ask("predict", sizes=call["sizes"]) > seconds / 4:
                return Outcome.UNKNOWN
            verdict = self.retry(call, kind)
            if verdict.fault is None:
                return Outcome.PASSES if verdict.status is Status.COMPARED else Outcome.UNKNOWN
            if what == "needs":
                return Outcome.FAILS
            # A wrong result is the plainer form of a fault that first showed in a gradient.
            is_plainer = (failure.fault.kind, verdict.fault.kind) == (Kind.GRADIENT, Kind.OUTPUT)
            is_same = verdict.fault.kind is failure.fault.kind
            if not (is_same or is_plainer) or verdict.fault.distance < least:
                return Outcome.UNKNOWN
            failure.fault = verdict.fault
            return Outcome.FAILS

        def callback(text: bytes) -> int:
            # An exception, such as that of Ctrl-C, cannot pass through the engine.
            try:
                return outcome_of(json.loads(text))
            except BaseException as error:
                raised.append(error)
                return Outcome.OUT_OF_TIME

        answer = self.ask(what, call=failure.call, callback=callback)
        if raised:
            raise raised[0]
        return answer, not is_late

    def investigate(self, call: Drawn, fault: Fault) -> Failure:
        failure = Failure(fault, call)
        self.repeats = (
            fault.kind is not Kind.HANG and not self.supervisor.try_call(call, False).fault
        )
        seconds = min(max(self.seconds, 10), 60)
        failure.call, is_minimal = self.explore("shrink", failure, seconds)
        if not is_minimal:
            failure.remarks.append("There was no time to make the call any smaller.")
        needs, is_whole = self.explore("needs", failure, seconds / 2)
        failure.needs = needs if is_whole or needs else None
        if self.repeats and fault.in_backward:
            failure.needs = [*needs, "another call comes before the backward pass"]
        assert failure.call is not None
        if fault.kind is not Kind.HANG and not self.supervisor.fails_afresh(failure.call):
            failure.remarks.append(
                "This call did not fail in a new process, so the fault depends on chance "
                "or on earlier calls."
            )
        try:
            failure.remarks.append(
                f"The call is kept in {self.store.keep(failure.call)}, to be tried first."
            )
        except OSError as error:
            failure.remarks.append(f"The call could not be kept: {error}")
        return failure

    def run(self, keeps_going: bool) -> list[Failure]:
        """The first failure, or the first of each kind."""
        found: dict[Kind, Failure] = {}
        try:
            for call, fault in self.failures():
                if fault.kind not in found:
                    found[fault.kind] = self.investigate(call, fault)
                    if not keeps_going:
                        break
                    print(f"opdrift: {self.summary.kernel} {fault.kind.value}", file=sys.stderr)
        except KeyboardInterrupt:
            if not keeps_going:
                raise
            self.supervisor.close()
        return list(found.values())

    def like_the_example(self, fault: Fault) -> Failure:
        """The example has failed. A call from a recipe can be made smaller, and its cannot."""
        call = self.ask("repair", call=None)
        if call is not None:
            found = self.retry(call, fault.kind).fault
            if found is not None:
                return self.investigate(call, found)
        try:
            return self.investigate(*next(self.failures()))
        except (StopIteration, UsageError):
            return Failure(fault, None)
