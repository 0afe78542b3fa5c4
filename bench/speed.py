"""What a judged program costs, beside bare LibTorch and a loop in Python."""

import json
import statistics
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from bindings import bindings
from breadth import speed_over_all
from python_module import check_speed
from runner import Bench

PROGRAMS = 30000
TURNS = 5
STAGES = ("mutate", "parse", "run", "reference", "judge", "engine")


@dataclass(frozen=True)
class Cost:
    """CPU-microseconds for each program."""

    ours: float
    stages: dict[str, float]
    bare_inputs: float
    bare_kernels: float
    elements: float

    @property
    def bare(self) -> float:
        return self.bare_inputs + self.bare_kernels


def cost_of(bench: Bench, programs: int, seed: int, *flags: str) -> Cost:
    """Each side's quickest of several turns, as a shared machine's speed comes and goes."""
    flags = ("--backends=cpu", f"-seed={seed}", *flags)
    start_ups, runs, bares = [], [], []
    with tempfile.NamedTemporaryFile() as record:
        # The seed gives the same programs each time, so the timed runs need not write them out.
        recorded = bench.fuzz(*flags, f"--record={record.name}", f"-runs={programs}")
        if recorded.tokens:
            raise SystemExit(recorded.log[recorded.log.rfind("\nFinding") :])
        for _ in range(TURNS):
            start_ups.append(bench.fuzz(*flags, "-runs=0").cpu_seconds)
            runs.append(bench.fuzz(*flags, f"-runs={programs}"))
            output = subprocess.check_output([bench.bin / "bare_libtorch", record.name])
            bares.append(json.loads(output))
    run = min(runs, key=lambda each: each.cpu_seconds)
    bare = min(bares, key=lambda each: each["inputs"] + each["kernels"])
    count = run.stats["programs"]
    if run.stats["operators"] != recorded.stats["operators"] or bare["programs"] != count:
        raise SystemExit("opdrift and bare LibTorch did not run the same programs")
    ours = (run.cpu_seconds - min(start_ups)) / count * 1e6
    seconds = run.stats["seconds"]
    stages = {name: ours * seconds[name] / sum(seconds.values()) for name in STAGES}
    inputs, kernels = bare["inputs"] / count * 1e6, bare["kernels"] / count * 1e6
    return Cost(ours, stages, inputs, kernels, bare["elements"] / count)


def show(cost: Cost) -> None:
    print(f"  {cost.elements:.0f} elements in the mean program")
    print(f"  opdrift, judged  {1e6 / cost.ours:7.0f} a CPU-second  {cost.ours:6.0f} us")
    print("   ", ", ".join(f"{name} {us:.0f}" for name, us in cost.stages.items()))
    print(f"  bare LibTorch    {1e6 / cost.bare:7.0f} a CPU-second  {cost.bare:6.0f} us")
    print(f"    making the inputs {cost.bare_inputs:.0f}, kernels {cost.bare_kernels:.0f}")
    print(f"  opdrift costs {cost.ours / cost.bare:.2f} times bare LibTorch", flush=True)


def speed(bench: Bench) -> bool:
    """Judged programs a CPU-second, beside the same ones on bare LibTorch and a Python loop."""
    loop = [bench.python(), str(Path(__file__).with_name("python_loop.py")), "4"]
    over_bare, over_python, when_large = [], [], []
    for seed in range(1, bench.seeds + 1):
        print(f"Seed {seed}, {PROGRAMS} programs of --ops=core:")
        python = float(subprocess.check_output(loop))
        show(cost := cost_of(bench, PROGRAMS, seed))
        print(f"  Python loop      {python:7.0f} a CPU-second  {1e6 / python:6.0f} us")
        over_bare.append(cost.ours / cost.bare)
        over_python.append(1e6 / cost.ours / python)
        print(f"Seed {seed}, with tensors ten times the usual size:")
        show(large := cost_of(bench, PROGRAMS // 10, seed, "--size=10"))
        when_large.append(large.ours / large.bare)
    print(f"In the median, opdrift costs {statistics.median(over_bare):.2f} times bare LibTorch")
    print(f"and does {statistics.median(over_python):.2f} times the Python loop.")
    print(
        f"With the larger tensors it costs {statistics.median(when_large):.2f} times bare LibTorch."
    )
    return speed_over_all(bench) and bindings(bench) and check_speed(bench)


def scaling(bench: Bench) -> bool:
    """Programs in a 30-second campaign with one job, and with --jobs."""

    def programs(jobs: int) -> int:
        with tempfile.TemporaryDirectory() as out:
            flags = ["--ops=core", "--time=30", "--seed=1", f"--jobs={jobs}", f"--out={out}"]
            subprocess.run([bench.bin / "opdrift", "fuzz", *flags], capture_output=True, check=True)
            return int(json.loads(Path(out, "summary.json").read_text())["programs"])

    one, several = programs(1), programs(bench.jobs)
    print(f"1 job: {one} programs; {bench.jobs} jobs: {several}, {several / one:.2f} times that")
    return True
