"""Prints, as JSON, the operators that have kernels, and those that models and OpInfo call.

It runs in a Python that has torch, and what torch.testing needs.
"""

from __future__ import annotations

import contextlib
import itertools
import json
import re
import sys
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torchgen
import yaml
from models import MODELS
from torch.utils._python_dispatch import TorchDispatchMode

SAMPLES = 3


class Recorder(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.names: set[str] = set()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.names.add(op.overloadpacket.__name__)
        return op(*args, **(kwargs or {}))


def calls_of_training(make: Callable[[], Callable[[], Any]]) -> list[str]:
    loss = make()
    with Recorder() as recorder:
        loss().backward()
    return sorted(recorder.names)


def calls_of_entry(entry: Any) -> list[str]:
    """Nothing for an entry that does not run on the CPU."""
    dtypes = sorted(entry.supported_dtypes("cpu"), key=lambda d: (d != torch.float32, str(d)))
    recorder = Recorder()
    with contextlib.suppress(RuntimeError, AssertionError, IndexError):
        for sample in list(itertools.islice(entry.sample_inputs("cpu", dtypes[0]), SAMPLES)):
            with recorder:
                entry(sample.input, *sample.args, **sample.kwargs)
    return sorted(recorder.names)


def operators_with_kernel(*devices: str) -> list[str]:
    """By native_functions.yaml, since a build for the CPU registers no CUDA kernel."""
    path = Path(torchgen.__file__).parent / "packaged/ATen/native/native_functions.yaml"
    names = set()
    for entry in yaml.safe_load(path.read_text()):
        keys = {key for some in entry.get("dispatch", {}) for key in some.split(", ")}
        if keys & {*devices} or {"structured_delegate", "ufunc_inner_loop"} & {*entry}:
            name = re.split(r"[.(]", entry["func"])[0]
            names.add(re.sub(r"(?<!_)_$", "", name))
    return sorted(names)


def main() -> None:
    from torch.testing._internal.common_methods_invocations import op_db

    warnings.simplefilter("ignore")
    entries = [
        {
            "name": each.full_name,
            "aten_name": each.aten_name or each.name,
            "calls": calls_of_entry(each),
        }
        for each in op_db
    ]
    models = {name: calls_of_training(make) for name, make in MODELS.items()}
    kernels = {
        "CPU": operators_with_kernel("CPU"),
        "CPU or CUDA": operators_with_kernel("CPU", "CUDA"),
    }
    json.dump({"kernels": kernels, "models": models, "entries": entries}, sys.stdout)


if __name__ == "__main__":
    main()
