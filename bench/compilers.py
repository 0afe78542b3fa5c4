"""How many graphs each compiler is tested on, and how many of its results can be judged."""

import ctypes
import re
import subprocess
import tempfile
from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

from bindings import PR_SET_CHILD_SUBREAPER, cpu_seconds_of_children
from nnsmith_rate import TARGETS, Work, running_nnsmith
from runner import Bench

DEV = Path(__file__).resolve().parents[1] / "dev"
VALUES = r" (fill|seed|patch|values)=\S+"


@dataclass
class Fuzzing(Work):
    comparisons: int = 0
    not_comparable: int = 0
    findings: list[str] = field(default_factory=list)


def python_with(framework: str) -> str:
    return subprocess.check_output([DEV, "python", framework], text=True).strip()


def fuzz(bench: Bench, backend: str, seconds: int, seed: int) -> Fuzzing:
    done = Fuzzing()
    left = float(seconds)
    # fuzz_ops stops at a finding, and a campaign would count the time of reducing it.
    while left >= 1:
        seed += 100
        limits = f"-seed={seed}", f"-max_total_time={left:.0f}"
        with tempfile.NamedTemporaryFile("r") as record:
            flags = f"--backends={backend}", f"--record={record.name}"
            run = bench.fuzz(*flags, *limits, core=False)
            distinct = len(set(re.sub(VALUES, "", record.read()).split("\nend\n")))
        if run.stats is None:
            raise SystemExit(run.log[-2000:])
        left -= run.seconds
        done.findings += run.tokens
        done.graphs += min(distinct, run.stats["programs"] - run.stats["reruns"])
        for operator in run.stats["operators"].values():
            done.comparisons += operator["comparisons"]
            done.not_comparable += operator["not_comparable"]
    return done


def side_by_side(
    bench: Bench, name: str, python: str, seconds: int, seed: int
) -> tuple[Fuzzing, Work]:
    beside = (
        running_nnsmith(python_with("nnsmith"), name, seconds)
        if name in TARGETS
        else nullcontext(Work())
    )
    before = cpu_seconds_of_children()
    with beside as theirs:
        ours = fuzz(bench, f"{name}@{python}", seconds, seed)
    ours.cpu_seconds = cpu_seconds_of_children() - before - theirs.cpu_seconds
    return ours, theirs


def measure(bench: Bench, name: str, python: str) -> None:
    # What each does once on a machine: trying the known issues, and finding out what runs.
    doctor = [str(bench.bin / "opdrift"), "doctor", f"--backends={name}@{python}"]
    known = DEV.with_name("oracles") / "known/python.json"
    subprocess.check_output([*doctor, f"--known={known}"], env=bench.environment())
    side_by_side(bench, name, python, 1, 0)
    our_start, their_start = side_by_side(bench, name, python, 1, 0)
    for seed in range(1, bench.seeds + 1):
        ours, theirs = side_by_side(bench, name, python, bench.seconds, seed)
        rate = ours.rate_past(our_start)
        print(
            f"{name}: {ours.graphs} graphs, {rate:.2f} a CPU-second after start-up; "
            f"{ours.not_comparable / ours.comparisons:.1%} not comparable; "
            f"new findings: {ours.findings or 'none'}",
            flush=True,
        )
        if name in TARGETS:
            other = theirs.rate_past(their_start)
            print(
                f"  NNSmith: {theirs.graphs} graphs, {other:.2f} a CPU-second, "
                f"so opdrift does {rate / other:.2f} times as many",
                flush=True,
            )


def compilers(bench: Bench) -> bool:
    """Distinct graphs a CPU-second beside NNSmith, for --seconds a seed. --only picks compilers."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for name in "torchscript", "compile", "compile_dynamic", "onnxruntime", "onnxruntime_direct":
        if re.search(bench.only, name):
            is_onnx = name.startswith("onnxruntime")
            measure(bench, name, python_with("onnx") if is_onnx else bench.python())
    return True
