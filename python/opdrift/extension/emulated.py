"""Calls an extension's functions on copies of their tensors, in the emulator's memory."""

from __future__ import annotations

import ctypes
import enum
import shutil
import subprocess
import zlib
from pathlib import Path
from typing import Any, Callable

import torch

from opdrift.allowance import as_float64, largest
from opdrift.errors import Mismatch
from opdrift.kernel.nested import leaves_of, with_leaves
from opdrift.kernel.verdict import Kind


class EmulatorFault(Mismatch):
    def __init__(self, kind: Kind, text: str) -> None:
        super().__init__(f"On the emulated GPU, {text}")
        self.kind = kind


class EmulatorLimit(NotImplementedError):
    """The emulator cannot run this call, which says nothing about the kernel."""


class Ending(enum.IntEnum):
    """As in emulator/extension/scope.cc."""

    CLEAN = 0
    RACED = 1
    STRAYED = 2
    ASSERTED = 3
    UNSUPPORTED = 4


class Report(ctypes.Structure):
    _fields_ = (("ending", ctypes.c_int), ("code", ctypes.c_size_t), ("what", ctypes.c_char_p))


# Bits of the number that chooses the order of a grid's threads.
REVERSED = 0b0111
INTERLEAVED = 0b1000


class Device:
    has_run = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.library = ctypes.CDLL(str(path))
        self.library.opdriftEnd.restype = Report
        self.lines: dict[int, str] = {}

    def line_of(self, code: int) -> str:
        if code not in self.lines and code and shutil.which("addr2line"):
            command = ["addr2line", "--inlines", "--exe", str(self.path), hex(code)]
            places = subprocess.run(command, capture_output=True, text=True, check=False).stdout
            theirs = [
                p for p in places.splitlines() if "/include/" not in p and "/emulator/" not in p
            ]
            self.lines[code] = "".join(f", at {place.split(' (')[0]}" for place in theirs[:1])
        return self.lines.get(code, "")

    def run_once(
        self, function: Callable[..., Any], arguments: Any, order: int
    ) -> tuple[Any, list[Any], Report]:
        """Returns the results, and each storage with what it should now hold."""
        copies: dict[int, tuple[Any, Any]] = {}

        def uploaded(value: Any) -> Any:
            if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
                return value
            storage = value.untyped_storage()
            if storage.data_ptr() not in copies:
                copies[storage.data_ptr()] = storage, copy_of(storage)
            return view_of(copies[storage.data_ptr()][1], value)

        def downloaded(value: Any) -> Any:
            if not isinstance(value, torch.Tensor) or value.layout != torch.strided:
                return value
            own = value.untyped_storage()
            given = [host for host, copy in copies.values() if copy.data_ptr() == own.data_ptr()]
            return view_of(given[0] if given else copy_of(own), value)

        error = None
        self.library.opdriftBegin(order)
        try:
            args, kwargs = each_leaf(uploaded, arguments)
            results = function(*args, **kwargs)
        except Exception as raised:
            error = raised
        finally:
            report = self.library.opdriftEnd()
        if report.ending > Ending.RACED:
            text = report.what.decode(errors="replace")
            if report.ending == Ending.UNSUPPORTED:
                raise EmulatorLimit(text)
            if report.ending == Ending.ASSERTED:
                raise RuntimeError(text + self.line_of(report.code))
            raise EmulatorFault(Kind.STRAY, f"{text}{self.line_of(report.code)}.")
        if error is not None:
            raise error
        written = [(host, copy_of(copy)) for host, copy in copies.values()]
        return each_leaf(downloaded, results), written, report

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
        Device.has_run = True
        given = [
            each for _, each in leaves_of([args, kwargs], "") if isinstance(each, torch.Tensor)
        ]
        order = zlib.crc32(str([each.shape for each in given]).encode()) & REVERSED

        def outputs(results: Any, written: list[Any]) -> list[torch.Tensor]:
            after = {host.data_ptr(): copy for host, copy in written}
            tensors = [each for _, each in leaves_of(results, "") if isinstance(each, torch.Tensor)]
            views = [
                view_of(after[t.untyped_storage().data_ptr()], t)
                for t in given
                if t.layout == torch.strided
            ]
            return [as_float64(each) for each in tensors + views]

        results, written, report = self.run_once(function, (args, kwargs), order)
        what = report.what.decode(errors="replace")
        # Threads that race often agree on the value. It is a fault if another order changes a
        # result.
        for other in (
            (order ^ REVERSED, order ^ INTERLEAVED) if report.ending == Ending.RACED else ()
        ):
            again = outputs(*self.run_once(function, (args, kwargs), other)[:2])
            if any(map(differ, outputs(results, written), again)):
                text = (
                    f"{what}{self.line_of(report.code)}. Another order of the threads changes "
                    "the result."
                )
                raise EmulatorFault(Kind.RACE, text)
        for host, copy in written:
            host.copy_(copy)
        return results


def differ(a: torch.Tensor, b: torch.Tensor) -> bool:
    """By more than atomic additions in another order would."""
    return a.shape != b.shape or not torch.allclose(a, b, 0, 2.0**-6 * largest(a), equal_nan=True)


def copy_of(storage: Any) -> Any:
    """By the allocator that is in force, which a storage's own methods would not use."""
    return (
        torch.empty_strided([storage.nbytes()], [1], dtype=torch.uint8)
        .untyped_storage()
        .copy_(storage)
    )


def view_of(storage: Any, model: torch.Tensor) -> torch.Tensor:
    return torch.tensor([], dtype=model.dtype).set_(
        storage, model.storage_offset(), model.shape, model.stride()
    )


def each_leaf(change: Callable[[Any], Any], value: Any) -> Any:
    return with_leaves(value, (change(each) for _, each in leaves_of(value, "")))


class Extension:
    """Stands for the extension's module."""

    def __init__(self, module: Any, device: Device) -> None:
        self._module = module
        self._device = device

    def __getattr__(self, name: str) -> Any:
        value = getattr(self._module, name)
        if not callable(value) or isinstance(value, type):
            return value

        def function(*args: Any, **kwargs: Any) -> Any:
            return self._device.call(value, args, kwargs)

        function.__name__ = function.__qualname__ = name
        return function
