"""Answers opdrift's requests, one at a time."""

from __future__ import annotations

import gc
import json
import os
import shutil
import subprocess
import warnings
from typing import Any

from . import startup
from .adapter import Adapter
from .channel import Channel
from .compiled import FunctionRunner, FxRunner
from .eager import EagerRunner
from .errors import Errors, causes_of, failure_of
from .exported import OnnxRunner
from .foreign import ForeignRunner
from .runner import Runner
from .scratch import claim_folder

RUNNERS: dict[str, type[Runner]] = {
    "calls": EagerRunner,
    "function": FunctionRunner,
    "fx": FxRunner,
    "onnx": OnnxRunner,
    "program": ForeignRunner,
}


def set_environment() -> None:
    warnings.simplefilter("ignore")
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "TORCHINDUCTOR_COMPILE_THREADS"):
        os.environ.setdefault(variable, "1")
    # With these, torch.compile and TorchScript would run in eager mode and say nothing.
    for variable in ("TORCHDYNAMO_DISABLE", "TORCH_COMPILE_DISABLE", "PYTORCH_JIT"):
        os.environ.pop(variable, None)


class Server:
    def __init__(self, channel: Channel) -> None:
        self.channel = channel
        self.runner: Runner
        self.folder = ""
        self.last_program = ""

    def open(self, spec: dict[str, Any]) -> Runner:
        adapter = Adapter(spec)
        return RUNNERS[adapter.takes](adapter, self.channel)

    def start(self, spec: dict[str, Any]) -> None:
        self.folder = claim_folder()
        # Else each program would stay in the user's own cache for good.
        os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", os.path.join(self.folder, "inductor"))
        try:
            self.runner = self.open(spec)
            self.runner.folder = self.folder
            startup.start(self.runner.adapter)
            gc.freeze()  # Or each collection would go through all that the framework imported.
            gc.enable()
            gc.set_threshold(20000)  # A compiler makes many short-lived objects.
        except Exception as error:
            cause = causes_of(error)[-1]
            advice = "; install it with pip" if isinstance(cause, ModuleNotFoundError) else ""
            self.channel.send(problem=(str(cause) or type(cause).__name__) + advice)
        else:
            self.channel.send()

    def run(self, request: dict[str, Any], data: memoryview) -> None:
        # The values come apart, so two programs that compile to the same thing are equal.
        key = json.dumps(request["program"]) if self.runner.adapter.compiles_slowly else ""
        if request["anew"] or not key or key != self.last_program:
            self.runner.forget()
        self.last_program = key
        self.channel.errors = Errors.REPORTED
        try:
            self.runner.run(self.runner.read(request["program"]), data, request["witness"])
        except Exception as error:
            self.last_program = ""
            if self.runner.adapter.takes != "calls":
                self.channel.discard()  # Half of a stage means nothing.
            self.channel.send(
                failure=failure_of(error, self.channel.errors, self.runner.adapter.path)
            )
        else:
            self.channel.send()

    def observe(self, request: dict[str, Any], data: memoryview) -> None:
        # It imports torch, which not every backend has.
        from .generic import Experiment

        self.last_program = ""
        try:
            observed = Experiment(self.runner, request, data).observe()
        except Exception as error:
            self.channel.discard()
            self.channel.send(
                failure=failure_of(error, self.channel.errors, self.runner.adapter.path)
            )
        else:
            self.channel.send(observed=observed)

    def answer(self, request: dict[str, Any], data: memoryview) -> None:
        if "run" in request:
            self.run(request["run"], data)
        elif "observe" in request:
            self.observe(request["observe"], data)
        elif "start" in request:
            self.start(request["start"])
        elif "describe" in request:
            self.channel.send(**startup.describe(request["describe"]))
        elif request["program"] is None:
            self.channel.send(compiling=self.open(request["reproduce"]).compiling_lines("xs", ""))
        else:
            runner = self.open(request["reproduce"])
            program, stage = runner.read(request["program"]), request["stage"]
            compiling, running = runner.reproducer(program, stage)
            self.channel.send(compiling=compiling, running=running)


def take_children_along() -> subprocess.Popen[bytes]:
    """A worker is killed without warning, and a compiler that hangs would run on for ever."""
    closed_at_death, _ = os.pipe()
    command = ["/bin/sh", "-c", f"read -r _; kill -s KILL -- -{os.getpid()}"]
    return subprocess.Popen(command, stdin=closed_at_death)


def serve(descriptor: int, place: int) -> None:
    set_environment()
    gc.disable()  # Until it has started, as imports leave little to collect.
    _watcher = take_children_along()
    server = Server(Channel(descriptor, place))
    while message := server.channel.receive():
        server.answer(json.loads(message[0]), message[1])
    shutil.rmtree(server.folder, ignore_errors=True)
