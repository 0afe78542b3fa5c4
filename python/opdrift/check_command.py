"""opdrift check: a long campaign on the kernel of one test."""

from __future__ import annotations

import argparse
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from opdrift import settings
from opdrift.errors import Mismatch, Unchecked, UsageError

NOTHING_NEW, FINDING, BAD_INPUT, UNCHECKED = range(4)


class Outcomes:
    """A pytest plug-in that tells what the tests raised."""

    def __init__(self) -> None:
        self.raised: list[BaseException] = []
        self.passed = 0

    def pytest_runtest_makereport(self, item: Any, call: Any) -> None:
        self.passed += len(item.user_properties) if call.when == "call" else 0
        if call.excinfo is not None and isinstance(call.excinfo.value, Exception):
            self.raised.append(call.excinfo.value)

    def report(self, summary: object) -> None:
        self.passed += 1
        print(summary)

    def status(self) -> int:
        if any(isinstance(each, Mismatch) for each in self.raised):
            return FINDING
        if not all(isinstance(each, Unchecked) for each in self.raised):
            return BAD_INPUT
        if not self.raised and not self.passed:
            print(
                "opdrift: nothing was checked, as no call of opdrift.check was made",
                file=sys.stderr,
            )
        return UNCHECKED if self.raised or not self.passed else NOTHING_NEW


def run_script(path: Path, outcomes: Outcomes) -> None:
    settings.current.report = outcomes.report
    sys.path.insert(0, str(path.parent))
    sys.argv[:] = [str(path)]
    try:
        runpy.run_path(str(path), run_name="__main__")
    except (Mismatch, Unchecked, UsageError) as error:
        print(error)
        outcomes.raised.append(error)
    except Exception as error:
        traceback.print_exc()
        outcomes.raised.append(error)


def main(arguments: list[str]) -> int:
    parser = argparse.ArgumentParser(
        prog="opdrift check",
        description=(
            "Run each opdrift.check of a test or a script for long, and go on past a failure."
        ),
        epilog="Example: opdrift check test_kernels.py::test_rms_norm --time 3600",
    )
    parser.add_argument(
        "target", metavar="FILE[::TEST]", help="a test as pytest names it, or a script"
    )
    parser.add_argument(
        "--time", type=float, default=600, metavar="SECONDS", help="for each check. Default: 600"
    )
    parser.add_argument("--seed", type=int, metavar="N", help="Default: random")
    options = parser.parse_args(arguments)
    settings.current = settings.Settings(options.time, options.seed, keeps_going=True)
    path = Path(options.target.partition("::")[0])
    try:
        settings.seconds_for(1)
        settings.seed_for(None)
    except UsageError as error:
        parser.error(str(error))
    if not path.is_file():
        parser.error(f"there is no file {str(path)!r}")
    outcomes = Outcomes()
    if "::" not in options.target and not (
        path.stem.startswith("test_") or path.stem.endswith("_test")
    ):
        run_script(path, outcomes)
        return outcomes.status()
    try:
        import pytest
    except ImportError:
        parser.error("running a test needs pytest; install it")
    ending = pytest.main([options.target, "--capture=no", "--tb=short"], plugins=[outcomes])
    is_unrun = ending in (pytest.ExitCode.USAGE_ERROR, pytest.ExitCode.INTERRUPTED)
    return BAD_INPUT if is_unrun and not outcomes.raised else outcomes.status()
