"""How much of ATen is reached, and at what cost."""

import json
import os
import statistics
import subprocess
from pathlib import Path

from runner import Bench

PROGRAMS = 20000


def reach(bench: Bench) -> bool:
    """The share of ATen, of OpInfo's entries, and of three models' calls that is reached."""
    listing = subprocess.check_output([bench.bin / "opdrift", "reach", "--json"])
    rows = {row["name"]: row for row in json.loads(listing)}
    core = [row["reached"] for row in rows.values() if row["core_aten"]]
    print(f"All: {sum(row['reached'] for row in rows.values())} of {len(rows)} operators")
    print(f"Core ATen: {sum(core)} of {len(core)}")

    def is_reached(name: str) -> bool:
        row = rows.get(name) or rows.get(name.removesuffix("_")) or rows.get(name + "_")
        return bool(row and row["reached"])

    script = Path(__file__).with_name("recorded_calls.py")
    recorded = json.loads(subprocess.check_output([os.environ["OPDRIFT_OPINFO_PYTHON"], script]))
    for devices, names in recorded["kernels"].items():
        print(f"With a kernel for the {devices}: {sum(map(is_reached, names))} of {len(names)}")
    entries = recorded["entries"]
    others = [each for each in entries if not is_reached(each["aten_name"].replace(".", "_"))]
    missed = [
        each["name"]
        for each in others
        if not each["calls"] or not all(map(is_reached, each["calls"]))
    ]
    print(f"OpInfo: {len(entries) - len(missed)} of {len(entries)} entries,", end=" ")
    print(f"{len(entries) - len(others)} by name and the rest by the calls that they make")
    print("  not reached:", *missed)
    is_whole = True
    for name, calls in recorded["models"].items():
        lacking = [call for call in calls if not is_reached(call)]
        print(f"{name}: {len(calls) - len(lacking)} of {len(calls)} operators", *lacking)
        is_whole = is_whole and not lacking
    return is_whole


def speed_over_all(bench: Bench) -> bool:
    """Judged programs a CPU-second over all operators, and the memory that they take."""
    for ops in "all", "aten":
        runs = [
            bench.fuzz(f"--ops={ops}", f"-seed={seed}", f"-runs={PROGRAMS}")
            for seed in range(1, bench.seeds + 1)
        ]
        rate = statistics.median(run.stats["programs"] / run.cpu_seconds for run in runs)
        memory = max(run.megabytes for run in runs)
        findings = [token for run in runs for token in run.tokens]
        print(f"--ops={ops}: {rate:.0f} programs a CPU-second, in at most {memory} MB", *findings)
    return True
