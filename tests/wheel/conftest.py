import os
import subprocess
import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).resolve().parents[2]
sys.path += [str(ROOT / "bench"), str(ROOT / "examples")]


@pytest.fixture(autouse=True)
def _alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(1)


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def command():
    """Runs a program of the environment that the wheel is installed in."""

    def run(name, *arguments, **variables):
        return subprocess.run(
            [Path(sys.executable).parent / name, *map(str, arguments)],
            env={**os.environ, "CUDA_VISIBLE_DEVICES": "", **variables},
            capture_output=True,
            text=True,
            check=False,
            timeout=900,
        )

    return run
