"""Runs the built binaries, with faults planted or a GPU simulated."""

import functools
import json
import os
import re
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SEEDS = ROOT / "corpus/seeds"
BIN = Path(os.environ["OPDRIFT_BIN"])
PLANTED = BIN.parent / "lib/libplanted_faults.so"
SIMULATED = BIN.parent / "lib/libsimulated_cuda.so"


def environment(plant=None, cuda=False):
    if cuda and not SIMULATED.exists():
        pytest.skip("the simulated device needs a CPU-only LibTorch")
    preload = [str(SIMULATED)] * cuda + [str(PLANTED)] * bool(plant)
    # A real GPU would change what these tests expect.
    return {
        **os.environ,
        "LD_PRELOAD": " ".join(preload),
        "OPDRIFT_PLANT": plant or "",
        "CUDA_VISIBLE_DEVICES": "",
        # Naming LibTorch's frames takes libFuzzer seconds at each finding.
        "UBSAN_OPTIONS": "symbolize=0",
    }


def run(*command, plant=None, cuda=False, env=None, **options):
    return subprocess.run(
        [str(word) for word in command],
        env={**environment(plant, cuda), **(env or {})},
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
        **options,
    )


def opdrift(*arguments, **options):
    return run(BIN / "opdrift", *arguments, **options)


def fuzz_ops(*arguments, **options):
    return run(BIN / "fuzz_ops", *arguments, **options)


def replay(*arguments, **options):
    return json.loads(opdrift("replay", "--json", *arguments, **options).stdout)


def tokens(result):
    return re.findall(r"^DEDUP_TOKEN: (.*)$", result.stdout + result.stderr, re.MULTILINE)


def write_program(path, *lines):
    path.write_text("\n".join(["opdrift 1", *lines, "end\n"]))
    return path


@functools.cache
def planted_faults(listing="list"):
    """Each fault's name, its signature, and whether it needs the simulated device."""
    rows = [line.split() for line in opdrift("--version", plant=listing).stdout.splitlines()]
    faults = [(row[0], row[1], row[2] == "cuda") for row in rows if len(row) == 3]
    # With none, pytest would skip the tests that they parametrise.
    assert faults
    return faults


@functools.cache
def doctor_says(pattern):
    match = re.search(pattern, opdrift("doctor").stdout, re.MULTILINE)
    return match and match[1]


@functools.cache
def python():
    """A Python with the torch that the binaries are linked against."""
    return doctor_says(r"^Python +(.*) has this torch$") or pytest.skip("no Python has this torch")


def python_with(framework):
    """./dev test installs these, and names them."""
    variable = f"OPDRIFT_{framework.upper()}_PYTHON"
    return os.environ.get(variable) or pytest.skip(f"{variable} is not set")


def in_python(fault):
    """The environment that plants a fault of tests/preload/python in every Python."""
    return {"PYTHONPATH": str(ROOT / "tests/preload/python"), "OPDRIFT_PLANT_PYTHON": fault}


def compile_cpp(source):
    torch = doctor_says(r"^LibTorch .*, in (.*)$")
    headers = [f"-I{torch}/include", f"-I{torch}/include/torch/csrc/api/include"]
    libraries = [
        f"-L{torch}/lib",
        f"-Wl,-rpath,{torch}/lib,--allow-shlib-undefined",
        "-ltorch_cpu",
        "-lc10",
    ]
    output = source.with_suffix(".out")
    result = run(os.environ["CXX"], "-std=c++20", *headers, source, *libraries, "-o", output)
    assert result.returncode == 0, result.stderr
    return output


def report(program, out, *arguments, **options):
    """Runs opdrift report, and returns its result and the folder that it wrote."""
    result = opdrift("report", program, "--out", out, *arguments, **options)
    return result, Path(result.stdout.splitlines()[-1]).parent


def case_in(folder):
    return json.loads((folder / "finding.json").read_text())


# Meets the trigger of the fault elu_hundred_ulps.
ELU = ["x = input f32[40] fill=uniform(-1,1) seed=1 grad", "y = elu(x) alpha=0.5"]
