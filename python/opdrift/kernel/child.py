"""Runs a session in another process, so that a kernel that crashes or hangs ends only that."""

from __future__ import annotations

import contextlib
import ctypes
import faulthandler
import mmap
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
import warnings
from multiprocessing.connection import Connection, Pipe
from typing import Any, Callable

import torch

from opdrift.errors import UsageError
from opdrift.kernel.plan import Plan
from opdrift.kernel.session import Session
from opdrift.kernel.subject import Subject
from opdrift.kernel.verdict import Phase

# For the reference, and for our own work.
PATIENCE_SECONDS = 300.0
TICK_SECONDS = 0.05
PR_SET_PDEATHSIG = 1


class Ended(Exception):
    """The process is gone. It hung if there is no status."""

    def __init__(self, phase: Phase, status: int | None, output: str) -> None:
        super().__init__(phase, status, output)
        self.phase = phase
        self.status = status
        self.output = output

    def __str__(self) -> str:
        if self.status is None:
            return "did not finish"
        if self.status < 0:
            return f"died of {signal.Signals(-self.status).name}"
        return f"ended the process with status {self.status}"


def serve(
    connection: Connection, shared: int, load: Callable[[], tuple[Subject, Plan | None]]
) -> None:
    place = mmap.mmap(shared, 2)

    def enter(phase: Phase) -> None:
        place[:] = bytes([phase, (place[1] + 1) % 256])

    torch.set_num_threads(1)
    session = Session(*load(), enter)
    session.sets_threads = True
    with session.scope():
        while True:
            method, arguments = connection.recv()
            try:
                connection.send(getattr(session, method)(*arguments))
            except UsageError as error:
                connection.send(error)


def live(connection: Connection, shared: int, output: int, load: Callable[[], Any]) -> None:
    """The child's whole life. It runs none of the parent's handlers, at a signal or at exit."""

    def work() -> None:
        status = 1
        try:
            serve(connection, shared, load)
        except SystemExit as request:
            status = request.code if isinstance(request.code, int) else 1
        except BaseException:
            os.write(output, traceback.format_exc().encode())
        finally:
            os._exit(status)

    try:
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        os.dup2(output, 2)
        faulthandler.enable(output, all_threads=False)
        # The thread that forked may own a pool of OpenMP threads, which the child does not have.
        threading.stack_size(64 << 20)
        thread = threading.Thread(target=work)
        thread.start()
        thread.join()
    finally:
        os._exit(1)


def may_fork(subject: Subject) -> bool:
    """A device's driver does not survive it, and nor do the threads that autograd has for one."""
    kinds = ("cuda", "xpu", torch._C._get_privateuse1_backend_name())
    modules = [getattr(torch, kind) for kind in kinds if hasattr(torch, kind)]
    return subject.device.type == "cpu" and not any(each.device_count() for each in modules)


class Child:
    def __init__(self, subject: Subject, plan: Plan | None, pickled: bytes | None) -> None:
        self.connection, theirs = Pipe()
        self.output = tempfile.TemporaryFile()  # noqa: SIM115
        phase_file = tempfile.TemporaryFile()  # noqa: SIM115
        shared = phase_file.fileno()
        os.ftruncate(shared, 2)
        self.place = mmap.mmap(shared, 2)
        self.status: int | None = None
        files = (theirs.fileno(), shared, self.output.fileno())
        if pickled is None:
            with warnings.catch_warnings():
                # Python warns of other threads, which the child has no use for.
                warnings.simplefilter("ignore", DeprecationWarning)
                self.pid = os.fork()
            if self.pid == 0:
                live(theirs, shared, files[2], lambda: (subject, plan))
        else:
            command = [sys.executable, "-m", __name__, *map(str, files)]
            environment = {**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)}
            self.process = subprocess.Popen(command, pass_fds=files, env=environment)
            self.pid = self.process.pid
        theirs.close()
        phase_file.close()
        if pickled is not None:
            with contextlib.suppress(OSError):
                self.connection.send((pickled, plan))

    def has_ended(self, waits: bool = False) -> bool:
        if self.status is None:
            pid, status = os.waitpid(self.pid, 0 if waits else os.WNOHANG)
            self.status = os.waitstatus_to_exitcode(status) if pid else None
        return self.status is not None

    def close(self) -> None:
        if not self.has_ended():
            os.kill(self.pid, signal.SIGKILL)
            self.has_ended(waits=True)
        self.connection.close()
        self.output.close()

    def ended(self, has_hung: bool) -> Ended:
        self.has_ended(waits=not has_hung)
        self.output.seek(max(self.output.seek(0, os.SEEK_END) - 8000, 0))
        text = self.output.read().decode(errors="replace")
        return Ended(Phase(self.place[0]), None if has_hung else self.status, text)

    def ask(self, hang_seconds: float, method: str, *arguments: Any) -> Any:
        """Calls a method of the session. Raises Ended."""
        try:
            self.connection.send((method, arguments))
            # Counted in ticks, so that the time of a suspended process does not count.
            seen, waited = self.place[:], 0.0
            while not self.connection.poll(TICK_SECONDS):
                waited = waited + TICK_SECONDS if self.place[:] == seen else 0
                seen = self.place[:]
                if self.has_ended():
                    raise self.ended(has_hung=False)
                if waited > (hang_seconds if seen[0] >= Phase.FORWARD else PATIENCE_SECONDS):
                    raise self.ended(has_hung=True)
            reply = self.connection.recv()
        except (EOFError, ConnectionError):
            raise self.ended(has_hung=False) from None
        if isinstance(reply, UsageError):
            raise reply
        return reply


class InProcess:
    """Stands in for a child, so that a debugger can stop in the kernel."""

    def __init__(self, subject: Subject, plan: Plan | None) -> None:
        self.session = Session(subject, plan, lambda _: None)

    def ask(self, hang_seconds: float, method: str, *arguments: Any) -> Any:
        with self.session.scope():
            return getattr(self.session, method)(*arguments)

    def close(self) -> None:
        pass


if __name__ == "__main__":
    from opdrift.kernel import transport

    pipe, phase_file, output_file = map(int, sys.argv[1:])
    parent = Connection(pipe)

    def receive() -> tuple[Subject, Plan | None]:
        pickled, plan = parent.recv()
        return transport.loads(pickled), plan

    live(parent, phase_file, output_file, receive)
