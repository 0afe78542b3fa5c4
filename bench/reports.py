"""How good the reports of planted faults are."""

import json
import statistics
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from runner import Bench, Fault


def compile_script(torch: str, source: Path, header: Path) -> Path:
    """Builds a repro.cpp against LibTorch alone, or precompiles the header that they all use."""
    command = ["clang++", "-std=c++20", f"-I{torch}/include"]
    command.append(f"-I{torch}/include/torch/csrc/api/include")
    output = source.with_suffix(".out")
    if source == header:
        command.append("-c")
    else:
        command += ["-include-pch", str(header.with_suffix(".out")), f"-L{torch}/lib"]
        command += [f"-Wl,-rpath,{torch}/lib,--allow-shlib-undefined", "-ltorch_cpu", "-lc10"]
    subprocess.run([*command, source, "-o", output], check=True)
    return output


def reports(bench: Bench) -> bool:
    """A 45-second campaign for each planted fault: one finding, with reproducers that work."""
    python, torch = bench.python(), bench.doctor_says(r"^LibTorch .*, in (.*)$")
    rows: list[tuple[int, int, int, float]] = []

    def discriminates(command: list[Any], fault: Fault) -> bool:
        def passes(plant: str) -> bool:
            env = bench.environment(plant, fault.cuda)
            return subprocess.run(command, env=env, capture_output=True).returncode == 0

        return passes("") and not passes(fault.name)

    def measure(fault: Fault) -> bool:
        out = scratch / fault.name
        command = ["fuzz", "--ops=core", "--time=45", "--jobs=1", "--seed=1", f"--out={out}"]
        env = bench.environment(fault.name, fault.cuda)
        subprocess.run([bench.bin / "opdrift", *command], env=env, capture_output=True)
        found = [
            f for f in json.loads((out / "summary.json").read_text())["findings"] if not f["known"]
        ]
        if [finding["signature"] for finding in found] != [fault.signature]:
            print(f"{fault.name:42}FAILED: found {[f['signature'] for f in found]}", flush=True)
            return False
        folder = out / found[0]["dir"]
        case = json.loads((folder / "finding.json").read_text())
        lines = len((folder / "repro.py").read_text().splitlines())
        rows.append(row := (case["nodes"], case["elements"], lines, case["reduction_seconds"]))
        works = {
            "repro.cpp": discriminates([compile_script(torch, folder / "repro.cpp", header)], fault)
        }
        # The Python of a CPU-only build refuses device="cuda" before the simulation is reached.
        if case["backend"] == "cpu":
            works["repro.py"] = discriminates([python, folder / "repro.py"], fault)
        verdicts = [f"{name} {'works' if good else 'FAILED'}" for name, good in works.items()]
        print(f"{fault.name:42}{describe(row)}", *verdicts, sep="; ", flush=True)
        return all(works.values())

    def describe(row: Sequence[float]) -> str:
        return f"{row[0]:g} nodes, {row[1]:g} elements, {row[2]:g} lines, {row[3]:.2f} s"

    scratch = Path(tempfile.mkdtemp(prefix="opdrift-reports-"))
    print("The campaigns stay in", scratch, flush=True)
    header = scratch / "torch.hpp"
    header.write_text("#include <torch/torch.h>\n")
    compile_script(torch, header, header)
    good = all(bench.each(measure, bench.faults()))
    print("median:", describe([statistics.median(column) for column in zip(*rows)]))
    print("worst: ", describe([max(column) for column in zip(*rows)]))
    return good
