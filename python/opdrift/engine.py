"""The fuzzer's generator, judge and reducer, as fuzz/kernel/library.cc offers them."""

from __future__ import annotations

import ctypes
import functools
import json
from pathlib import Path
from typing import Any, Callable

import torch

from opdrift.errors import UsageError

CALLBACK = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_char_p)
FLOATS = (torch.float32, torch.float16, torch.bfloat16, torch.float64)
INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8, torch.bool)
MOST_ELEMENTS = 1 << 22
MOST_AXES = 8


@functools.cache
def entry_point() -> Any:
    function = ctypes.CDLL(str(Path(__file__).parent / "lib/libopdrift_kernel.so")).opdriftAsk
    function.argtypes = [ctypes.c_char_p, ctypes.c_char_p, ctypes.c_void_p, ctypes.c_void_p]
    function.restype = ctypes.c_char_p
    return function


def name_of(dtype: torch.dtype) -> str:
    return str(dtype).removeprefix("torch.")


def ask(
    what: str,
    *buffers: torch.Tensor | None,
    callback: Callable[[bytes], int] | None = None,
    **request: Any,
) -> Any:
    """The buffers are contiguous float64 tensors on the CPU."""
    addresses = (None if each is None else each.data_ptr() for each in buffers)
    reply = json.loads(
        entry_point()(
            what.encode(),
            json.dumps(request).encode(),
            (ctypes.c_void_p * len(buffers))(*addresses),
            callback and CALLBACK(callback),
        )
    )
    if "error" in reply:
        raise UsageError(reply["error"])
    return reply["value"]
