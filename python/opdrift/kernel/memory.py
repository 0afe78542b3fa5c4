"""Memory in which a stray access shows: it ends at a page that cannot be touched, and holds NaN."""

from __future__ import annotations

import contextlib
import ctypes
import functools
import mmap
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Callable

import torch

# What torch's allocators promise, and so what a sound kernel may count on.
ALIGNMENT = 64
MARGIN = 512
GUARD = 16 * mmap.PAGESIZE
MOST_BYTES = 1 << 28
LIBC = ctypes.CDLL(None)
FACTORIES = (
    *((torch, name) for name in ("empty", "empty_like", "zeros", "zeros_like")),
    *((torch.Tensor, name) for name in ("new_empty", "new_zeros")),
)


def canary(number: int, length: int) -> bytes:
    """NaN in every float type. It differs by tensor, so that a copied one shows too."""
    return (bytes([0xF1 + number % 14, 0x7F]) * (length // 2 + 1))[:length]


class Memory:
    def __init__(self) -> None:
        self.unused: dict[int, list[mmap.mmap]] = defaultdict(list)
        self.margins: list[tuple[str, Any, mmap.mmap, int, bytes]] = []
        self.count = 0
        self.factories = [
            (owner, name, getattr(owner, name), self.guarded(getattr(owner, name), "zeros" in name))
            for owner, name in FACTORIES
        ]

    def block_of(self, size: int) -> mmap.mmap:
        if self.unused[size]:
            return self.unused[size].pop()
        block = mmap.mmap(-1, GUARD + size + GUARD, mmap.MAP_PRIVATE)
        start = ctypes.addressof(ctypes.c_char.from_buffer(block))
        for guard in (start, start + GUARD + size):
            LIBC.mprotect(ctypes.c_void_p(guard), ctypes.c_size_t(GUARD), 0)
        return block

    def allocate(self, name: str, elements: int, dtype: torch.dtype) -> torch.Tensor:
        if elements == 0:
            return torch.tensor([], dtype=dtype)
        length = elements * dtype.itemsize
        padded = -(-length // ALIGNMENT) * ALIGNMENT
        size = max(1 << (padded + MARGIN - 1).bit_length(), mmap.PAGESIZE)
        block = self.block_of(size)
        start = GUARD + size - padded
        self.count += 1
        block[start - MARGIN : start + padded] = canary(self.count, MARGIN + padded)
        buffer = (ctypes.c_char * length).from_buffer(block, start)
        # The kernel may keep a tensor, so the block is free only once that has gone.
        weakref.finalize(buffer, self.unused[size].append, block)
        for where, low, high in (
            ("before the start", start - MARGIN, start),
            ("past the end", start + length, start + padded),
        ):
            self.margins.append((f"{where} of {name}", buffer, block, low, block[low:high]))
        return torch.frombuffer(buffer, dtype=dtype)

    def forget(self) -> None:
        """Stops watching the tensors so far."""
        self.margins = []

    def find_stray_write(self) -> str | None:
        margins = self.margins
        hit = (where for where, _, block, at, held in margins if block[at : at + len(held)] != held)
        return next(hit, None)

    def guarded(self, factory: Callable[..., Any], keeps_values: bool) -> Callable[..., Any]:
        @functools.wraps(factory)
        def make(*args: Any, **kwargs: Any) -> Any:
            made = factory(*args, **kwargs)
            if torch.compiler.is_compiling() or type(made) is not torch.Tensor or "out" in kwargs:
                return made
            is_plain = made.is_cpu and made.layout == torch.strided and not made.is_quantized
            # A kernel that makes tensors in a loop would fill the memory with them.
            if is_plain and 0 < made.nbytes <= MOST_BYTES and len(self.margins) < 64:
                name = f"a tensor of shape {list(made.shape)} that it made"
                flat = self.allocate(name, made.numel(), made.dtype)
                made.data = (flat.zero_() if keeps_values else flat).as_strided(
                    made.shape, made.stride()
                )
            return made

        return make

    @contextlib.contextmanager
    def guarding_new_tensors(self) -> Iterator[None]:
        was_deterministic = torch.are_deterministic_algorithms_enabled()
        try:
            for owner, name, _, guarded in self.factories:
                setattr(owner, name, guarded)
            # Torch then fills what C++ allocates with NaN, on any device.
            if not was_deterministic:
                torch._C._set_deterministic_algorithms(True, warn_only=True)
            yield
        finally:
            if not was_deterministic:
                torch._C._set_deterministic_algorithms(False)
            for owner, name, factory, _ in self.factories:
                setattr(owner, name, factory)
