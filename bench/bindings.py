"""What the backend torch costs, beside the linked LibTorch."""

import contextlib
import ctypes
import os
import resource
import statistics

from runner import Bench

PROGRAMS = 15000
PR_SET_CHILD_SUBREAPER = 36


def cpu_seconds_of_children() -> float:
    # A worker outlives fuzz_ops for a moment, and counts only once it has been waited for.
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def rate_of(bench: Bench, backend: str, seed: int) -> float:
    """Programs a CPU-second, in all processes, without their start-up."""

    def measure(runs: int) -> tuple[float, int]:
        before = cpu_seconds_of_children()
        run = bench.fuzz(f"--backends={backend}", f"-seed={seed}", f"-runs={runs}")
        if run.tokens:
            raise SystemExit(run.log[run.log.rfind("\nFinding") :])
        return cpu_seconds_of_children() - before, run.stats["programs"]

    start_up, _ = measure(0)
    seconds, programs = measure(PROGRAMS)
    return programs / (seconds - start_up)


def bindings(bench: Bench) -> bool:
    """Judged programs a CPU-second on the backend torch, counting both processes, and on cpu."""
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    backend = f"torch@{bench.python()}"
    shares = []
    for seed in range(1, bench.seeds + 1):
        linked, python = rate_of(bench, "cpu", seed), rate_of(bench, backend, seed)
        shares.append(python / linked)
        print(f"Seed {seed}: cpu {linked:.0f} a CPU-second, torch {python:.0f}", flush=True)
    print(f"In the median, torch runs {statistics.median(shares):.2f} times as many as cpu.")
    return True
