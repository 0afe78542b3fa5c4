"""Writes assembly for each PyTorch function that the emulator refers to and was not given.

Registration names every CUDA operator, and only some files are compiled. Each such function
becomes a jump to opdriftAbsentFunction, with its own name.
"""

from __future__ import annotations

import argparse
import re
import subprocess
from pathlib import Path

# Anything else that is undefined is a mistake, which the linker should report.
OF_PYTORCH = re.compile(r"_ZNK?(2at|3c10)")


def symbols(nm: str, options: list[str], files: list[str]) -> set[str]:
    listing = subprocess.check_output([nm, "--portability", *options, *files], text=True)
    return {line.split(" ", 1)[0] for line in listing.splitlines()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, fromfile_prefix_chars="@")
    parser.add_argument("--nm", required=True)
    parser.add_argument("--objects", nargs="+", required=True)
    parser.add_argument("--libraries", nargs="+", required=True)
    parser.add_argument("--out", type=Path, required=True)
    given = parser.parse_args()
    # CMake counts the precompiled header among the objects.
    objects = [name for name in given.objects if name.endswith(".o")]
    absent = symbols(given.nm, ["--undefined-only"], objects)
    absent -= symbols(given.nm, ["--defined-only", "--extern-only", "--no-sort"], objects)
    absent -= symbols(given.nm, ["--defined-only", "--dynamic", "--no-sort"], given.libraries)
    lines = ['.section .note.GNU-stack, "", @progbits']
    for name in sorted(filter(OF_PYTORCH.match, absent)):
        lines += [".section .rodata", f'1: .asciz "{name}"', ".text", f".globl {name}"]
        lines += [f"{name}: lea 1b(%rip), %rdi", "jmp opdriftAbsentFunction"]
    given.out.write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
