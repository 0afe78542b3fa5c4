"""These tests need an NVIDIA GPU, and fail without one. ./dev test-gpu runs them."""

import sys
from pathlib import Path

import pytest
import torch

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))


def pytest_configure():
    if not torch.cuda.is_available():
        raise pytest.UsageError("these tests need a GPU, and this torch sees none")


@pytest.fixture(autouse=True)
def _alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(1)
