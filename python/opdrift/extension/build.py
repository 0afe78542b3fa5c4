"""Compiles an extension's sources for the emulator, together with its runtime."""

from __future__ import annotations

import fcntl
import hashlib
import importlib
import os
import re
import shutil
import subprocess
import sysconfig
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import torch

from opdrift.errors import UsageError

# The wheel puts the emulator's sources here.
PACKAGE = Path(__file__).parent.parent
EMULATOR = PACKAGE / "emulator"
# The tensors stay CPU tensors, in the emulator's memory.
RENAMED = {
    "is_cuda": "is_cpu",
    "kCUDA": "kCPU",
    "CUDA": "CPU",
    "__CUDACC__": "OPDRIFT_CUDACC",
    "__CUDA_ARCH__": "OPDRIFT_CUDA_ARCH",
}
# No tensor has this key, so Python can find the kernels under it, and give them a scope to run in.
PARKING_KEY = "PrivateUse3"


def translated(path: Path) -> str:
    translate = importlib.import_module("opdrift.emulator.tools.translate")
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    try:
        translation = translate.Translation(text)
        for i, token in enumerate(translation.tokens):
            before = [translation.text(k) for k in range(i - 7, i)]
            if token.text == "CUDA" and before[3] == "TORCH_LIBRARY_IMPL":
                translation.replace(i, PARKING_KEY)
            elif token.text == "kCUDA" and before[1:3] == ["impl", "("]:
                translation.replace(i - 2, "c10")
                translation.replace(i, f"DispatchKey::{PARKING_KEY}")
            elif token.text in RENAMED and (token.text != "CUDA" or before[-1] == "::"):
                translation.replace(i, RENAMED[token.text])
        result: str = translation.result()
    except translate.TranslationError as error:
        raise UsageError(f"{path}:{error}") from None
    name = str(path).replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'#line 1 "{name}"\n' + result.replace("emulator::launch(", "emulator::launchInScope(")


def with_headers(sources: Sequence[Path], folders: Sequence[Path]) -> dict[Path, str]:
    texts: dict[Path, str] = {}
    waiting = list(sources)
    while waiting:
        path = waiting.pop()
        if path not in texts:
            texts[path] = translated(path)
            for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', texts[path], re.MULTILINE):
                found = (
                    Path(os.path.normpath(folder / name)) for folder in (path.parent, *folders)
                )
                waiting += [each for each in found if each.is_file()][:1]
    return texts


def compiler() -> str:
    found = shutil.which(os.environ.get("OPDRIFT_CLANG", "clang++"))
    if found is None:
        raise UsageError("the CUDA emulator needs clang++; install it, or name it in OPDRIFT_CLANG")
    return found


def run(command: Sequence[object]) -> str:
    done = subprocess.run(
        [str(word) for word in command],
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    if done.returncode != 0:
        raise UsageError(
            "the extension does not build for the emulator, which has only a part of "
            f"CUDA:\n{done.stderr[:4000]}"
        )
    return done.stdout


def compile_all(
    name: str, folder: Path, texts: dict[Path, str], sources: Sequence[Path], flags: Sequence[str]
) -> None:
    clang, package = compiler(), Path(torch.__file__).parent
    # conda keeps LibTorch apart from the package, which links to it.
    home = (package / "lib/libtorch_cpu.so").resolve().parent.parent
    for path, text in texts.items():
        mirrored(folder, path).parent.mkdir(parents=True, exist_ok=True)
        mirrored(folder, path).write_text(text, encoding="utf-8", errors="surrogateescape")
    common = [
        clang,
        "-c",
        "-std=gnu++20",
        "-fPIC",
        "-w",
        "-ferror-limit=3",
        "-Wno-c++11-narrowing",
        f"-I{PACKAGE}",
    ]
    common += [f"-D_GLIBCXX_USE_CXX11_ABI={int(torch.compiled_with_cxx11_abi())}"]
    common += (EMULATOR / "plain_flags").read_text().split()
    with_torch = [f"-I{EMULATOR / 'include/extension'}", f"-I{EMULATOR / 'include'}"]
    for headers in (
        home / "include",
        home / "include/torch/csrc/api/include",
        sysconfig.get_path("include"),
    ):
        with_torch += ["-isystem", str(headers)]
    # Later versions of clang mangle some templates unlike the GCC that built torch.
    with_torch += ["-fclang-abi-compat=17"] * (int(run([clang, "-dumpversion"]).split(".")[0]) > 17)
    theirs = [
        *with_torch,
        *flags,
        f"-DTORCH_EXTENSION_NAME={name}",
        "-mf16c",
        "-include",
        "emulator/extension/prelude.h",
    ]
    kernel = (EMULATOR / "kernel_flags").read_text().split()
    # The linker keeps the first copy of an inline function, and the runtime's must not be
    # instrumented.
    units = [(path, ["-O2"]) for path in sorted(EMULATOR.glob("runtime/*.cc"))]
    units += [(EMULATOR / "extension/scope.cc", [*with_torch, "-O1"])]
    for path in sorted(sources, key=lambda each: each.suffix != ".cu"):
        units += [(mirrored(folder, path), [*theirs, *kernel * (path.suffix == ".cu")])]
    objects = [folder / f"{i}.o" for i in range(len(units))]
    commands = [
        [*common, *own, "-x", "c++", path, "-o", out] for (path, own), out in zip(units, objects)
    ]
    with ThreadPoolExecutor(min(os.cpu_count() or 1, 4)) as pool:
        list(pool.map(run, reversed(commands)))
    # Torch has loaded these by the time that the extension is.
    libraries = [package / f"lib/lib{each}.so" for each in ("c10", "torch_cpu", "torch_python")]
    run([clang, "-shared", *objects, *libraries, "-o", folder / "unfinished.so"])
    (folder / "unfinished.so").replace(folder / f"{name}.so")


def mirrored(folder: Path, path: Path) -> Path:
    return folder / "src" / path.relative_to("/")


def cache() -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "opdrift"
    return Path(os.environ.get("OPDRIFT_CACHE") or home) / "extensions"


def build(
    name: str, sources: Sequence[Path], folders: Sequence[Path], flags: Sequence[str]
) -> Path:
    texts = with_headers(sources, folders)
    ours = [
        path.read_bytes() for path in sorted(EMULATOR.rglob("*")) if path.suffix in (".h", ".cc")
    ]
    inputs = (name, texts, flags, ours, torch.__version__, torch.__file__, compiler())
    folder = cache() / f"{name}-{hashlib.sha256(ascii(inputs).encode()).hexdigest()[:16]}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / f"{name}.so").exists():
            includes = [f"-I{mirrored(folder, each)}" for each in folders]
            compile_all(name, folder, texts, sources, [*includes, *flags])
    return folder / f"{name}.so"
