"""The Triton code that Inductor generates for a GPU, run in Triton's interpreter on the CPU."""

from __future__ import annotations

from typing import Any

label = "Inductor's Triton code (interpreted)"
requires = ["triton"]
# The interpreter computes wrongly in bfloat16.
dtypes = "f32,f64,f16,i64,i32,i16,i8,u8,bool"
rounds = 2


def start(device: str) -> None:
    import torch

    assert device == "cpu", "it is for a machine with no GPU; on one, use compile:cuda"
    torch.compile(lambda x: x + 1, backend=backend)(torch.ones(64))


def backend(graph_module: Any, inputs: Any) -> Any:
    from opdrift.interpreted_inductor import compile_to_triton

    return compile_to_triton(graph_module, inputs)
