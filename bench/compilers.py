"""How many graphs each compiler is tested on, and how many of its results can be judged."""

import ctypes
import re
import subprocess
from pathlib import Path

from bindings import PR_SET_CHILD_SUBREAPER, cpu_seconds_of_children
from runner import Bench

DEV = Path(__file__).resolve().parents[1] / "dev"


def measure(bench: Bench, backend: str) -> str:
    before = cpu_seconds_of_children()
    graphs = comparisons = not_comparable = seed = 0
    findings: list[str] = []
    left = float(bench.seconds)
    # fuzz_ops stops at a finding, and a campaign would count the time of reducing it.
    while left >= 1:
        seed += 1
        limits = f"-seed={seed}", f"-max_total_time={left:.0f}"
        run = bench.fuzz(f"--backends={backend}", *limits, core=False)
        if run.stats is None:
            raise SystemExit(run.log[-2000:])
        left -= run.seconds
        findings += run.tokens
        graphs += run.stats["programs"] - run.stats["reruns"]
        comparisons += sum(op["comparisons"] for op in run.stats["operators"].values())
        not_comparable += sum(op["not_comparable"] for op in run.stats["operators"].values())
    rate = graphs / (cpu_seconds_of_children() - before)
    return (
        f"{graphs} graphs, {rate:.2f} a CPU-second with start-up; "
        f"{not_comparable / comparisons:.1%} not comparable; new findings: {findings or 'none'}"
    )


def compilers(bench: Bench) -> bool:
    """Distinct graphs a CPU-second on each compiler, for --seconds each. --only picks some."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for name in "torchscript", "compile", "compile_dynamic", "onnxruntime", "onnxruntime_direct":
        if not re.search(bench.only, name):
            continue
        python = bench.python()
        if name.startswith("onnxruntime"):
            python = subprocess.check_output([DEV, "python", "onnx"], text=True).strip()
        print(f"{name}: {measure(bench, f'{name}@{python}')}", flush=True)
    return True
