"""How many graphs NNSmith tests for each CPU-second, on another core while opdrift runs."""

import os
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

# For each backend of ours, NNSmith's kind of model and its own name for that compiler.
TARGETS = {
    "torchscript": ("torch", "torchjit"),
    "onnxruntime": ("onnx", "onnxruntime"),
    "onnxruntime_direct": ("onnx", "onnxruntime"),
}


@dataclass
class Work:
    graphs: int = 0
    cpu_seconds: float = 0

    def rate_past(self, start_up: "Work") -> float:
        return (self.graphs - start_up.graphs) / (self.cpu_seconds - start_up.cpu_seconds)


@contextmanager
def running_nnsmith(python: str, backend: str, seconds: int) -> Iterator[Work]:
    """The work is filled in at the end of the block."""
    model, compiler = TARGETS[backend]
    options = f"fuzz.time={seconds}s", f"model.type={model}", f"backend.type={compiler}"
    work = Work()
    with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "w+") as log:
        process = subprocess.Popen(
            [python, Path(__file__).with_name("run_nnsmith.py"), "fuzz.root=out", *options],
            cwd=folder,
            env={**os.environ, "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
            stdout=log,
            stderr=log,
        )
        try:
            yield work
        finally:
            _, process.returncode, usage = os.wait4(process.pid, 0)
        log.seek(0)
        text = log.read()
    # It has a line for each graph. A crash of the compiler may end it before it gives a total.
    work.graphs, work.cpu_seconds = text.count("Timing: gen"), usage.ru_utime + usage.ru_stime
    if not work.graphs:
        raise SystemExit(f"NNSmith tested nothing:\n{text[-2000:]}")
