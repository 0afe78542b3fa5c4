"""Registers the device `toy`, as an out-of-tree backend's package does."""

import os
import types
from pathlib import Path

import torch

torch.utils.rename_privateuse1_backend("toy")
torch.ops.load_library(Path(os.environ["OPDRIFT_BIN"]).parent / "lib/libprivate_device.so")
module = types.ModuleType("torch.toy")
vars(module).update(
    is_available=lambda: True,
    device_count=lambda: 1,
    current_device=lambda: 0,
    _is_in_bad_fork=lambda: False,
    manual_seed_all=lambda seed: None,
)
torch._register_device_module("toy", module)
