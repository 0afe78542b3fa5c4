"""Keeps a child running, and turns its death into a verdict."""

from __future__ import annotations

import re
import time
from typing import Any

from opdrift.errors import UsageError, describe
from opdrift.kernel.child import Child, Ended, InProcess, may_fork
from opdrift.kernel.plan import Plan
from opdrift.kernel.subject import Subject
from opdrift.kernel.verdict import Fault, Kind, Phase, Status, Verdict

# The first call may compile, and so may any with another dtype.
FIRST_CALL_FACTOR = 4
HANG_SECONDS = 15.0


def evidence_of(ended: Ended, limit: float) -> str:
    where = "Its backward pass" if ended.phase is Phase.BACKWARD else "It"
    if ended.status is None:
        return f"{where} did not return within {limit:.3g} s."
    frames = re.findall(r"^  File .*", ended.output, re.MULTILINE)
    theirs = [
        frame
        for frame in frames
        if not re.search(
            r"/(opdrift|torch|triton|python[\d.]+/\w+\.py)", frame.replace("/site-packages", "")
        )
    ]
    said = ended.output.split("Fatal Python error")[0].strip().splitlines()[-5:]
    hint = (
        " Each tensor is followed by memory that cannot be touched." if ended.status == -11 else ""
    )
    return "\n".join([f"{where} {ended}.{hint}", *theirs[:3], *(f"  {line}" for line in said)])


class Supervisor:
    def __init__(
        self, subject: Subject, isolate: bool, hang_seconds: float | None, home: dict[str, Any]
    ) -> None:
        self.subject = subject
        self.isolate = isolate
        self.is_limit_given = hang_seconds is not None
        self.hang_seconds = hang_seconds or HANG_SECONDS
        self.first_call_seconds = 0.0
        self.example_seconds = 1e-3
        self.pickled: bytes | None = None
        self.child: Child | InProcess | None = None
        self.notes: list[str] = []
        try:
            if isolate and not may_fork(subject):
                from opdrift.kernel import transport

                self.pickled = transport.dumps(subject, home)
                self.child = Child(subject, None, self.pickled)
                self.child.ask(0, "start")
        except Exception as error:
            self.close()
            reason = (
                error.output.strip().splitlines()[-1:]
                if isinstance(error, Ended)
                else [describe(error)]
            )
            self.notes.append(
                "The kernel ran in the caller's process, as it cannot be sent to another: "
                f"{''.join(reason)}"
            )
            self.isolate = False
        try:
            self.child = self.child or self.started(None)
            self.plan: Plan = self.child.ask(0, "infer")
        except BaseException as error:
            self.close()
            if isinstance(error, Ended):
                raise self.error_of(error) from None
            raise

    def started(self, plan: Plan | None) -> Child | InProcess:
        return (
            Child(self.subject, plan, self.pickled)
            if self.isolate
            else InProcess(self.subject, plan)
        )

    def close(self) -> None:
        if self.child is not None:
            self.child.close()
        self.child = None

    @staticmethod
    def error_of(ended: Ended) -> Exception:
        if ended.phase is Phase.REFERENCE:
            return UsageError(f"`like` {ended} on the example.\n{ended.output[-1000:]}")
        return RuntimeError(f"opdrift's own process {ended}.\n{ended.output}")

    def ask(self, limit: float, method: str, *arguments: Any) -> Any:
        """A death gives a verdict in place of the answer."""
        is_new = self.child is None
        self.child = self.child or self.started(self.plan)
        try:
            return self.child.ask(limit + is_new * 2 * self.first_call_seconds, method, *arguments)
        except Ended as ended:
            self.close()
            # A kernel that has damaged the heap may take anything down, later on.
            is_signal = ended.status is not None and ended.status < 0 and ended.status != -9
            if ended.phase is Phase.REFERENCE and not is_signal:
                return Verdict(Status.REFUSED, f"it {ended}")
            if ended.phase is Phase.OURS and not is_signal:
                raise self.error_of(ended) from None
            if ended.phase is Phase.REFERENCE and is_new:
                return Verdict(Status.REFUSED, f"it {ended}")
            if ended.phase is Phase.REFERENCE:
                return self.ask(limit, method, *arguments)
            kind = Kind.HANG if ended.status is None else Kind.CRASH
            fault = Fault(
                kind, evidence_of(ended, limit), in_backward=ended.phase is Phase.BACKWARD
            )
            return Verdict(Status.FAILED, fault=fault)

    def try_example(self) -> Verdict:
        start = time.monotonic()
        reply = self.ask(
            self.hang_seconds * (1 if self.is_limit_given else FIRST_CALL_FACTOR), "try_example"
        )
        if isinstance(reply, Verdict):
            return reply
        self.plan, verdict = reply
        self.example_seconds = max(verdict.seconds, self.example_seconds)
        self.first_call_seconds = time.monotonic() - start
        if not self.is_limit_given:
            self.hang_seconds = max(self.hang_seconds, 10 * self.first_call_seconds)
        assert isinstance(verdict, Verdict)
        return verdict

    def try_call(
        self, call: dict[str, Any], repeats: bool, expected_seconds: float | None = None
    ) -> Verdict:
        """Once a hang has been seen, a smaller call gets less time to show the same."""
        limit = (
            self.hang_seconds
            if expected_seconds is None
            else min(self.hang_seconds, 0.5 + 20 * expected_seconds)
        )
        verdict: Verdict = self.ask(limit, "try_call", call, repeats)
        # A device that has failed stays so.
        if verdict.fault is not None and verdict.fault.kind is Kind.CRASH:
            self.close()
        return verdict

    def fails_afresh(self, call: dict[str, Any]) -> bool:
        self.close()
        return any(self.try_call(call, repeats=True).fault for _ in range(3))
