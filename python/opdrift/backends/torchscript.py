"""TorchScript, by scripting and by tracing."""

from __future__ import annotations

from typing import Any

label = "TorchScript"
takes = "function"
may_refuse = True
# The profiling executor optimises on the second call, and a GPU's fuser runs on the third.
calls = 4
runs_without_grad = True
batch_size = 16


def backend(model: Any, inputs: Any) -> Any:
    import torch

    return torch.jit.script(model)


def trace(model: Any, inputs: Any) -> Any:
    import torch

    return torch.jit.trace(model, inputs, check_trace=False)


variants = {"trace": trace}
