import os

import pytest

# Tests that a processor's own kernels may excuse.
MAY_SKIP = ("test_known_issue_still_reproduces",)


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """CI installs all that the tests need, so there a skip would hide that something is missing."""
    report = (yield).get_result()
    if report.skipped and os.environ.get("CI") and not item.name.startswith(MAY_SKIP):
        report.outcome = "failed"
        report.longrepr = f"skipped in CI: {report.longrepr}"
