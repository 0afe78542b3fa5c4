"""Between buffers of float64 and a framework's tensors. Every value is exact in both."""

from __future__ import annotations

import ctypes
from typing import Any

from .program import Buffer, Value


def to_torch(value: Value, buffer: Buffer, data: memoryview, device: str) -> Any:
    import torch

    size = value.shape if buffer.strides is None else buffer.length
    wide = torch.empty(size, dtype=torch.float64)
    if buffer.length:
        first = ctypes.c_char.from_buffer(data, 8 * buffer.start)
        ctypes.memmove(wide.data_ptr(), ctypes.addressof(first), 8 * buffer.length)
    tensor = wide.to(device, getattr(torch, value.dtype))
    if buffer.strides is not None:
        tensor = tensor.as_strided(value.shape, buffer.strides, buffer.offset)
    return tensor.requires_grad_() if buffer.requires_grad else tensor


def to_numpy(value: Value, buffer: Buffer, data: memoryview) -> Any:
    import numpy

    if value.dtype == "bfloat16":
        raise NotImplementedError("NumPy cannot carry bfloat16")
    wide = numpy.frombuffer(data, numpy.float64, buffer.length, 8 * buffer.start)
    if buffer.strides is not None:
        strides = [8 * stride for stride in buffer.strides]
        wide = numpy.lib.stride_tricks.as_strided(wide[buffer.offset :], value.shape, strides)
    return wide.reshape(value.shape).astype(value.dtype, order="C")


def from_torch(tensor: Any) -> tuple[dict[str, Any], bytes]:
    import torch

    wide = torch.empty(tensor.shape, dtype=torch.float64).copy_(tensor.detach())
    header = {
        "dtype": str(tensor.dtype)[len("torch.") :],
        "shape": list(tensor.shape),
        "strides": tensor.stride(),
        "offset": tensor.storage_offset(),
    }
    return header, ctypes.string_at(wide.data_ptr(), 8 * wide.numel())


def from_numpy(array: Any) -> tuple[dict[str, Any], bytes]:
    import numpy

    array = numpy.asarray(array)
    header = {"dtype": str(array.dtype), "shape": list(array.shape)}
    return header, array.astype("float64").tobytes()
