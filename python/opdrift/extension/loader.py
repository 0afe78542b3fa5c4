"""opdrift.load and opdrift.load_inline."""

from __future__ import annotations

import functools
import hashlib
import importlib.util
import os
import platform
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Union

import torch

from opdrift.errors import UsageError
from opdrift.extension.build import PARKING_KEY, build, cache
from opdrift.extension.emulated import Device, Extension

PathLike = Union[str, os.PathLike[str]]


def parked_operators() -> set[str]:
    return set(torch._C._dispatch_get_registrations_for_dispatch_key(PARKING_KEY))


def run_parked(device: Device, name: str, *args: Any, **kwargs: Any) -> Any:
    namespace, _, rest = name.partition("::")
    base, _, overload = rest.partition(".")
    operator = getattr(getattr(getattr(torch.ops, namespace), base), overload or "default")
    return device.call(
        functools.partial(operator._op_dk, getattr(torch._C.DispatchKey, PARKING_KEY)), args, kwargs
    )


@functools.cache
def opened(name: str, path: Path) -> Extension:
    before = parked_operators()
    device = Device(path)
    module = None
    if hasattr(device.library, f"PyInit_{name}"):
        spec = importlib.util.spec_from_file_location(name, path)
        assert spec is not None
        assert spec.loader is not None
        module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
    for operator in parked_operators() - before:
        # It takes the place of any CPU kernel, since the CUDA one is what the user came to check.
        torch.library.impl(operator, "cpu", functools.partial(run_parked, device, operator))
    return Extension(module, device)


def load(
    name: str,
    sources: PathLike | Sequence[PathLike],
    extra_cflags: Sequence[str] | None = None,
    extra_cuda_cflags: Sequence[str] | None = None,
    extra_include_paths: Sequence[PathLike] | None = None,
    **options: Any,
) -> Any:
    """Builds a CUDA extension, as `torch.utils.cpp_extension.load` does.

    With no GPU it is built for opdrift's emulator, and its functions then take CPU tensors. Of the
    flags, the emulator takes only the definitions of macros.
    """
    given = [sources] if isinstance(sources, (str, os.PathLike)) else sources
    paths = [Path(os.path.abspath(each)) for each in given]
    folders = [Path(os.path.abspath(each)) for each in extra_include_paths or ()]
    if not (name.isidentifier() and name.isascii()):
        raise UsageError(f"the name of an extension must be an identifier, and {name!r} is none")
    if not paths:
        raise UsageError("give at least one source file")
    for path in paths:
        if not path.is_file():
            raise UsageError(f"there is no file {str(path)!r}")
    if torch.cuda.is_available():
        from torch.utils import cpp_extension

        return cpp_extension.load(
            name,
            [str(each) for each in paths],
            extra_cflags=extra_cflags,
            extra_cuda_cflags=extra_cuda_cflags,
            extra_include_paths=[str(each) for each in folders],
            **options,
        )
    if platform.machine() != "x86_64":
        raise UsageError("there is no GPU, and the CUDA emulator needs an x86-64 processor")
    flags = [
        each
        for each in (*(extra_cflags or ()), *(extra_cuda_cflags or ()))
        if each.startswith(("-D", "-U"))
    ]
    return opened(name, build(name, paths, folders, flags))


def load_inline(
    name: str,
    cpp_sources: str | Sequence[str],
    cuda_sources: str | Sequence[str],
    functions: str | Sequence[str] = (),
    **options: Any,
) -> Any:
    """The same for sources that are strings, as `cpp_extension.load_inline` takes them."""

    def listed(given: str | Sequence[str]) -> list[str]:
        return [given] if isinstance(given, str) else list(given)

    if not all(each.isidentifier() for each in listed(functions)):
        raise UsageError(f"functions must be names, and are {functions!r}")
    exports = "".join(
        f'm.def("{each}", torch::wrap_pybind_function({each}));' for each in listed(functions)
    )
    module = [f"PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) {{{exports}}}"] if functions else []
    files = {
        "main.cpp": ["#include <torch/extension.h>", *listed(cpp_sources), *module],
        "cuda.cu": ["#include <torch/types.h>", "#include <cuda_runtime.h>", *listed(cuda_sources)],
    }
    folder = cache() / f"inline-{hashlib.sha256(ascii(files).encode()).hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    for file, parts in files.items():
        if not (folder / file).exists():
            unfinished = folder / f"{file}.{os.getpid()}"
            unfinished.write_text("\n".join(parts), encoding="utf-8")
            unfinished.replace(folder / file)
    return load(name, [folder / file for file in files], **options)
