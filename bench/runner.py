"""Runs the built binaries for a measurement."""

import json
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


@dataclass(frozen=True)
class Fault:
    name: str
    signature: str
    cuda: bool


@dataclass(frozen=True)
class Run:
    log: str
    stats: Any
    seconds: float
    cpu_seconds: float
    megabytes: int
    needs_the_fault: bool  # Among all operators, it has a finding that the planted fault causes.

    @property
    def tokens(self) -> list[str]:
        return re.findall(r"^DEDUP_TOKEN: (.*)$", self.log, re.MULTILINE)


@dataclass(frozen=True)
class Bench:
    bin: Path
    seeds: int
    seconds: int
    jobs: int
    only: str

    def environment(self, plant: str = "", cuda: bool = False) -> dict[str, str]:
        libraries = ["libsimulated_cuda.so"] * cuda + ["libplanted_faults.so"] * bool(plant)
        preload = " ".join(str(self.bin.parent / "lib" / name) for name in libraries)
        # Naming LibTorch's frames after a finding is no part of the search.
        quick = {"UBSAN_OPTIONS": "symbolize=0"}
        return {**os.environ, **quick, "LD_PRELOAD": preload, "OPDRIFT_PLANT": plant}

    def faults(self, listing: str = "list") -> list[Fault]:
        text = subprocess.check_output(
            [self.bin / "opdrift", "--version"], env=self.environment(listing), text=True
        )
        rows = [line.split() for line in text.splitlines()]
        return [
            Fault(row[0], row[1], row[2] == "cuda")
            for row in rows
            if len(row) == 3 and re.search(self.only, row[0])
        ]

    def doctor_says(self, pattern: str) -> str:
        text = subprocess.check_output([self.bin / "opdrift", "doctor"], text=True)
        match = re.search(pattern, text, re.MULTILINE)
        if not match:
            raise SystemExit(f"This needs a Python with the linked torch:\n{text}")
        return match[1]

    def python(self) -> str:
        return self.doctor_says(r"^Python +(.*) has this torch$")

    def is_quiet(self, program: Path, cuda: bool) -> bool:
        command = [str(self.bin / "opdrift"), "replay", str(program)]
        replay = subprocess.run(
            command, env=self.environment(cuda=cuda), capture_output=True, check=False
        )
        return replay.returncode in (0, 3)

    def fuzz(self, *flags: str, plant: str = "", cuda: bool = False, core: bool = True) -> Run:
        """Runs fuzz_ops from an empty corpus, with --ops=core unless `core` is false."""
        flags = ("--ops=core", *flags) if core else flags
        with tempfile.TemporaryDirectory() as folder, open(Path(folder, "log"), "w+b") as log:
            start = time.monotonic()
            process = subprocess.Popen(
                [self.bin / "fuzz_ops", "--stats=stats.json", *flags],
                cwd=folder,
                env=self.environment(plant, cuda),
                stderr=log,
            )
            _, process.returncode, usage = os.wait4(process.pid, 0)
            stats = Path(folder, "stats.json")
            log.seek(0)
            seconds = time.monotonic() - start
            # Only among all operators may another meet a fault, as avg_pool1d runs avg_pool2d.
            saved = Path(folder).glob("crash-*") if plant and "--ops=all" in flags else ()
            return Run(
                log.read().decode(errors="replace"),
                json.loads(stats.read_text()) if stats.exists() else None,
                seconds,
                usage.ru_utime + usage.ru_stime,
                usage.ru_maxrss // 1024,
                any(self.is_quiet(each, cuda) for each in saved),
            )

    def each(self, measure: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
        with ThreadPoolExecutor(self.jobs) as pool:
            return list(pool.map(measure, items))
