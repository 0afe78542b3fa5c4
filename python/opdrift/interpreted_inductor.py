"""Has Inductor generate Triton code for CPU tensors, and runs that in Triton's interpreter."""

from __future__ import annotations

import contextlib
import functools
import os
from typing import Any

from opdrift import triton_interpreter

# It lasts as long as the process, since a backward pass is compiled only when it first runs.
PATCHES = contextlib.ExitStack()


@functools.cache
def prepare() -> None:
    # Inductor reads this to launch a kernel's function itself, with its first configuration.
    os.environ["TRITON_INTERPRET"] = "1"
    import torch.utils._triton
    from torch._inductor import config
    from torch._inductor.graph import GraphLowering
    from torch._inductor.runtime import triton_helpers, triton_heuristics

    # There is no driver to ask, and nothing to compile.
    torch.utils._triton.triton_hash_with_backend = lambda: "INTERPRETED"
    triton_helpers.set_driver_to_cpu = lambda: None
    triton_heuristics.CachingAutotuner.precompile = lambda *_, **__: None
    # Only a tensor on the CPU is passed as a number, and these stand for tensors on a GPU.
    GraphLowering.is_unspec_arg = lambda *_: False
    config.cpu_backend = "triton"
    config.fx_graph_cache = False
    PATCHES.enter_context(triton_interpreter.for_cpu_tensors())


def compile_to_triton(graph_module: Any, inputs: Any) -> Any:
    prepare()
    from torch._inductor.compile_fx import compile_fx

    return compile_fx(graph_module, inputs)
