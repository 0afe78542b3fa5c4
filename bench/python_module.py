"""The measurements of the Python module, each in an environment that has the wheel."""

import os
import subprocess
from pathlib import Path

from runner import Bench

ROOT = Path(__file__).resolve().parent.parent


def measure(bench: Bench, what: str) -> bool:
    command = [f"{ROOT}/scripts/with_wheel.sh", f"{ROOT}/bench/own_code.py", what, str(bench.seeds)]
    variables = {**os.environ, "PYTHONDONTWRITEBYTECODE": "1"}
    return subprocess.run(command, env=variables, check=False).returncode == 0


def check_speed(bench: Bench) -> bool:
    """Judged calls a second of opdrift.check, and its time to start."""
    return measure(bench, "speed")


def own_kernels(bench: Bench) -> bool:
    """Ten seconds of opdrift.check on each sound and each faulty kernel of own_kernels.py."""
    return measure(bench, "kernels")


def own_model(bench: Bench) -> bool:
    """opdrift.check_model on a pretrained model, which it downloads, with and without a fault."""
    return measure(bench, "model")
