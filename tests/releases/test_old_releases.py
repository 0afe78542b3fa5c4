"""Founding reports B and C, on the releases that have them. ./dev test-releases runs these."""

import os

import pytest
from support import SEEDS, opdrift, report, run


@pytest.mark.parametrize(
    ("seed", "backend", "bad", "good", "words", "conclusion"),
    [
        (
            "b",
            "torchscript",
            "1.7.1",
            "1.6.0",
            "INTERNAL ASSERT",
            "Last good: torch 1.6.0. First bad: torch 1.7.1.",
        ),
        (
            "c",
            "torch",
            "2.1.0",
            "2.4.0",
            "change by -1",
            "Oldest seen to fail: torch 2.1.0. Good again: torch 2.4.0.",
        ),
    ],
)
def test_report_fails_only_on_its_release(seed, backend, bad, good, words, conclusion, tmp_path):
    bad, good = (os.environ["OPDRIFT_PYTHON_" + name.replace(".", "_")] for name in (bad, good))
    _, folder = report(SEEDS / f"report_{seed}.ops", tmp_path, f"--backends={backend}@{bad}")
    assert words in run(bad, folder / "repro.py").stderr
    assert run(good, folder / "repro.py").returncode == 0
    assert conclusion in opdrift("bisect", folder, "--python", bad, good).stdout
    assert conclusion in (folder / "issue.md").read_text()
