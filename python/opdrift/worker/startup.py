"""What a Python offers, and getting it ready. Whatever would fail always fails here."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import sys
from typing import Any

from .adapter import Adapter, BadBackendError
from .leaks import find_probes


def version_of(module: str) -> str | None:
    if importlib.util.find_spec(module) is None:
        return None
    for package in (module, module + "-gpu"):
        try:
            return importlib.metadata.version(package)
        except importlib.metadata.PackageNotFoundError:
            continue
    if sys.version_info >= (3, 10):
        for package in importlib.metadata.packages_distributions().get(module, []):
            return importlib.metadata.version(package)
    return str(getattr(importlib.import_module(module), "__version__", "unknown"))


def describe(spec: dict[str, Any]) -> dict[str, Any]:
    """Imports no framework that it need not, as that can take minutes."""
    answer = {"python": sys.version.split()[0], "has_torch": version_of("torch") is not None}
    try:
        adapter = Adapter(spec)
        info = adapter.describe()
    except BadBackendError as error:
        return {**answer, "problem": str(error)}
    versions = [(module, version_of(module)) for module in adapter.modules()]
    has_probes = info["exposes_intermediates"] and all(version for _, version in versions)
    probes = find_probes() if has_probes else []
    return {**answer, "versions": versions, "leak_probes": probes, "backend": info}


def start_torch(adapter: Adapter) -> None:
    import torch

    if adapter.takes == "fx":
        assert hasattr(torch, "compiler"), "it needs torch 2.1 or later"
    if adapter.takes == "onnx" and tuple(map(int, torch.__version__.split(".")[:2])) >= (2, 9):
        importlib.import_module("onnxscript")
    try:
        device = torch.device(adapter.device)
    except RuntimeError:
        advice = "--import MODULE loads what registers one"
        raise ValueError(f"there is no device {adapter.device!r} in this torch; {advice}") from None
    if device.type == "cuda":
        assert torch.cuda.is_available(), "this torch sees no GPU"
        torch.cuda.set_device(device.index or 0)
        # As the bounds assume. Old releases lack some, and take them as plain attributes.
        matmul = torch.backends.cuda.matmul
        matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
        matmul.allow_fp16_reduced_precision_reduction = False
        matmul.allow_bf16_reduced_precision_reduction = False
    torch.ones(1, device=device).cpu()


def start(adapter: Adapter) -> None:
    """Imports take seconds, which must not count as a hang later."""
    if adapter.takes != "program":
        # First, as a conda torch needs its own libstdc++.
        importlib.import_module("torch")
    for module in adapter.imports:
        importlib.import_module(module)
    if adapter.takes != "program":
        start_torch(adapter)
    if "start" in adapter.names:
        adapter.call(adapter.names["start"])
    for module in adapter.modules():
        importlib.import_module(module)
