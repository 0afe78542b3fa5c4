"""Gives pytest options for every check, and shows what each one that passed has compared."""

from __future__ import annotations

from typing import Any

import pytest

from opdrift import settings
from opdrift.errors import UsageError

PROPERTY = "opdrift"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("opdrift")
    group.addoption(
        "--opdrift-seconds", type=float, metavar="SECONDS", help="how long each check searches"
    )
    group.addoption("--opdrift-seed", type=int, metavar="N", help="the seed of each check")


def pytest_configure(config: pytest.Config) -> None:
    for name in ("seconds", "seed"):
        if (value := config.getoption(f"opdrift_{name}")) is not None:
            setattr(settings.current, name, value)
    try:
        settings.seconds_for(1)
        settings.seed_for(None)
    except UsageError as error:
        raise pytest.UsageError(f"opdrift: {error}") from None


def pytest_runtest_setup(item: pytest.Item) -> None:
    # A property reaches the JUnit file, and the main process under xdist.
    settings.current.report = lambda summary: item.user_properties.append((PROPERTY, str(summary)))


def pytest_terminal_summary(terminalreporter: Any) -> None:
    reports = terminalreporter.stats.get("passed", [])
    texts = [
        text for report in reports for name, text in report.user_properties if name == PROPERTY
    ]
    if texts and terminalreporter.verbosity >= 0:
        terminalreporter.section("opdrift")
        for text in texts:
            terminalreporter.line(text)
