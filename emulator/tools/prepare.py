"""Makes a tree of C++ from PyTorch's CUDA sources, and prints the files to compile as a CMake list.

A file is written only if it has changed, so that an edit to one kernel compiles only that one.
"""

from __future__ import annotations

import argparse
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from releases import Release
from source import (
    ATEN,
    SourceError,
    digest,
    generator_files,
    kernel_files,
    supported,
    unpack,
    version_of,
)
from translate import Translation, TranslationError, translate

# Kernels and LibTorch share these layouts, so a source that differs in one would corrupt memory.
SHARED_WITH_LIBTORCH = ("c10/core/TensorImpl.h", "c10/core/DispatchKey.h")
GENERATED = ("RegisterCUDA.cpp", "UfuncCUDA_add.cu")


def write_if_changed(path: Path, text: str) -> None:
    contents = text.encode(errors="surrogateescape")
    if not path.exists() or path.read_bytes() != contents:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(contents)


def read(path: Path) -> str:
    return path.read_text(encoding="utf-8-sig", errors="surrogateescape")


def is_stale(stamp: Path, key: str) -> bool:
    return not stamp.exists() or stamp.read_text() != key


def source_folder(source: Path, out: Path) -> Path:
    if source.is_dir():
        return source
    folder, key = out / "unpacked", digest(source.parent, [source])
    if is_stale(folder / "stamp", key):
        shutil.rmtree(folder, ignore_errors=True)
        unpack(source, folder)
        write_if_changed(folder / "stamp", key)
    return folder


def check_match(root: Path, source: Path, libtorch: Path, version: str) -> None:
    own = version_of(root, source)
    advice = "Check out that release, or name this source's LibTorch with --torch."
    if own.split(".")[:2] != version.split(".")[:2]:
        raise SourceError(f"{source} is PyTorch {own}, but LibTorch is {version}. {advice}")
    for header in SHARED_WITH_LIBTORCH:
        if read(root / header) != read(libtorch / "include" / header):
            raise SourceError(
                f"{source} is not the source of this LibTorch {version}: {header} differs. {advice}"
            )


def generate(root: Path, out: Path) -> list[Path]:
    """Runs the source's own torchgen, for the code that registers the kernels."""
    folder, key = out / "generated", digest(root, generator_files(root))
    if is_stale(folder / "stamp", key):
        with tempfile.TemporaryDirectory(dir=out) as work:
            options = "--per-operator-headers --generate sources --backend-whitelist CUDA CPU"
            # -B, as the source is never written to.
            command = [sys.executable, "-B", "-m", "torchgen.gen", "-s", ATEN, "-d", work]
            command += ["--aoti-install-dir", work, *options.split()]
            result = subprocess.run(command, cwd=root, capture_output=True, text=True, check=False)
            if result.returncode != 0:
                raise SourceError(f"torchgen failed in {root}:\n{result.stderr}")
            for name in GENERATED:
                write_if_changed(folder / name, read(Path(work, name)))
        write_if_changed(folder / "stamp", key)
    return [folder / name for name in GENERATED]


def translated(path: Path, release: Release, is_trimmed: bool) -> str:
    text = read(path)
    for name, pattern, replacement in release.patches:
        if name == path.name:
            text = re.sub(pattern, replacement, text)
    try:
        if not is_trimmed:
            return translate(text)
        text = re.sub(release.not_core, "OPDRIFT_NOT_CORE()", text)
        return translate(text, tuple(release.core_dispatches[path.name].split()))
    except TranslationError as error:
        raise SourceError(f"{path}:{error}") from error


def manifest(release: Release, has_all: bool, tree: Path, units: list[str]) -> str:
    texts = (f"{tree.parent.name}/{tree.name}/", " ".join(units), release.jitted_operators)
    fields = [release.version, has_all, *texts]
    return (
        '#include "emulator/emulator.h"\nnamespace opdrift::emulator {\n'
        'extern "C" const char opdriftDeviceCode[];\n'
        f"extern const Manifest kManifest{{{json.dumps(fields)[1:-1]}, opdriftDeviceCode}};\n}}\n"
    )


def device_code(copies: list[Path], tree: Path) -> str:
    """As assembly, because it changes with an edit and must cost no second compilation."""
    rows = [
        f'.ascii "aten/src/{path.relative_to(tree)} {first} {last}\\n"'
        for path in copies
        for first, last in Translation(read(path)).device_code()
    ]
    head = ['.section .note.GNU-stack, "", @progbits', ".section .rodata"]
    return "\n".join([*head, ".globl opdriftDeviceCode", "opdriftDeviceCode:", *rows, ".byte 0\n"])


def prepare(source: Path, libtorch: Path, version: str, has_all: bool, out: Path) -> list[Path]:
    out.mkdir(parents=True, exist_ok=True)
    root = source_folder(source, out)
    check_match(root, source, libtorch, version)
    release = supported(version)
    tree = out / "src"
    inputs = list(kernel_files(root))
    copies = {tree / "ATen" / path.relative_to(root / ATEN): path for path in inputs}
    copies |= {tree / "ATen/native/cuda" / path.name: path for path in generate(root, out)}
    # Apart from the whole files, so that a switch between core and all compiles neither again.
    trimmed = tree / "core/ATen/native/cuda"
    copies |= {trimmed / path.name: path for path in inputs if path.name in release.core_dispatches}
    for copy, path in copies.items():
        write_if_changed(copy, translated(path, release, copy.parent == trimmed))
    for path in tree.rglob("*.*"):
        if path not in copies:
            path.unlink()
    names = (release.core_units + (release.other_units if has_all else "")).split()
    units = [tree / "ATen" / (name if "/" in name else f"native/cuda/{name}") for name in names]
    for unit in units:
        if unit not in copies:
            raise SourceError(f"{source} has no aten/src/{unit.relative_to(tree)}")
    headers = [copy for copy in copies if copy.suffix == ".cuh"]
    write_if_changed(out / "device_code.s", device_code(units + headers, tree))
    if not has_all:
        units = [trimmed / unit.name if trimmed / unit.name in copies else unit for unit in units]
    write_if_changed(out / "manifest.cc", manifest(release, has_all, tree, names))
    write_if_changed(out / "inputs", "\n".join(map(str, inputs if root == source else [source])))
    return units


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, required=True, help="a checkout or an archive")
    parser.add_argument("--libtorch", type=Path, required=True)
    parser.add_argument("--version", required=True, help="LibTorch's")
    parser.add_argument("--kernels", choices=("core", "all"), required=True)
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    try:
        has_all = given.kernels == "all"
        units = prepare(given.source, given.libtorch, given.version, has_all, given.out)
    except (SourceError, OSError) as error:
        sys.exit(str(error))
    print(*units, sep=";", end="")


if __name__ == "__main__":
    main()
