"""Writes docs/bugs.md from the known issues, after trying each on the builds that it is given.

    python3 scripts/bug_page.py "$(./dev build --torch 2.1.0)" ... "$(./dev build)"
    python3 scripts/bug_page.py --backends "$(./dev build)"

The last build's Python also runs each issue's repro.py. The first form writes the part on LibTorch,
and the second the part on the Python backends. No one processor shows every fault, so a row that
the page has is kept; delete it to have it tried again.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[1]
PYTHONS = {
    **dict.fromkeys(["onnxruntime", "onnxruntime_direct", "iree_direct"], "onnx"),
    "jittor": "jittor",
}
HELD_TO_AVX2 = {"ATEN_CPU_CAPABILITY": "avx2", "ONEDNN_MAX_CPU_ISA": "AVX2"}

INTRODUCTION = """# Bugs found

These are the faults that opdrift has found in LibTorch {release} on the CPU, and they make up the
built-in [known issues](known-issues.md). `scripts/bug_page.py` writes this page.

{counts}

The classes are model-labelled. A disputed fault is one of precision, or of what to give at NaN, an
infinity or the end of a type's range, which maintainers may not call a bug.

A release is listed if this very program fails there. "All" means 2.1.0, 2.4.0, 2.7.1, 2.10.0 and
2.14.1, and the others were not tried where a row says "at least". "No report found" means that a
model's search of PyTorch's issues found none of the same fault, not that there is none; it covered
about three quarters of them. The reports 114216, 97135 and 144643 are of related faults. Some
scripts set up guard pages to show a stray access. Those that name AVX-512 or AMX need such a
processor. To get a report that can be filed, save a program and run `opdrift report FILE
--known=off --out DIR`.
The compilers' faults [follow these](#beyond-eager-mode).
[The generic tier's](generic-bugs.md) have a page of their own.

| Fault | Class | Releases | `repro.py` | Upstream |
| --- | --- | --- | --- | --- |"""


BACKENDS_HEADING = "\n# Beyond eager mode\n"
BACKENDS_INTRODUCTION = """
These were found on the [Python backends](backends.md), with torch {release} and the packages that
`./dev python` installs. Give `opdrift report` the backend too.
[onnxscript 2916](https://github.com/microsoft/onnxscript/pull/2916) is related to the fault in
antialiasing, and [PyTorch 191141](https://github.com/pytorch/pytorch/pull/191141) to the one in
`weight_norm`.

| Fault | Class | Backend | `repro.py` | Upstream |
| --- | --- | --- | --- | --- |"""


def opdrift(build: str, issue: Any, *arguments: str) -> str:
    held = {} if "AVX512" in issue.get("kernels", []) else HELD_TO_AVX2
    limit = ["--hang-seconds=2"] if "hang" in issue["kinds"] else []
    return subprocess.run(
        [f"{build}/opdrift", *arguments, "-", "--known=off", *limit],
        input="\n".join(issue["program"]),
        env={**os.environ, **held},
        capture_output=True,
        text=True,
        check=False,
    ).stdout


def release_of(build: str) -> str:
    text = subprocess.check_output([f"{build}/opdrift", "doctor"], text=True)
    return str(re.findall(r"^LibTorch +([0-9.]+)", text, re.MULTILINE)[0])


def row_of(issue: Any, builds: dict[str, str]) -> str:
    releases = [
        release
        for release, build in builds.items()
        if json.loads(opdrift(build, issue, "replay", "--json"))[0]["verdict"] == "finding"
    ]
    where = "All" if len(releases) == len(builds) else ", ".join(releases)
    if len(builds) == 1:
        where = f"{next(iter(builds))} at least"
    return reported_row(issue, where, [*builds.values()][-1])


def backend_row_of(issue: Any, build: str) -> str:
    name = backend = issue["backends"][0]
    if needs := PYTHONS.get(name):
        backend += "@" + subprocess.check_output([ROOT / "dev", "python", needs], text=True).strip()
    return reported_row(issue, f"`{name}`", build, f"--backends={backend}")


def reported_row(issue: Any, where: str, build: str, *arguments: str) -> str:
    with tempfile.TemporaryDirectory() as out:
        said = opdrift(build, issue, "report", f"--out={out}", *arguments)
    script = "Fails" if "fails as it should" in said else "**Does not show it**"
    address = issue.get("upstream", "")
    upstream = f"[{address.rsplit('/', 1)[-1]}]({address})" if address else "Not searched"
    return f"{where} | {script} | {upstream} |"


def class_of(issue: Any) -> str:
    if issue.get("disputed"):
        return "Disputed"
    if "invalid" in issue.get("when", ""):
        return "Crash on invalid input"
    if {"output", "loss", "gradient"} & set(issue["kinds"]):
        return "Wrong result on valid input"
    return "Crash or refusal on valid input"


def counts_of(issues: list[Any]) -> str:
    counts = sorted(Counter(map(class_of, issues)).items(), reverse=True)
    return "\n".join(
        ["| Class | Faults |", "| --- | --- |", *(f"| {a} | {b} |" for a, b in counts)]
    )


def section_of(issue: Any) -> str:
    return "\n".join(
        [f"\n## {issue['id']}\n", issue["cause"], "\n```text", *issue["program"], "```"]
    )


def issues_in(file: str) -> list[Any]:
    return sorted(
        json.loads((ROOT / "oracles" / file).read_text())["issues"], key=lambda i: i["id"]
    )


def part(head: str, issues: list[Any], old: str, trial: Callable[[Any], str]) -> str:
    def row(issue: Any) -> str:
        link = f"| [`{issue['id']}`](#{issue['id']}) |"
        kept = re.search(re.escape(link) + r".*?((?: [^|]*\|){3})$", old, re.MULTILINE)
        return f"{link} {class_of(issue)} | {kept[1].lstrip() if kept else trial(issue)}"

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return "\n".join([head, *pool.map(row, issues), *map(section_of, issues)]) + "\n"


def main() -> None:
    folders = [argument for argument in sys.argv[1:] if argument != "--backends"]
    builds = {release_of(build): build for build in folders} or sys.exit(__doc__)
    release = [*builds][-1]
    page = ROOT / "docs/bugs.md"
    eager, _, backends = page.read_text().partition(BACKENDS_HEADING)
    if "--backends" in sys.argv:
        head = BACKENDS_INTRODUCTION.format(release=release)
        issues = issues_in("known/python.json")
        backends = part(head, issues, backends, lambda issue: backend_row_of(issue, folders[-1]))
    else:
        issues = issues_in("known/cpu.json")
        head = INTRODUCTION.format(release=release, counts=counts_of(issues))
        eager = part(head, issues, eager, lambda issue: row_of(issue, builds))
    page.write_text(eager + BACKENDS_HEADING + backends)


if __name__ == "__main__":
    main()
