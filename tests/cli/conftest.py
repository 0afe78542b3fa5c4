import os
import subprocess

import pytest
from support import ROOT, environment, python

# Tests that a processor's own kernels may excuse.
MAY_SKIP = ("test_known_issue_still_reproduces",)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """CI installs all that the tests need, so there a skip would hide that something is missing."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and not item.name.startswith(MAY_SKIP):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"


@pytest.fixture(scope="session")
def passes():
    """Whether a script passes with no fault planted."""
    command = [python(), ROOT / "tests/cli/run_forked.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(), text=True, **pipes) as server:

        def ask(script):
            print(script, file=server.stdin, flush=True)
            return int(server.stdout.readline()) == 0

        yield ask
